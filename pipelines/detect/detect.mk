# Trains a detector on one file, and scores it on another.
# For your own files, set the variables, or copy this folder and rename what is in it.

#: DETECT_TRAIN the training data of `make detect`; by default it is generated
DETECT_TRAIN ?= $(DATA)/detect/train.csv
#: DETECT_TEST its test data
DETECT_TEST ?= $(DATA)/detect/test.csv
#: DETECT_OPTIONS its options for `sor train`
DETECT_OPTIONS ?= --target 'y*'

PIPELINES += detect
detect_dir := $(DATA)/detect
detect_needs := $(PROGRAM) pipelines/detect/detect.mk

.PHONY: detect
detect: $(detect_dir)/report.html ## train and score a detector

$(detect_dir)/train.csv $(detect_dir)/test.csv: $(detect_dir)/%.csv: $(detect_needs)
	$(folder)
	$(call light,generate patterns --patterns 2 --steps 20000 --split $*)

$(detect_dir)/model.parquet: $(call watch,detect-train,$(DETECT_TRAIN) $(filter %.toml,$(DETECT_OPTIONS))) $(detect_needs) $(call remember,detect-options,$(DETECT_OPTIONS))
	$(folder)
	$(call heavy,train $(DETECT_TRAIN) --task detect $(DETECT_OPTIONS))

$(detect_dir)/predictions.parquet: $(detect_dir)/model.parquet $(call watch,detect-test,$(DETECT_TEST))
	$(call heavy,predict $< $(DETECT_TEST))

$(detect_dir)/report.html: $(detect_dir)/model.parquet $(detect_dir)/predictions.parquet
	$(call light,report $^)
