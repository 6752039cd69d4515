# The vtable fuzzer starts from a real C++ program.
test-programs fuzz: $(BUILD)/seeds/vtable/objects

$(BUILD)/seeds/vtable/objects: tests/e2e/programs/objects.cpp
	@mkdir -p $(@D)
	$(CXX) -O2 $< -o $@
