/* Callbacks at the begin and the end of each Unified Runtime call, for tools that run on rur.
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef RUR_SUBSCRIBE_H
#define RUR_SUBSCRIBE_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Valid during the callback. Later releases may add members at the end. */
typedef struct rur_call_t {
    const char *name;          /* "urQueueFinish"; it stays valid for good */
    uint32_t function;         /* a ur_function_t */
    uint32_t param_count;
    const void *const *params; /* the address of each argument, as in ur_*_params_t */
} rur_call_t;

/* Both run on the calling thread, and may call the runtime: no subscriber is told of those calls.
 * `result` is a ur_result_t, and `from_begin` is what the same call's begin returned. */
typedef uint64_t (*rur_begin_t)(const rur_call_t *call, void *data);
typedef void (*rur_end_t)(const rur_call_t *call, uint32_t result, uint64_t from_begin, void *data);

typedef struct rur_subscription_t rur_subscription_t;

/* Turns the tracing layer on, at any time: a library's constructor will do. Either callback may be
 * null. The symbols are weak, and so null in a process without rur: test before you call. */
__attribute__((weak)) rur_subscription_t *rurSubscribe(rur_begin_t begin, rur_end_t end, void *data);

/* Returns when no callback runs or will run, so that `data` may be freed. A call that has begun gets
 * its end first, unless it is still blocked after a second. In a callback or a forked child it does
 * not wait, and calls that have begun get their ends later. Null is ignored. */
__attribute__((weak)) void rurUnsubscribe(rur_subscription_t *subscription);

#ifdef __cplusplus
}
#endif
#endif
