GENERATED += $(BUILD)/generated/thread_registers.skel.h

$(BUILD)/generated/thread_registers.bpf.o: bpf/thread_registers.bpf.c bpf/thread_registers.h \
		$(wildcard vmlinux/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -fdebug-prefix-map=$(CURDIR)=. -c $< -o $@.debug
	$(BPFTOOL) gen object $@ $@.debug

$(BUILD)/generated/thread_registers.skel.h: $(BUILD)/generated/thread_registers.bpf.o
	$(BPFTOOL) gen skeleton $< name thread_registers_bpf >$@
