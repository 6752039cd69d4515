GENERATED += $(BUILD)/generated/thread_registers.skel.h

$(BUILD)/generated/thread_registers.bpf.o: bpf/thread_registers.bpf.c bpf/thread_registers.h \
		$(wildcard vmlinux/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -fdebug-prefix-map=$(CURDIR)=. -c $< -o $@.debug
	$(BPFTOOL) gen object $@ $@.debug

$(BUILD)/generated/thread_registers.skel.h: $(BUILD)/generated/thread_registers.bpf.o
	$(BPFTOOL) gen skeleton $< name thread_registers_bpf >$@

# The marker's fuzzer takes a list of edits, and is too slow to grow a long one by itself.
$(BUILD)/fuzz/marker_fuzz: | $(BUILD)/seeds/marker/edits
$(BUILD)/seeds/marker/edits:
	@mkdir -p $(@D)
	$(PYTHON) -c 'import random, sys; sys.stdout.buffer.write(random.Random(1).randbytes(4096))' >$@
