/* Reassembles packets with a copy that uses SHA-NI, which Valgrind cannot decode. */
#include <immintrin.h>

#include "program.h"

#define PACKETS 10000000
#define WORDS 8

__attribute__((target("sha"))) static __m128i copy(__m128i *to, const __m128i *from, __m128i sum)
{
	for (int i = 0; i < WORDS; i++) {
		to[i] = from[i];
		sum = _mm_sha256msg1_epu32(sum, to[i]);
	}
	return sum;
}

int main(void)
{
	__m128i packet[WORDS] = {0}, sum = {1, 2};
	ready();
	for (int i = 0; i < PACKETS; i++) {
		packet[i % WORDS] = _mm_set1_epi32(i);
		sink = malloc(sizeof(packet));
		sum = copy(sink, packet, sum);
		free(sink);
	}
	say("{\"packets\":%d,\"sum\":%lld}", PACKETS, sum[0] ^ sum[1]);
	await_line();
}
