/* A tool to preload. It prints each call, and asks the runtime for the cause of a failure. */
#include <rur_subscribe.h>
#include <stdio.h>

__attribute__((weak)) uint32_t urAdapterGet(uint32_t room, void **adapters, uint32_t *count);
__attribute__((weak)) uint32_t urAdapterGetLastError(void *adapter, const char **text, int32_t *code);

static uint64_t begin(const rur_call_t *call, void *calls) {
    printf("begin %s with %u arguments\n", call->name, call->param_count);
    return ++*(uint64_t *)calls;
}

static void end(const rur_call_t *call, uint32_t result, uint64_t number, void *calls) {
    (void)calls;
    void *adapter;
    const char *cause = "done";
    int32_t code;
    if (result != 0 && urAdapterGet(1, &adapter, NULL) == 0) {
        urAdapterGetLastError(adapter, &cause, &code);
    }
    printf("end %lu %s: %s\n", number, call->name, cause);
}

static rur_subscription_t *subscription;

__attribute__((constructor)) static void start(void) {
    static uint64_t calls;
    subscription = rurSubscribe ? rurSubscribe(begin, end, &calls) : NULL;
}

__attribute__((destructor)) static void stop(void) {
    if (subscription) {
        rurUnsubscribe(subscription);
    }
}
