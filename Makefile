# Every result is a file under $(DATA), rebuilt when its data, spec, settings or program change.

#: DATA the folder for all results
DATA ?= data
#: SOR a sor to use in place of one built from this checkout
SOR ?= $(DATA)/bin/sor
#: RUN a prefix for each heavy recipe, such as 'srun -n1 -c4'
RUN ?=

.DEFAULT_GOAL := demo
.DELETE_ON_ERROR:
.SUFFIXES:
.PHONY: build test test-slurm help clean FORCE
MAKEFLAGS += --no-builtin-rules

include pipelines/common.mk pipelines/usps.mk
include $(sort $(wildcard pipelines/*/*.mk))

build: $(SOR) ## build sor

test: ## run every test
	cargo test --release --locked --workspace
	$(MAKE) test-python

test-slurm: $(SOR) ## run the paper's rules on a two-node Slurm on loopback; needs root and Slurm
	bash tests/slurm.sh $(abspath $(SOR))

clean: ## remove every result, and keep the downloads
	rm -rf $(addprefix $(DATA)/,$(PIPELINES) .settings)

help: ## list the targets and variables
	@echo 'Targets:'
	@sed -n 's/^\([a-z0-9-]*\):.*## \(.*\)/\1 \2/p' $(MAKEFILE_LIST) | $(columns)
	@echo 'Variables:'
	@sed -n 's/^#: //p' $(MAKEFILE_LIST) | $(columns)
