# Learns each generated system with no spec, lets it run free, and draws it beside the true one.

#: CHAOS_SYSTEMS the generators of `make chaos`
CHAOS_SYSTEMS ?= lorenz mackey-glass lorenz-96 kuramoto-sivashinsky
#: CHAOS_STEPS the steps of each of its datasets
CHAOS_STEPS ?= 10000

PIPELINES += chaos
chaos_dir := $(DATA)/chaos
chaos_needs := $(PROGRAM) pipelines/chaos/chaos.mk $(call remember,chaos,$(CHAOS_STEPS))
chaos_results = $(CHAOS_SYSTEMS:%=$(chaos_dir)/%/$1)
# A field loses track within a few hundred steps.
chaos_run = $(if $(filter lorenz mackey-glass,$1),3000,500)
chaos_horizon = $(if $(filter lorenz mackey-glass,$1),400,40)

.PHONY: chaos
chaos: $(call chaos_results,report.html) ## forecast chaotic systems, and score their free runs

$(call chaos_results,train.parquet) $(call chaos_results,test.parquet): $(chaos_dir)/%.parquet: $(chaos_needs)
	$(folder)
	$(call light,generate $(*D) --steps $(CHAOS_STEPS) --split $(*F))

$(call chaos_results,model.parquet): %/model.parquet: %/train.parquet
	$(call heavy,train $< --horizon $(call chaos_horizon,$(notdir $*)))

$(call chaos_results,runs.parquet): $(chaos_dir)/%/runs.parquet: $(chaos_dir)/%/model.parquet $(chaos_dir)/%/test.parquet
	$(call heavy,forecast $^ --steps $(call chaos_run,$*) --every 500)

$(call chaos_results,report.html): %/report.html: %/runs.parquet %/test.parquet %/model.parquet
	$(call light,report $^)
