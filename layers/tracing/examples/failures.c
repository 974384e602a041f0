/* A tool to preload: it prints each call that fails. */
#include <rur_subscribe.h>
#include <stdio.h>

static void end(const rur_call_t *call, uint32_t result, uint64_t from_begin, void *stream) {
    (void)from_begin;
    if (result != 0) {
        fprintf(stream, "%s failed with %u\n", call->name, result);
    }
}

__attribute__((constructor)) static void start(void) {
    if (rurSubscribe) {
        rurSubscribe(NULL, end, stderr);
    }
}
