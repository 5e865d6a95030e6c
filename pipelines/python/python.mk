# The Python package: its wheel, and its tests on that wheel in an environment outside the checkout.

#: PYTHON the interpreter that builds and tests the wheel
PYTHON ?= python3

python_tools := $(or $(CARGO_TARGET_DIR),target)/tools

$(python_tools)/installed: python/requirements.txt
	$(PYTHON) -m venv $(python_tools)
	$(python_tools)/bin/pip install --quiet $$(grep maturin $<)
	@touch $@

.PHONY: wheel test-python
wheel: $(python_tools)/installed ## build the Python package's wheel into dist/
	rm -f dist/sor-*.whl
	$(python_tools)/bin/maturin build --release --out dist

test-python: wheel ## run the Python tests on that wheel
	PYTHON=$(PYTHON) bash python/tests/run.sh dist/sor-*.whl
