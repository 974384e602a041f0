// Frees USM with a function from OpenCL's deprecated lookup, and prints whether UR still knows it.

#include <stdbool.h>
#include <stdio.h>
#include <ur_api.h>

void *clGetExtensionFunctionAddress(const char *name);

int main(void) {
    ur_adapter_handle_t adapter;
    ur_platform_handle_t platform;
    ur_device_handle_t device;
    ur_context_handle_t context;
    ur_native_handle_t native;
    ur_usm_type_t type;
    void *memory;
    if (urLoaderInit(0, NULL) || urAdapterGet(1, &adapter, NULL) ||
        urPlatformGet(adapter, 1, &platform, NULL) ||
        urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL) ||
        urContextCreate(1, &device, NULL, &context) ||
        urUSMDeviceAlloc(context, device, NULL, NULL, 1000, &memory) ||
        urContextGetNativeHandle(context, &native))
        return 1;
    int (*free_usm)(ur_native_handle_t, void *) = clGetExtensionFunctionAddress("clMemFreeINTEL");
    if (free_usm(native, memory) ||
        urUSMGetMemAllocInfo(context, memory, UR_USM_ALLOC_INFO_TYPE, sizeof type, &type, NULL))
        return 2;
    puts(type == UR_USM_TYPE_UNKNOWN ? "false" : "true");
}
