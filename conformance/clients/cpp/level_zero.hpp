// Calls Level Zero as native code does.
#pragma once

#include "harness.hpp"

#include <dlfcn.h>
#include <level_zero/ze_api.h>
#include <sycl/ext/oneapi/backend/level_zero.hpp>

// From the loader that the runtime has opened, so that the program starts without one too.
inline void *ze_function(const char *name) {
    static void *const loader = dlopen("libze_loader.so.1", RTLD_NOW | RTLD_NOLOAD);
    CHECK(loader != nullptr);
    return dlsym(loader, name);
}

#define ZE_CALL(name, ...)                                                                         \
    CHECK(reinterpret_cast<decltype(&name)>(ze_function(#name))(__VA_ARGS__) == ZE_RESULT_SUCCESS)

// An immediate command list on the device's first engine.
inline ze_command_list_handle_t new_list(ze_context_handle_t context, const sycl::device &device,
                                         ze_command_queue_mode_t mode) {
    ze_command_queue_desc_t description{ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC};
    description.mode = mode;
    ze_command_list_handle_t list;
    ZE_CALL(zeCommandListCreateImmediate, context, sycl::get_native<ZE>(device), &description,
            &list);
    return list;
}
