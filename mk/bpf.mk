# Each BPF object is built against vmlinux/ alone, and embedded through its skeleton.
BPF_FLAGS = -target bpf -O2 -g -mcpu=v2 -std=gnu11 -Wall -Wextra -Werror -I. -DTARGET_$(ARCH) \
	$(shell $(PKG_CONFIG) --cflags libbpf)
GENERATED += $(patsubst bpf/%.bpf.c,$(BUILD)/generated/%.skel.h,$(wildcard bpf/*.bpf.c))

$(BUILD)/generated/%.bpf.o: bpf/%.bpf.c $(wildcard bpf/*.h vmlinux/*.h)
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -fdebug-prefix-map=$(CURDIR)=. -c $< -o $@.debug
	$(BPFTOOL) gen object $@ $@.debug

$(BUILD)/generated/%.skel.h: $(BUILD)/generated/%.bpf.o
	$(BPFTOOL) gen skeleton $< name $*_bpf >$@
