# The marker's fuzzer takes a list of edits, and is too slow to grow a long one by itself.
$(BUILD)/fuzz/marker_fuzz: | $(BUILD)/seeds/marker/edits
$(BUILD)/seeds/marker/edits:
	@mkdir -p $(@D)
	$(PYTHON) -c 'import random, sys; sys.stdout.buffer.write(random.Random(1).randbytes(4096))' >$@
