#include "collect/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "collect/elf/source.h"

#ifdef __x86_64__
#define NATIVE_MACHINE EM_X86_64
#else
#define NATIVE_MACHINE EM_AARCH64
#endif

static Elf *begin(int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = fd < 0 ? NULL : elf_begin(fd, ELF_C_READ_MMAP, NULL);
	if (elf && elf_kind(elf) == ELF_K_ELF)
		return elf;
	elf_end(elf);
	return NULL;
}

static bool same_build(Elf *one, Elf *other)
{
	const void *id, *other_id;
	ssize_t size = dwelf_elf_gnu_build_id(one, &id);
	return size > 0 && dwelf_elf_gnu_build_id(other, &other_id) == size &&
	       memcmp(id, other_id, size) == 0;
}

struct elf_file *elf_file_open(int fd, int debug_fd)
{
	Elf *elf = begin(fd);
	if (!elf)
		return NULL;
	struct elf_file *file = memory_new(1, sizeof(*file));
	file->elf = elf;
	file->debug = begin(debug_fd);
	if (file->debug && !same_build(elf, file->debug)) {
		elf_end(file->debug);
		file->debug = NULL;
	}
	return file;
}

void elf_file_close(struct elf_file *file)
{
	if (!file)
		return;
	source_free(file->source);
	dwarf_cfi_end(file->cfi);
	dwarf_end(file->dwarf);
	free(file->go);
	free(file->symbols);
	elf_end(file->debug);
	elf_end(file->elf);
	free(file);
}

Dwarf *elf_file_dwarf(struct elf_file *file)
{
	if (!file->dwarf_read)
		file->dwarf =
			dwarf_begin_elf(file->debug ? file->debug : file->elf, DWARF_C_READ, NULL);
	file->dwarf_read = true;
	return file->dwarf;
}

bool elf_file_is_native(const struct elf_file *file)
{
	GElf_Ehdr header;
	return gelf_getehdr(file->elf, &header) && header.e_machine == NATIVE_MACHINE &&
	       gelf_getclass(file->elf) == ELFCLASS64;
}

Elf_Scn *elf_file_section(Elf *elf, const char *name)
{
	size_t names;
	if (elf_getshdrstrndx(elf, &names))
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *found = gelf_getshdr(section, &header)
					    ? elf_strptr(elf, names, header.sh_name)
					    : NULL;
		if (found && strcmp(found, name) == 0 && header.sh_type != SHT_NOBITS)
			return section;
	}
	return NULL;
}

const uint8_t *elf_file_bytes(const struct elf_file *file, uint64_t address, uint64_t size,
			      uint64_t *offset)
{
	size_t file_size;
	const char *bytes = elf_rawfile(file->elf, &file_size);
	GElf_Phdr segment;
	for (int index = 0; bytes && gelf_getphdr(file->elf, index, &segment); index++) {
		uint64_t into = address - segment.p_vaddr, at = segment.p_offset + into;
		if (segment.p_type != PT_LOAD || into >= segment.p_filesz ||
		    size > segment.p_filesz - into || at > file_size || size > file_size - at)
			continue;
		if (offset)
			*offset = at;
		return (const uint8_t *)bytes + at;
	}
	return NULL;
}

static void summarise_segments(const struct elf_file *file, struct elf_summary *summary)
{
	GElf_Phdr segment;
	for (int index = 0; gelf_getphdr(file->elf, index, &segment); index++) {
		if (segment.p_type == PT_LOAD && summary->segment_count < ELF_MAX_SEGMENTS)
			summary->segments[summary->segment_count++] =
				(struct elf_segment){segment.p_vaddr, segment.p_offset,
						     segment.p_filesz, segment.p_flags & PF_X};
		if (segment.p_type != PT_INTERP || segment.p_filesz >= sizeof(summary->interpreter))
			continue;
		const uint8_t *path = elf_file_bytes(file, segment.p_vaddr, segment.p_filesz, NULL);
		if (path)
			memcpy(summary->interpreter, path, segment.p_filesz);
	}
}

void elf_file_summarise(struct elf_file *file, struct elf_summary *summary)
{
	memset(summary, 0, sizeof(*summary));
	summarise_segments(file, summary);
	summary->is_go = elf_file_section(file->elf, ".go.buildinfo") ||
			 elf_file_section(file->elf, ".note.go.buildid");

	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
	for (ssize_t i = 0; i < size && 2 * size < (ssize_t)sizeof(summary->build_id); i++)
		snprintf(summary->build_id + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);

	GElf_Word checksum;
	const char *link = dwelf_elf_gnu_debuglink(file->elf, &checksum);
	if (link)
		snprintf(summary->debug_link, sizeof(summary->debug_link), "%s", link);
}
