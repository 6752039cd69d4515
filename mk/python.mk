# Every version of CPython that memwatch reads, from conda-forge.
PYTHON_VERSIONS ?= 3.9 3.10 3.11 3.12 3.13 3.14
PYTHONS = $(PYTHON_VERSIONS:%=$(BUILD)/pythons/%/bin/python3)

.PHONY: test-pythons
test-pythons: $(BUILD)/memwatch $(PYTHONS) ## Test each version of CPython; needs micromamba
	MEMWATCH_PYTHONS='$(abspath $(PYTHONS))' PYTHON=$(PYTHON) \
		scripts/isolated-pytest tests/e2e/test_python.py

$(BUILD)/pythons/%/bin/python3:
	micromamba create -q -y -p $(abspath $(BUILD))/pythons/$* -c conda-forge python=$*
