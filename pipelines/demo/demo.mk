# Five models on five patterns, over several seeds.

#: DEMO_SEEDS the instances of the demonstration
DEMO_SEEDS ?= 1 2 3 4 5
#: DEMO_STEPS the steps of each of its datasets
DEMO_STEPS ?= 50000

PIPELINES += demo
demo_dir := $(DATA)/demo
demo_models := esn random-sor som neural-gas hierarchy
demo_shown := $(demo_dir)/seed-$(firstword $(DEMO_SEEDS))
demo_needs := $(PROGRAM) pipelines/demo/demo.mk $(call remember,demo,$(DEMO_STEPS))

.PHONY: demo
demo: $(demo_dir)/report.html ## compare five models on generated patterns (the default)

# $1: a seed; $2: a split
define demo_dataset
$(demo_dir)/seed-$1/patterns.$2.parquet: $(demo_needs)
	$$(folder)
	$$(call light,generate patterns --patterns 5 --steps $(DEMO_STEPS) --seed $1 --split $2)
endef

# $1: a seed; $2: a model
define demo_sweep
demo_trials += $(demo_dir)/seed-$1/$2.trials.parquet
$(demo_dir)/seed-$1/$2.trials.parquet: $(demo_dir)/seed-$1/patterns.train.parquet $(demo_dir)/seed-$1/patterns.test.parquet pipelines/demo/$2.toml
	$$(call heavy,sweep $$< --test $$(word 2,$$^) --spec $$(word 3,$$^) --seed $1 --each-layer)
endef

$(foreach seed,$(DEMO_SEEDS),$(foreach split,train test,$(eval $(call demo_dataset,$(seed),$(split)))))
$(foreach seed,$(DEMO_SEEDS),$(foreach model,$(demo_models),$(eval $(call demo_sweep,$(seed),$(model)))))

# The first seed's hierarchy goes through every stage, for the report to show.
$(demo_shown)/hierarchy.reservoir.parquet: $(demo_shown)/patterns.train.parquet pipelines/demo/hierarchy.toml
	$(call heavy,pretrain $< --spec $(word 2,$^) --seed $(firstword $(DEMO_SEEDS)))

$(demo_shown)/hierarchy.model.parquet: $(demo_shown)/patterns.train.parquet $(demo_shown)/hierarchy.reservoir.parquet
	$(call heavy,train $< --from $(word 2,$^))

$(demo_shown)/hierarchy.predictions.parquet: $(demo_shown)/hierarchy.model.parquet $(demo_shown)/patterns.test.parquet
	$(call heavy,predict $^)

$(demo_shown)/hierarchy.metrics.parquet: $(demo_shown)/hierarchy.predictions.parquet
	$(call light,evaluate $<) > /dev/null

$(demo_shown)/hierarchy.diagnostics.parquet: $(demo_shown)/hierarchy.model.parquet $(demo_shown)/patterns.test.parquet
	$(call light,inspect $< --data $(word 2,$^))

demo_files := $(demo_shown)/patterns.test.parquet $(demo_trials) \
	$(foreach kind,predictions diagnostics reservoir,$(demo_shown)/hierarchy.$(kind).parquet)

$(demo_dir)/report.html: $(demo_files) $(demo_shown)/hierarchy.metrics.parquet pipelines/demo/report.toml $(call remember,demo-seeds,$(DEMO_SEEDS))
	@rm -rf $(@D)/figures
	@$(call light,report $(demo_files) --spec pipelines/demo/report.toml --figures $(@D)/figures)
	@echo 'The report is $@'
