/* Ways to leave the allocator, or a stack, other than by returning. Each counts its successes. */
#pragma once

#include <csetjmp>
#include <new>
#include <ucontext.h>

#include "program.h"

static volatile size_t impossible_size = ~0UL / 4;

FRAME static int catch_bad_alloc(int count)
{
	int caught = 0;
	while (count--)
		try {
			sink = operator new(impossible_size);
		} catch (const std::bad_alloc &) {
			caught++;
		}
	return caught;
}

FRAME static int jump_out_of_new(int count)
{
	static std::jmp_buf landing;
	static int landed;
	landed = 0;
	std::set_new_handler([] { std::longjmp(landing, 1); });
	if (setjmp(landing))
		landed++;
	if (landed < count)
		sink = operator new(impossible_size);
	std::set_new_handler(nullptr);
	return landed;
}

/* The coroutine is suspended inside operator new while its caller allocates. */
FRAME static int switch_stacks_inside_new(int count)
{
	static ucontext_t caller, coroutine;
	static char stack[1 << 16];
	static int switches;
	getcontext(&coroutine);
	coroutine.uc_stack.ss_sp = stack;
	coroutine.uc_stack.ss_size = sizeof(stack);
	void (*body)() = [] { sink = operator new(impossible_size); };
	makecontext(&coroutine, body, 0);
	std::set_new_handler([] { swapcontext(&coroutine, &caller); });
	for (switches = 0; switches < count; switches++) {
		swapcontext(&caller, &coroutine);
		sink = operator new(50);
		operator delete(sink);
	}
	std::set_new_handler(nullptr);
	return switches;
}
