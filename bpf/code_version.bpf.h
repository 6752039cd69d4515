/* Unwind rules and stack ids hold for one version of a process's code. Once code has been unmapped,
 * other code may come to its addresses, so the version must change. It is then a sum over the files
 * mapped since: a plugin that is loaded again in the same place gets its old version back, and a
 * loop of dlopen and dlclose adds no stacks. */
#pragma once

#include "bpf/state.bpf.h"

static __always_inline __u64 mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 29;
}

static __always_inline __u64 modified_time(struct inode *inode)
{
	struct inode___hidden_times *hidden = (void *)inode;
	struct inode___split_times *split = (void *)inode;
	if (bpf_core_field_exists(split->i_mtime_sec))
		return mix(BPF_CORE_READ(split, i_mtime_sec), 0) +
		       BPF_CORE_READ(split, i_mtime_nsec);
	struct timespec64 *time = bpf_core_field_exists(hidden->__i_mtime)
					  ? __builtin_preserve_access_index(&hidden->__i_mtime)
					  : __builtin_preserve_access_index(&inode->i_mtime);
	return mix(BPF_CORE_READ(time, tv_sec), 0) + BPF_CORE_READ(time, tv_nsec);
}

static __always_inline void renew_code_version(struct watched *process)
{
	process->code_version = new_id();
	process->has_unmapped_code = true;
}

static __always_inline void note_code_mapped(struct watched *process, struct file *file,
					     __u64 start, __u64 length, __u64 offset)
{
	if (!process->has_unmapped_code)
		return;
	struct inode *inode = BPF_CORE_READ(file, f_inode);
	__u64 hash = mix(mix(mix(0, start), length), offset);
	hash = mix(mix(hash, BPF_CORE_READ(inode, i_ino)), BPF_CORE_READ(inode, i_size));
	hash = mix(hash, modified_time(inode));
	process->code_version += hash;
	process->recent_code[process->next_recent_code++ % RECENT_CODE] =
		(struct recent_code){start, length, hash};
}

/* `code_bytes` of the range that was unmapped were executable. */
static __always_inline void note_code_unmapped(struct watched *process, __u64 start, __u64 length,
					       __u64 code_bytes)
{
	for (int i = 0; i < RECENT_CODE; i++) {
		struct recent_code *code = &process->recent_code[i];
		if (code->start - start >= length)
			continue;
		process->code_version -= code->hash;
		/* A file that starts with code is mapped whole as code, then partly over. */
		code_bytes = code->length == length ? 0 : code_bytes - code->length;
		*code = (struct recent_code){0};
	}
	if (code_bytes)
		renew_code_version(process);
}
