# Speed and accuracy beside the peers, which are installed in a virtual environment.

#: PUBLIC a folder of public datasets, for `make accuracy` and the classifier's benchmark
PUBLIC ?=
#: SUITE a folder of public sets of series, for `make accuracy`
SUITE ?= $(wildcard $(SUITES:%=%/forecast))
#: SUITES a folder of public suites, for `make accuracy`, `make few-labels` and `make bench`
SUITES ?=
#: VENV the virtual environment of the peers
VENV ?= .venv

PIPELINES += bench
bench_dir := $(DATA)/bench
bench_python := $(VENV)/bin/python
bench_needs := $(PROGRAM) $(VENV)/sor-installed $(wildcard bench/*.py) pipelines/bench/bench.mk

$(VENV)/installed: bench/requirements.txt
	python3 -m venv $(VENV)
	$(bench_python) -m pip install --quiet -r $<
	@touch $@

$(VENV)/sor-installed: $(VENV)/installed $(PROGRAM) $(wildcard python/sor/*.py python/src/*.rs)
	$(MAKE) wheel
	$(bench_python) -m pip install --quiet --force-reinstall --no-deps dist/sor-*.whl
	@touch $@

$(bench_dir)/library: bench/library.rs $(PROGRAM)
	$(folder)
	cargo build --release --locked --workspace --example library
	cp $(or $(CARGO_TARGET_DIR),target)/release/examples/library $@

$(bench_dir)/peers.parquet: $(bench_needs) $(bench_dir)/library
	$(bench_python) bench/compare.py --sor $(SOR) --library $(bench_dir)/library $@

# Each waits for the one before, so that no two share the cores.
$(bench_dir)/defaults.parquet: $(bench_needs) $(call remember,bench,$(PUBLIC) / $(SUITES)) | $(bench_dir)/peers.parquet
	$(bench_python) bench/defaults.py $(PUBLIC:%=--public %) $(SUITES:%=--suites %) $@

$(bench_dir)/tasks.parquet: $(bench_needs) | $(bench_dir)/defaults.parquet
	$(bench_python) bench/tasks.py --sor $(SOR) $@

$(bench_dir)/product.parquet: $(bench_needs) | $(bench_dir)/tasks.parquet
	$(bench_python) bench/product.py --sor $(SOR) $@

.PHONY: bench bench-threads accuracy few-labels
bench: $(foreach name,defaults peers tasks product,$(bench_dir)/$(name).parquet) ## time sor beside its peers, and at scale
	@cat $(^:.parquet=.md)

bench-threads: $(PROGRAM) ## time some commands on 1, 2, 4 and more threads
	python3 bench/threads.py --sor $(SOR)

accuracy: $(PROGRAM) $(VENV)/installed ## score the defaults on the datasets in PUBLIC, SUITE and SUITES
	$(if $(PUBLIC)$(SUITE)$(SUITES),,$(error name the datasets' folders: make accuracy PUBLIC=path SUITES=path))
	$(if $(PUBLIC),$(bench_python) bench/accuracy.py --sor $(SOR) $(PUBLIC))
	$(if $(SUITE),$(bench_python) bench/forecasts.py --sor $(SOR) $(SUITE))
	$(if $(SUITES),$(bench_python) bench/suites.py --sor $(SOR) $(SUITES))

few-labels: $(VENV)/sor-installed ## compare trained stacks, untrained ones and ESNs on the sensors in SUITES
	$(if $(SUITES),,$(error name the suites' folder: make few-labels SUITES=path))
	$(bench_python) bench/few_labels.py $(SUITES)/sensors
