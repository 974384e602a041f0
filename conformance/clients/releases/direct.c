// A program that uses UR directly, built with -DRELEASE=20253 or the like against that release's
// header. It prints what it meets as JSON. Given SPIR-V with the kernel `add`, it launches that.

#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <ur_api.h>
#if RELEASE >= 20262
#include <ur_print.h>
#endif

#define CHECK(call) \
    do { \
        if ((call) != UR_RESULT_SUCCESS) { \
            fprintf(stderr, "%s fails\n", #call); \
            exit(1); \
        } \
    } while (0)

enum { ITEMS = 4, ROOM = 1 << 16 };

static int table_length(const char *getter) {
    void *table[64] = {0};
    ur_result_t (*get)(ur_api_version_t, void *) = dlsym(RTLD_DEFAULT, getter);
    if (get) get(UR_API_VERSION_CURRENT, table);
    int length = 0;
    while (table[length]) length++;
    return length;
}

static void launch(ur_device_handle_t device, const char *path) {
    static char spirv[ROOM];
    size_t size = fread(spirv, 1, ROOM, fopen(path, "rb")), items = ITEMS, zero = 0;
    ur_context_handle_t context;
    ur_queue_handle_t queue;
    ur_program_handle_t program;
    ur_kernel_handle_t kernel;
    int *numbers;
    CHECK(urContextCreate(1, &device, NULL, &context));
    CHECK(urQueueCreate(context, device, NULL, &queue));
    CHECK(urProgramCreateWithIL(context, spirv, size, NULL, &program));
    CHECK(urProgramBuild(context, program, NULL));
    CHECK(urKernelCreate(program, "add", &kernel));
    CHECK(urUSMSharedAlloc(context, device, NULL, NULL, sizeof(int[ITEMS]), (void **)&numbers));
    for (int item = 0; item < ITEMS; item++) numbers[item] = 21;
#if RELEASE == 20253
    for (int index = 0; index < 3; index++) CHECK(urKernelSetArgPointer(kernel, index, NULL, numbers));
    const ur_kernel_launch_property_t harmless[] = {
        {UR_KERNEL_LAUNCH_PROPERTY_ID_IGNORE, {.cooperative = 1}},
        {UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE, {.cooperative = 0}},
        {UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY, {.workgroup_mem_size = 0}},
    };
    const ur_kernel_launch_property_t lacking[] = {
        {UR_KERNEL_LAUNCH_PROPERTY_ID_CLUSTER_DIMENSION, {.clusterDim = {1, 1, 1}}},
        {UR_KERNEL_LAUNCH_PROPERTY_ID_WORK_GROUP_MEMORY, {.workgroup_mem_size = 64}},
    };
    int refused = 0;
    for (int index = 0; index < 2; index++) {
        const ur_kernel_launch_property_t list[] = {harmless[2], lacking[index], harmless[0]};
        refused += urEnqueueKernelLaunch(queue, kernel, 1, &zero, &items, NULL, 3, list, 0, NULL, NULL) ==
                   UR_RESULT_ERROR_UNSUPPORTED_FEATURE;
    }
    printf("\"refused_properties\": %d, ", refused);
    CHECK(urEnqueueKernelLaunch(queue, kernel, 1, &zero, &items, NULL, 3, harmless, 0, NULL, NULL));
#else
    ur_exp_kernel_arg_properties_t args[3];
    for (int index = 0; index < 3; index++) {
        args[index] = (ur_exp_kernel_arg_properties_t){
            UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES, NULL, UR_EXP_KERNEL_ARG_TYPE_POINTER,
            index, sizeof numbers, {.pointer = numbers}};
    }
#if RELEASE >= 20262
    size_t local = 0;
    CHECK(urKernelGetSuggestedLocalWorkSizeWithArgs(kernel, queue, 1, &zero, &items, 3, args, &local));
    printf("\"local_size_divides\": %d, ", local > 0 && ITEMS % local == 0);
#endif
    CHECK(urEnqueueKernelLaunchWithArgsExp(queue, kernel, 1, &zero, &items, NULL, 3, args, NULL, 0, NULL, NULL));
#endif
    CHECK(urQueueFinish(queue));
    printf("\"sum\": %d, ", numbers[ITEMS - 1]);
}

int main(int count, char **arguments) {
    ur_adapter_handle_t adapters[8];
    ur_platform_handle_t platform;
    ur_device_handle_t device;
    ur_device_type_t type;
    uint32_t found, selected = 0;
    CHECK(urLoaderInit(0, NULL));
    CHECK(urAdapterGet(8, adapters, &found));
    CHECK(urPlatformGet(adapters[found - 1], 1, &platform, NULL));
    CHECK(urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL));
    CHECK(urDeviceGetSelected(platform, UR_DEVICE_TYPE_ALL, 0, NULL, &selected));
    CHECK(urDeviceGetInfo(device, UR_DEVICE_INFO_TYPE, sizeof type, &type, NULL));
    printf("{\"adapters\": %u, \"selected\": %u, \"type\": %d, ", found, selected, type);
    if (count > 1) launch(device, arguments[1]);
#if RELEASE >= 20262
    size_t size = 0;
    char name[64];
    CHECK(urDeviceGetInfo(device, UR_DEVICE_INFO_MAX_WORK_GROUPS, 0, NULL, &size));
    CHECK(urPrintDeviceInfo(UR_DEVICE_INFO_MAX_WORK_GROUPS, name, sizeof name, NULL));
    printf("\"%s\": %zu, ", name, size);
#endif
    printf("\"tables\": [%d, %d]}\n", table_length("urGetKernelProcAddrTable"),
           table_length("urGetGraphExpProcAddrTable"));
    return 0;
}
