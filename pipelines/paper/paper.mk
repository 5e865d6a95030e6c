# Every experiment and figure of the paper.

#: INSTANCES the paper's instances, each with its own data and weights
INSTANCES ?= 1 2 3 4 5 6 7 8 9 10
#: PATTERN_STEPS the steps of each pattern dataset
PATTERN_STEPS ?= 50000
#: USPS_STEPS the steps of each digit string
USPS_STEPS ?= 64000
#: SHARDS the parts of each sweep on one instance; more suit a cluster
SHARDS ?= 1

PIPELINES += paper
paper_dir := $(DATA)/paper
paper_layout := pipelines/paper/report.toml
paper_models := esn random-sor som neural-gas
paper_controls := drawn-sor tuned-bias-esn
paper_patterns := patterns1 patterns2 patterns3 patterns4 patterns5
paper_shards := $(shell seq $(SHARDS))
paper_first := $(paper_dir)/instance-$(firstword $(INSTANCES))
paper_lists := $(call remember,paper-lists,$(INSTANCES) / $(SHARDS))
paper_needs := $(PROGRAM) pipelines/paper/paper.mk
paper_needs_patterns := $(paper_needs) $(call remember,paper-patterns,$(PATTERN_STEPS))
paper_needs_usps := $(paper_needs) $(USPS_FILES) $(call remember,paper-usps,$(USPS_STEPS))

paper_family = $(if $(filter usps,$1),usps,patterns)
paper_generator = $(if $(filter usps,$1),digits --usps $(USPS) --steps $(USPS_STEPS),patterns --patterns $(1:patterns%=%) --steps $(PATTERN_STEPS))
# $1: an instance; $2: a scenario; $3: a model
paper_inputs = $(foreach split,train test,$(paper_dir)/instance-$1/$2.$(split).parquet) pipelines/paper/$(call paper_family,$2)/$3.toml
# $1: trials or recognition; $2: scenarios; $3: models
paper_results = $(foreach scenario,$2,$(foreach model,$3,$(paper_dir)/$1/$(scenario).$(model).parquet))

# $1: an instance; $2: a scenario; $3: a split
define paper_dataset
$(paper_dir)/instance-$1/$2.$3.parquet: $(paper_needs_$(call paper_family,$2))
	$$(folder)
	$$(call light,generate $(call paper_generator,$2) --seed $1 --split $3)
endef

# $1: an instance; $2: a scenario; $3: a model; $4: the output's ending; $5: options; $6: their files
define paper_sweep
$(paper_dir)/instance-$1/$2.$3.$4.parquet: $(call paper_inputs,$1,$2,$3) $6
	$$(call heavy,sweep $$< --test $$(word 2,$$^) --spec $$(word 3,$$^) --seed $1 $5)
endef

# $1: the merged file; $2: the end of its parts' names
define paper_merge
$1: $(foreach instance,$(INSTANCES),$(foreach ending,$2,$(paper_dir)/instance-$(instance)/$(basename $(notdir $1)).$(ending).parquet)) $(paper_lists)
	$$(folder)
	@$$(call light,merge $$(filter %.parquet,$$^))
endef

# The grid on every instance, and then recognition at its best setting. $1: a scenario; $2: a model
define paper_experiment
$(foreach instance,$(INSTANCES),
$(foreach shard,$(paper_shards),
$(call paper_sweep,$(instance),$1,$2,shard-$(shard)-of-$(SHARDS),--shard $(shard)/$(SHARDS)))
$(call paper_sweep,$(instance),$1,$2,recognition,--best $(call paper_results,trials,$1,$2),$(call paper_results,trials,$1,$2)))
$(call paper_merge,$(call paper_results,trials,$1,$2),$(paper_shards:%=shard-%-of-$(SHARDS)))
$(call paper_merge,$(call paper_results,recognition,$1,$2),recognition)
endef

$(foreach scenario,$(paper_patterns) usps, \
	$(foreach instance,$(INSTANCES),$(foreach split,train test,$(eval $(call paper_dataset,$(instance),$(scenario),$(split))))) \
	$(foreach model,$(paper_models) $(paper_controls) hierarchy drawn-hierarchy,$(eval $(call paper_experiment,$(scenario),$(model)))))

paper_samples := $(paper_first)/patterns5.train.parquet $(paper_first)/usps.train.parquet
paper_grids := $(call paper_results,trials,$(paper_patterns) usps,$(paper_models))
paper_stacks := $(call paper_results,trials,patterns5 usps,hierarchy)
paper_fair := $(call paper_results,trials,$(paper_patterns) usps,$(paper_controls)) $(call paper_results,trials,patterns5 usps,drawn-hierarchy)
paper_decoded := $(call paper_results,recognition,$(paper_patterns) usps,$(paper_models)) $(call paper_results,recognition,patterns5 usps,hierarchy)

# $1: a figure or table of the layout; $2: its file's ending; $3: its trials
define paper_view
paper_views += $(paper_dir)/$1.$2
$(paper_dir)/$1.$2: $3 $(paper_layout)
	@$$(call light,report $3 --spec $(paper_layout) --only $1)
	@echo 'Wrote $$@'
endef

$(eval $(call paper_view,figure2,svg,$(paper_grids)))
$(eval $(call paper_view,figure3,svg,$(firstword $(paper_stacks))))
$(eval $(call paper_view,figure4,svg,$(firstword $(paper_stacks))))
$(eval $(call paper_view,usps-hierarchies,svg,$(lastword $(paper_stacks))))
$(eval $(call paper_view,settings,md,$(paper_grids)))
$(eval $(call paper_view,depths,md,$(paper_stacks)))
$(eval $(call paper_view,recognition,md,$(paper_decoded)))
$(eval $(call paper_view,controls,svg,$(paper_grids) $(paper_fair)))
$(eval $(call paper_view,control-settings,md,$(paper_fair)))
$(eval $(call paper_view,claims,md,$(paper_grids) $(paper_stacks) $(paper_decoded) $(paper_fair)))

$(paper_dir)/figure1.svg: $(paper_samples) $(paper_lists)
	$(call light,report $(paper_samples))

$(paper_dir)/figure1-patterns.svg: $(firstword $(paper_samples)) $(paper_lists)
	$(call light,report $<)

$(paper_dir)/figure2-patterns.svg: $(call paper_results,trials,$(paper_patterns),$(paper_models)) $(paper_layout)
	@$(call light,report $(filter %.parquet,$^) --spec $(paper_layout) --only figure2)

$(paper_dir)/report.html: $(paper_samples) $(paper_grids) $(paper_stacks) $(paper_decoded) $(paper_fair) $(paper_layout)
	@$(call light,report $(filter %.parquet,$^) --spec $(paper_layout))
	@echo 'The report is $@'

.PHONY: paper paper-synthetic figure1 figure2 figure3 figure4 usps-hierarchies
paper: $(paper_dir)/figure1.svg $(paper_views) $(paper_dir)/report.html ## reproduce the whole paper
paper-synthetic: $(addprefix $(paper_dir)/,figure1-patterns.svg figure2-patterns.svg) figure3 figure4 ## the figures that need no download
figure1: $(paper_dir)/figure1.svg ## the paper's samples of both datasets
figure2: $(paper_dir)/figure2.svg ## its grids of single reservoirs
figure3: $(paper_dir)/figure3.svg ## its hierarchies, by epochs per layer
figure4: $(paper_dir)/figure4.svg ## its hierarchies, by layer
usps-hierarchies: $(paper_dir)/usps-hierarchies.svg ## its hierarchies on digit strings
