STRESS_ROUNDS ?= 1000
STRESS_SEED ?= $(shell date +%s)

.PHONY: stress
stress: $(BUILD)/memwatch ## Attach, detach and kill memwatch at random, STRESS_ROUNDS times
	STRESS_ROUNDS=$(STRESS_ROUNDS) STRESS_SEED=$(STRESS_SEED) PYTHON=$(PYTHON) \
		scripts/isolated-pytest tests/e2e/test_faults.py -k at_random
