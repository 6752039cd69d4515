/* Tells user space of each file that a detailed process maps as code. */
#pragma once

#include "bpf/state.bpf.h"

static __always_inline void name_file(struct code_record *code, struct file *file)
{
	struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
	struct mount *mount = (void *)BPF_CORE_READ(file, f_path.mnt) -
			      (__u64)__builtin_preserve_access_index(&((struct mount *)0)->mnt);
	code->part_count = 0;
	for (__u32 part = 0; part < PATH_PARTS; part++) {
		if (dentry != BPF_CORE_READ(mount, mnt.mnt_root)) {
			bpf_probe_read_kernel_str(code->parts[part], PATH_PART_BYTES,
						  BPF_CORE_READ(dentry, d_name.name));
			dentry = BPF_CORE_READ(dentry, d_parent);
			continue;
		}
		struct mount *parent = BPF_CORE_READ(mount, mnt_parent);
		if (parent == mount) {
			code->part_count = part;
			return;
		}
		code->parts[part][0] = '\0';
		dentry = BPF_CORE_READ(mount, mnt_mountpoint);
		mount = parent;
	}
}

__noinline int send_code(__u64 image, __u64 file_pointer, __u64 start, __u64 length, __u64 offset)
{
	struct file *file = (struct file *)file_pointer;
	struct code_record *code = bpf_ringbuf_reserve(&records, sizeof(*code), 0);
	if (!code) {
		ADD(lost.events, 1);
		return 0;
	}
	code->header = header_for(RECORD_CODE, image);
	code->start = start;
	code->length = length;
	code->offset = offset;
	code->inode = BPF_CORE_READ(file, f_inode, i_ino);
	code->size = BPF_CORE_READ(file, f_inode, i_size);
	name_file(code, file);
	bpf_ringbuf_submit(code, BPF_RB_FORCE_WAKEUP);
	return 0;
}

static __always_inline __u64 file_of(__u32 fd)
{
	struct task_struct *task = current_task();
	struct file **files = BPF_CORE_READ(task, files, fdt, fd);
	__u64 file = 0;
	bpf_probe_read_kernel(&file, sizeof(file), files + fd);
	return file;
}

static __always_inline __u64 loader_base(struct mm_struct *mm)
{
	__u64 *vector = (__u64 *)__builtin_preserve_access_index(&mm->saved_auxv), entry[2];
	for (int index = 0; index < 16; index++)
		if (!bpf_probe_read_kernel(entry, sizeof(entry), vector + 2 * index) &&
		    entry[0] == AT_BASE)
			return entry[1];
	return 0;
}
