# The vtable fuzzer starts from a real C++ program.
test-programs fuzz: $(BUILD)/seeds/vtable/objects

$(BUILD)/seeds/vtable/objects: tests/e2e/programs/objects.cpp
	@mkdir -p $(@D)
	$(CXX) -O2 $< -o $@

# The heap models' fuzzer starts from the memory of a program under each allocator.
FUZZED_HEAPS := $(addprefix $(BUILD)/fuzz/heaps/,c jemalloc tcmalloc_minimal mimalloc musl)
$(BUILD)/fuzz/heap_models_fuzz: | $(FUZZED_HEAPS)

$(FUZZED_HEAPS): $(BUILD)/fuzz/heaps/%: tests/e2e/programs/any_heap.c
	@mkdir -p $(@D)
	$(if $(filter musl,$*),musl-gcc,$(CC) -Wl,--no-as-needed -l$*) -O2 -D_GNU_SOURCE -pthread $< -o $@

# See tests/unit/read_clock.h.
$(BUILD)/unit/census_test $(BUILD)/unit/heap_models_test: private LINK_FLAGS += \
	-Wl,--wrap=pread,--wrap=clock_thread_cpu_ns,--wrap=clock_monotonic_ns

.PHONY: test-allocators
test-allocators: $(BUILD)/memwatch $(BUILD)/unit/heap_models_test $(BUILD)/fuzz/heap_models_fuzz ## Test other versions of the allocators; needs micromamba
	PYTHON=$(PYTHON) scripts/isolated-pytest tests/unit/allocator_versions.py
