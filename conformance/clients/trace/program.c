/* Starts the runtime, and makes one call that succeeds and one that fails. It has no header of
 * Unified Runtime's, since these few types are the same in all releases. */
#include <stddef.h>
#include <stdint.h>

uint32_t urLoaderInit(uint32_t flags, void *config);
uint32_t urLoaderTearDown(void);
uint32_t urAdapterGet(uint32_t room, void **adapters, uint32_t *count);
uint32_t urQueueFlush(void *queue);

int main(void) {
    uint32_t count = 0;
    urLoaderInit(0, NULL);
    urAdapterGet(0, NULL, &count);
    urQueueFlush(NULL);
    urLoaderTearDown();
    return count == 0;
}
