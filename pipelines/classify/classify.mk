# Trains a classifier on one file, and scores it on another.
# For your own files, set the variables, or copy this folder and rename what is in it.

#: CLASSIFY_TRAIN the training data of `make classify`; by default it is generated
CLASSIFY_TRAIN ?= $(DATA)/classify/train.csv
#: CLASSIFY_TEST its test data
CLASSIFY_TEST ?= $(DATA)/classify/test.csv
#: CLASSIFY_OPTIONS its options for `sor train`
CLASSIFY_OPTIONS ?= --target label

PIPELINES += classify
classify_dir := $(DATA)/classify
classify_needs := $(PROGRAM) pipelines/classify/classify.mk

.PHONY: classify
classify: $(classify_dir)/report.html ## train and score a classifier

$(classify_dir)/train.csv $(classify_dir)/test.csv: $(classify_dir)/%.csv: $(classify_needs)
	$(folder)
	$(call light,generate clips --patterns 4 --length 40 --sequences 200 --split $*)

$(classify_dir)/model.parquet: $(call watch,classify-train,$(CLASSIFY_TRAIN) $(filter %.toml,$(CLASSIFY_OPTIONS))) $(classify_needs) $(call remember,classify-options,$(CLASSIFY_OPTIONS))
	$(folder)
	$(call heavy,train $(CLASSIFY_TRAIN) --task classify $(CLASSIFY_OPTIONS))

$(classify_dir)/predictions.parquet: $(classify_dir)/model.parquet $(call watch,classify-test,$(CLASSIFY_TEST))
	$(call heavy,predict $< $(CLASSIFY_TEST))

$(classify_dir)/report.html: $(classify_dir)/model.parquet $(classify_dir)/predictions.parquet
	$(call light,report $^)
