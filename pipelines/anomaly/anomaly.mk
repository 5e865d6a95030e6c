# Learns what is usual from one file, and looks for anomalies in another.
# For your own files, set the variables, or copy this folder and rename what is in it.

#: ANOMALY_TRAIN the normal data of `make anomaly`; by default it is generated
ANOMALY_TRAIN ?= $(DATA)/anomaly/normal.csv
#: ANOMALY_TEST the data to look through
ANOMALY_TEST ?= $(DATA)/anomaly/faulty.csv
#: ANOMALY_OPTIONS its options for `sor train`
ANOMALY_OPTIONS ?=

PIPELINES += anomaly
anomaly_dir := $(DATA)/anomaly
anomaly_needs := $(PROGRAM) pipelines/anomaly/anomaly.mk

.PHONY: anomaly
anomaly: $(anomaly_dir)/report.html ## find anomalies with no labels

$(anomaly_dir)/normal.csv $(anomaly_dir)/later.csv: $(anomaly_dir)/%.csv: $(anomaly_needs)
	$(folder)
	$(call light,generate lorenz --steps 10000 --split $(if $(filter normal,$*),train,test))

# Three times, a sensor sticks for 30 rows.
$(anomaly_dir)/faulty.csv: $(anomaly_dir)/later.csv
	awk -F, -v OFS=, 'NR > 2000 && NR % 3000 < 30 { $$4 = held } { held = $$4; print }' $< > $@

$(anomaly_dir)/model.parquet: $(call watch,anomaly-train,$(ANOMALY_TRAIN) $(filter %.toml,$(ANOMALY_OPTIONS))) $(anomaly_needs) $(call remember,anomaly-options,$(ANOMALY_OPTIONS))
	$(folder)
	$(call heavy,train $(ANOMALY_TRAIN) --task anomaly $(ANOMALY_OPTIONS))

$(anomaly_dir)/predictions.parquet: $(anomaly_dir)/model.parquet $(call watch,anomaly-test,$(ANOMALY_TEST))
	$(call heavy,predict $< $(ANOMALY_TEST) --events $(@D)/events.csv)

$(anomaly_dir)/report.html: $(anomaly_dir)/predictions.parquet
	$(call light,report $< $(ANOMALY_TEST))
