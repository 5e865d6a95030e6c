# Speed and accuracy beside the peers, which are installed in a virtual environment.

#: PUBLIC a folder of public datasets, for `make accuracy` and the classifier's benchmark
PUBLIC ?=
#: SUITE a folder of public sets of series, for `make accuracy`
SUITE ?=
#: VENV the virtual environment of the peers
VENV ?= .venv

PIPELINES += bench
bench_dir := $(DATA)/bench
bench_python := $(VENV)/bin/python
bench_needs := $(PROGRAM) $(VENV)/installed $(wildcard bench/*.py) pipelines/bench/bench.mk

$(VENV)/installed: bench/requirements.txt
	python3 -m venv $(VENV)
	$(bench_python) -m pip install --quiet -r $<
	@touch $@

$(bench_dir)/library: bench/library.rs $(PROGRAM)
	$(folder)
	cargo build --release --locked --workspace --example library
	cp $(or $(CARGO_TARGET_DIR),target)/release/examples/library $@

$(bench_dir)/peers.parquet: $(bench_needs) $(bench_dir)/library $(call remember,bench,$(PUBLIC))
	$(bench_python) bench/compare.py --sor $(SOR) --library $(bench_dir)/library $(PUBLIC:%=--public %) $@

# After the peers, so that the two never share the cores.
$(bench_dir)/product.parquet: $(bench_needs) | $(bench_dir)/peers.parquet
	$(bench_python) bench/product.py --sor $(SOR) $@

.PHONY: bench accuracy
bench: $(bench_dir)/peers.parquet $(bench_dir)/product.parquet ## time sor beside its peers, and at scale
	@cat $(^:.parquet=.md)

accuracy: $(PROGRAM) $(VENV)/installed ## score the defaults on the datasets in PUBLIC and SUITE
	$(if $(PUBLIC)$(SUITE),,$(error name the datasets' folders: make accuracy PUBLIC=path SUITE=path))
	$(if $(PUBLIC),$(bench_python) bench/accuracy.py --sor $(SOR) $(PUBLIC))
	$(if $(SUITE),$(bench_python) bench/forecasts.py --sor $(SOR) $(SUITE))
