# Trains a forecaster on one file, and scores it on another.
# For your own files, set the variables, or copy this folder and rename what is in it.

#: FORECAST_TRAIN the training data of `make forecast`; by default it is generated
FORECAST_TRAIN ?= $(DATA)/forecast/train.csv
#: FORECAST_TEST its test data
FORECAST_TEST ?= $(DATA)/forecast/test.csv
#: FORECAST_OPTIONS its options for `sor train`
FORECAST_OPTIONS ?= --horizon 25

PIPELINES += forecast
forecast_dir := $(DATA)/forecast
forecast_needs := $(PROGRAM) pipelines/forecast/forecast.mk

.PHONY: forecast
forecast: $(forecast_dir)/report.html ## train and score a forecaster

$(forecast_dir)/train.csv $(forecast_dir)/test.csv: $(forecast_dir)/%.csv: $(forecast_needs)
	$(folder)
	$(call light,generate lorenz --steps 4000 --split $*)

$(forecast_dir)/model.parquet: $(call watch,forecast-train,$(FORECAST_TRAIN) $(filter %.toml,$(FORECAST_OPTIONS))) $(forecast_needs) $(call remember,forecast-options,$(FORECAST_OPTIONS))
	$(folder)
	$(call heavy,train $(FORECAST_TRAIN) --task forecast $(FORECAST_OPTIONS))

$(forecast_dir)/predictions.parquet: $(forecast_dir)/model.parquet $(call watch,forecast-test,$(FORECAST_TEST))
	$(call heavy,predict $< $(FORECAST_TEST))

$(forecast_dir)/report.html: $(forecast_dir)/model.parquet $(forecast_dir)/predictions.parquet
	$(call light,report $^)
