#include "collect/elf/answers.h"

#include <string.h>

#include "collect/elf/allocators.h"
#include "collect/elf/cfi.h"
#include "collect/elf/source.h"
#include "collect/elf/vtable.h"

size_t answer_request(struct elf_file *file, const struct elf_request *request,
		      union elf_answer *answer)
{
	switch (file ? (int)request->question : -1) {
	case ASK_SUMMARY:
		elf_file_summarise(file, &answer->summary);
		allocators_identify(file, &answer->summary);
		return sizeof(answer->summary);
	case ASK_HOOKS:
		allocators_hook(file, &answer->hooks);
		return sizeof(answer->hooks);
	case ASK_RULE:
		answer->rule = cfi_rule(file, request->address);
		return sizeof(answer->rule);
	case ASK_FRAMES:
		source_frames(file, request->address, !request->skip_debug_info, &answer->frames);
		return offsetof(struct elf_frames, frames) +
		       answer->frames.count * sizeof(struct elf_frame);
	case ASK_TYPE:
		if (vtable_type_name(file->elf, request->address, answer->type,
				     sizeof(answer->type)))
			return strlen(answer->type) + 1;
		break;
	default:
		break;
	}
	answer->type[0] = '\0';
	return 1;
}
