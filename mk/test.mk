# Unit tests and fuzzers link the whole program but main.c, built again under ASan and UBSan.
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
SANITIZED = $(patsubst %.c,$(BUILD)/sanitized/%.o,$(filter-out user/main.c,$(SOURCES)))
THREAD_SANITIZED = $(SOURCES:%.c=$(BUILD)/tsan/%.o)
UNIT_TESTS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
FUZZERS := $(patsubst tests/%.c,$(BUILD)/%,$(wildcard tests/fuzz/*_fuzz.c))
FUZZ_SECONDS ?= 180

.PHONY: test check test-programs fuzz
test: ## Install what the tests need, then lint and run every test
	scripts/install-packages build test
	$(MAKE) -s -j$$(nproc) test-programs lint
	$(MAKE) -s check

check: test-programs ## Run the tests, or those that TESTS names, in a PID namespace of their own
	PYTHON=$(PYTHON) $(if $(TESTS),scripts/isolated-pytest $(TESTS),scripts/run-tests)

test-programs: $(BUILD)/memwatch $(BUILD)/memwatch-asan $(BUILD)/memwatch-tsan $(UNIT_TESTS) $(FUZZERS)

fuzz: $(FUZZERS) ## Run each fuzzer for FUZZ_SECONDS
	FUZZ_SECONDS=$(FUZZ_SECONDS) PYTHON=$(PYTHON) scripts/isolated-pytest tests/fuzz

$(BUILD)/sanitized/%.o: %.c | $$(GENERATED)
	@mkdir -p $(@D)
	$(CLANG) $(SOURCE_FLAGS) $(SANITIZE) -fsanitize=fuzzer-no-link -MD -MP -c $< -o $@

$(BUILD)/sanitized/memwatch.a: $$(SANITIZED)
	rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/unit/%: $(BUILD)/sanitized/tests/unit/%.o $(BUILD)/sanitized/memwatch.a
	@mkdir -p $(@D)
	$(CLANG) $(SANITIZE) $^ $(LINK_FLAGS) -lcmocka -o $@

$(BUILD)/fuzz/%: $(BUILD)/sanitized/tests/fuzz/%.o $(BUILD)/sanitized/memwatch.a
	@mkdir -p $(@D)
	$(CLANG) $(SANITIZE) -fsanitize=fuzzer $^ $(LINK_FLAGS) -o $@

$(BUILD)/fuzz/elf_fuzz: | $(BUILD)/seeds/elf/allocator.so
$(BUILD)/seeds/elf/allocator.so: tests/fuzz/elf_seed.c
	@mkdir -p $(@D)
	$(CC) -O2 -g -fPIC -fno-builtin -shared -nostdlib -Wl,-z,noseparate-code $< -o $@

# The whole program under each sanitizer, for tests/e2e/test_sanitized.py.
SHIMS := -D_GNU_SOURCE tests/e2e/programs/sanitizer_shims.c \
	-Wl,--wrap=posix_spawn,--wrap=pthread_clockjoin_np

$(BUILD)/memwatch-asan: $(BUILD)/sanitized/user/main.o $(BUILD)/sanitized/memwatch.a
	$(CLANG) $(SANITIZE) $^ $(SHIMS) $(LINK_FLAGS) -o $@

$(BUILD)/memwatch-tsan: $$(THREAD_SANITIZED)
	$(CLANG) -fsanitize=thread $^ $(SHIMS) $(LINK_FLAGS) -o $@

$(BUILD)/tsan/%.o: %.c | $$(GENERATED)
	@mkdir -p $(@D)
	$(CLANG) $(SOURCE_FLAGS) -g -fsanitize=thread -MD -MP -c $< -o $@
