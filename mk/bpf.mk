# The BPF object is built against vmlinux/ alone, and embedded through its skeleton.
BPF_FLAGS := -target bpf -O2 -g -mcpu=v2 -std=gnu11 -Wall -Wextra -Werror -I. -DTARGET_$(ARCH) \
	$(shell $(PKG_CONFIG) --cflags libbpf)
GENERATED += $(BUILD)/generated/memwatch.skel.h

$(BUILD)/generated/memwatch.bpf.o: bpf/memwatch.bpf.c $(wildcard bpf/*.h vmlinux/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -fdebug-prefix-map=$(CURDIR)=. -c $< -o $@.debug
	$(BPFTOOL) gen object $@ $@.debug

$(BUILD)/generated/memwatch.skel.h: $(BUILD)/generated/memwatch.bpf.o
	$(BPFTOOL) gen skeleton $< name memwatch_bpf >$@
