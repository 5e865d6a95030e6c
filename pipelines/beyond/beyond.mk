# Experiments that go past the paper. Settings are tuned on instance 0, and scored on the others.

#: BEYOND_SEEDS the instances on which `make beyond` scores its models
BEYOND_SEEDS ?= 1 2 3 4 5
#: BEYOND_TRIALS the trials of its largest search; the others get a share of them
BEYOND_TRIALS ?= 400

PIPELINES += beyond
beyond_dir := $(DATA)/beyond
beyond_needs := $(PROGRAM) pipelines/beyond/beyond.mk
beyond_labels := 500 1500 5000 15000

# $1: a dataset; $2: the generator of its training part; $3: that of its test part; $4: their files
define beyond_dataset
$(beyond_dir)/seed-%/$1.train.parquet: $(beyond_needs) $4
	$$(folder)
	$$(call light,generate $2 --seed $$*)
$(beyond_dir)/seed-%/$1.test.parquet: $(beyond_needs) $4
	$$(folder)
	$$(call light,generate $3 --seed $$* --split test)
endef

$(eval $(call beyond_dataset,patterns,patterns,patterns))
$(foreach rows,$(beyond_labels),$(eval $(call beyond_dataset,labels$(rows),patterns --labelled $(rows),patterns)))
$(eval $(call beyond_dataset,usps,digits --usps $(USPS) --steps 192000,digits --usps $(USPS) --steps 64000,$(USPS_FILES)))
$(eval $(call beyond_dataset,narma,narma --steps 5000,narma --steps 5000))
$(eval $(call beyond_dataset,mackey-glass,mackey-glass --steps 3000,mackey-glass --steps 10000))
$(eval $(call beyond_dataset,memory,memory --steps 4000,memory --steps 4000))

# $1: a space; $2: a dataset; $3: the divisor of BEYOND_TRIALS
define beyond_search
beyond_searches += $(beyond_dir)/$1.trials.parquet
$(beyond_dir)/$1.parquet: $(beyond_dir)/seed-0/$2.train.parquet pipelines/beyond/spaces/$1.toml $(call remember,beyond-trials-$1,$(BEYOND_TRIALS))
	$$(call heavy,tune $$< --spec $$(word 2,$$^) --trials $$$$(( ($(BEYOND_TRIALS) + $3 - 1) / $3 )))
$(beyond_dir)/$1.spec.toml $(beyond_dir)/$1.trials.parquet: $(beyond_dir)/$1.parquet
	@test -f $$@ && touch $$@ || { rm $$<; echo '$$@ is gone; run make again to search anew' >&2; exit 1; }
endef

$(eval $(call beyond_search,tuned-stack,patterns,1))
$(eval $(call beyond_search,stack-400,patterns,2))
$(eval $(call beyond_search,esn-400,patterns,4))
$(eval $(call beyond_search,narma-500,narma,4))

# $1: a dataset; $2: a spec; $3: options; $4: a seed
define beyond_sweep
beyond_trials += $(beyond_dir)/seed-$4/$1.$(basename $(basename $(notdir $2))).trials.parquet
$$(lastword $$(beyond_trials)): $(beyond_dir)/seed-$4/$1.train.parquet $(beyond_dir)/seed-$4/$1.test.parquet $2
	$$(call heavy,sweep $$< --test $$(word 2,$$^) --spec $2 --seed $4 $3)
endef
beyond_trials :=
beyond_experiment = $(foreach seed,$(BEYOND_SEEDS),$(eval $(call beyond_sweep,$1,$2,$3,$(seed))))

$(call beyond_experiment,patterns,pipelines/paper/patterns/esn.toml)
$(call beyond_experiment,patterns,$(beyond_dir)/tuned-stack.spec.toml)
$(foreach dataset,patterns $(beyond_labels:%=labels%),$(foreach model,stack-400 esn-400, \
	$(call beyond_experiment,$(dataset),$(beyond_dir)/$(model).spec.toml)))
$(call beyond_experiment,usps,pipelines/beyond/grids/sor-4000.toml)
$(call beyond_experiment,narma,$(beyond_dir)/narma-500.spec.toml)
$(call beyond_experiment,mackey-glass,pipelines/beyond/grids/ring-400.toml,--horizon 1)
$(call beyond_experiment,memory,pipelines/beyond/grids/tanh.toml)
$(call beyond_experiment,memory,pipelines/beyond/grids/linear-ring.toml)

beyond_views := $(beyond_trials) pipelines/beyond/report.toml $(call remember,beyond-seeds,$(BEYOND_SEEDS))

$(beyond_dir)/claims.md: $(beyond_views)
	@$(call light,report $(beyond_trials) --spec pipelines/beyond/report.toml --only claims)

$(beyond_dir)/report.html: $(beyond_views) $(beyond_searches)
	@$(call light,report $(beyond_trials) $(beyond_searches) --spec pipelines/beyond/report.toml --figures $(@D)/figures)
	@echo 'The report is $@'

.PHONY: beyond
beyond: $(beyond_dir)/claims.md $(beyond_dir)/report.html ## tuning, few labels and the field's benchmarks
