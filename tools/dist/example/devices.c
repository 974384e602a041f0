/* Has each device fill a buffer, and adds up what comes back.
 *
 *     cc devices.c $(pkg-config --cflags --libs rur) -o devices
 */
#include <stdio.h>
#include <stdlib.h>
#include <ur_api.h>

enum { MOST = 16, COUNT = 1000 };

static void check(ur_result_t result, const char *call) {
    if (result == UR_RESULT_SUCCESS)
        return;
    char name[128] = "an unknown result";
    urPrintResult(result, name, sizeof name, NULL);
    fprintf(stderr, "%s gave %s\n", call, name);
    exit(EXIT_FAILURE);
}

#define CALL(function, ...) check(function(__VA_ARGS__), #function)

static void use(ur_device_handle_t device) {
    ur_context_handle_t context;
    ur_queue_handle_t queue;
    ur_mem_handle_t buffer;
    int numbers[COUNT], seven = 7, sum = 0;
    CALL(urContextCreate, 1, &device, NULL, &context);
    CALL(urQueueCreate, context, device, NULL, &queue);
    CALL(urMemBufferCreate, context, UR_MEM_FLAG_READ_WRITE, sizeof numbers, NULL, &buffer);
    CALL(urEnqueueMemBufferFill, queue, buffer, &seven, sizeof seven, 0, sizeof numbers, 0, NULL,
         NULL);
    CALL(urEnqueueMemBufferRead, queue, buffer, true, 0, sizeof numbers, numbers, 0, NULL, NULL);
    for (int i = 0; i < COUNT; i++)
        sum += numbers[i];

    char name[1024];
    CALL(urDeviceGetInfo, device, UR_DEVICE_INFO_NAME, sizeof name, name, NULL);
    printf("%s: %d sevens are %d\n", name, COUNT, sum);
    CALL(urMemRelease, buffer);
    CALL(urQueueRelease, queue);
    CALL(urContextRelease, context);
}

int main(void) {
    ur_adapter_handle_t adapters[MOST];
    ur_platform_handle_t platforms[MOST];
    ur_device_handle_t devices[MOST];
    uint32_t adapter_count, platform_count, device_count, used = 0;
    CALL(urLoaderInit, 0, NULL);
    CALL(urAdapterGet, MOST, adapters, &adapter_count);
    for (uint32_t a = 0; a < adapter_count && a < MOST; a++) {
        CALL(urPlatformGet, adapters[a], MOST, platforms, &platform_count);
        for (uint32_t p = 0; p < platform_count && p < MOST; p++) {
            CALL(urDeviceGetSelected, platforms[p], UR_DEVICE_TYPE_ALL, MOST, devices,
                 &device_count);
            for (uint32_t d = 0; d < device_count && d < MOST; d++, used++) {
                use(devices[d]);
                CALL(urDeviceRelease, devices[d]);
            }
        }
        CALL(urAdapterRelease, adapters[a]);
    }
    check(urLoaderTearDown(), "urLoaderTearDown");
    if (used == 0)
        fputs("There is no device: `rur doctor` says why.\n", stderr);
    return used > 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
