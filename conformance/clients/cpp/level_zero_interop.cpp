// SYCL objects in Level Zero calls, and Level Zero objects in SYCL.
#include "level_zero.hpp"

constexpr auto KEEP = sycl::ext::oneapi::level_zero::ownership::keep;

CASE_ON(ZE, interop, sycl_works_on_a_level_zero_context_list_and_allocation) {
    const auto driver = sycl::get_native<ZE>(device.get_platform());
    const auto native_device = sycl::get_native<ZE>(device);
    CHECK(sycl::make_platform<ZE>(driver) == device.get_platform());
    CHECK(sycl::make_device<ZE>(native_device) == device);
    const ze_context_desc_t description{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    ze_context_handle_t native_context;
    ZE_CALL(zeContextCreate, driver, &description, &native_context);
    const auto list = new_list(native_context, device, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
    const ze_device_mem_alloc_desc_t on_device{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
    void *memory;
    ZE_CALL(zeMemAllocDevice, native_context, &on_device, N * sizeof(int), 0, native_device,
            &memory);
    std::vector<int> found(N);
    {
        const auto context = sycl::make_context<ZE>({native_context, {device}, KEEP});
        auto queue = sycl::make_queue<ZE>({list, device, KEEP}, context);
        CHECK(sycl::get_pointer_type(memory, context) == sycl::usm::alloc::device);
        const auto counted = count_from(queue, static_cast<int *>(memory), N, 2);
        auto buffer = sycl::make_buffer<ZE, int>({memory, KEEP}, context, counted);
        CHECK(buffer.size() >= N);
        multiply(queue, buffer, 5).wait();
        queue.memcpy(found.data(), memory, N * sizeof(int)).wait();
    }
    CHECK_EACH(N, found[i], 5 * int(i + 2));
    // They were only lent, so they are still there to destroy.
    ZE_CALL(zeMemFree, native_context, memory);
    ZE_CALL(zeCommandListDestroy, list);
    ZE_CALL(zeContextDestroy, native_context);
}

CASE_ON(ZE, interop, sycl_and_level_zero_wait_for_each_others_events) {
    sycl::queue queue{device};
    const auto context = sycl::get_native<ZE>(queue.get_context());
    Usm<int> memory{queue, N, sycl::usm::alloc::host};
    const auto counted = count_from(queue, memory.data, N, 1);
    ZE_CALL(zeEventHostSynchronize, sycl::get_native<ZE>(counted), UINT64_MAX);
    CHECK_EACH(N, memory.data[i], int(i + 1));

    const ze_event_pool_desc_t one{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr,
                                   ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
    const ze_event_desc_t first{ZE_STRUCTURE_TYPE_EVENT_DESC};
    ze_event_pool_handle_t pool;
    ze_event_handle_t gate;
    ZE_CALL(zeEventPoolCreate, context, &one, 0, nullptr, &pool);
    ZE_CALL(zeEventCreate, pool, &first, &gate);
    {
        auto kernel = multiply(queue, memory.data, N, 2,
                               {sycl::make_event<ZE>({gate, KEEP}, queue.get_context())});
        memory.data[0] = 50;
        ZE_CALL(zeEventHostSignal, gate);
        kernel.wait();
    }
    CHECK_EACH(N, memory.data[i], i == 0 ? 100 : 2 * int(i + 1));
    ZE_CALL(zeEventDestroy, gate);
    ZE_CALL(zeEventPoolDestroy, pool);
}

class Negate;

CASE_ON(ZE, interop, a_sycl_kernels_module_comes_back_as_a_bundle) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    const auto context = queue.get_context();
    Usm<int> memory{queue, N};
    count_from(queue, memory.data, N, 0);
    queue.parallel_for<Negate>(sycl::nd_range<1>{N, 1}, [data = memory.data](auto item) {
        data[item.get_global_id(0)] = 1 - data[item.get_global_id(0)];
    });
    queue.wait_and_throw();
    CHECK_EACH(N, memory.data[i], 1 - int(i));

    const auto id = sycl::get_kernel_id<Negate>();
    const auto own =
        sycl::get_kernel_bundle<sycl::bundle_state::executable>(context, {device}, {id});
    const auto modules = sycl::get_native<ZE>(own);
    CHECK(modules.size() == 1);
    const ze_kernel_desc_t description{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, id.get_name()};
    ze_kernel_handle_t native;
    ZE_CALL(zeKernelCreate, modules[0], &description, &native);
    const auto bundle =
        sycl::make_kernel_bundle<ZE, sycl::bundle_state::executable>({modules[0], KEEP}, context);
    const auto kernel = sycl::make_kernel<ZE>({bundle, native}, context);
    queue.submit([&](sycl::handler &handler) {
        handler.set_args(memory.data);
        handler.parallel_for(sycl::nd_range<1>{N, 1}, kernel);
    });
    queue.wait_and_throw();
    CHECK_EACH(N, memory.data[i], int(i));
}

CASE_ON(ZE, interop, a_host_task_fills_a_buffer_through_level_zero) {
    sycl::queue queue{device, [](const sycl::exception_list &errors) {
                          for (const auto &error : errors)
                              std::rethrow_exception(error);
                      }};
    auto host = numbers(N);
    {
        sycl::buffer buffer{host};
        multiply(queue, buffer, 2);
        queue.submit([&](sycl::handler &handler) {
            sycl::accessor data{buffer, handler};
            handler.host_task([=](sycl::interop_handle handle) {
                const auto list = new_list(handle.get_native_context<ZE>(), device,
                                           ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS);
                const int pattern = -1;
                ZE_CALL(zeCommandListAppendMemoryFill, list, handle.get_native_mem<ZE>(data),
                        &pattern, sizeof pattern, 100 * sizeof pattern, nullptr, 0, nullptr);
                ZE_CALL(zeCommandListDestroy, list);
            });
        });
        multiply(queue, buffer, 3);
    }
    queue.wait_and_throw();
    CHECK_EACH(N, host[i], i < 100 ? -3 : 6 * int(i));
}

CASE_ON(ZE, interop, a_graph_holds_a_level_zero_command) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    Usm<int> memory{queue, N};
    sycl::ext::oneapi::experimental::command_graph graph{queue};
    graph.begin_recording(queue);
    count_from(queue, memory.data, N, 0);
    queue.submit([data = memory.data](sycl::handler &handler) {
        handler.ext_codeplay_enqueue_native_command([=](sycl::interop_handle handle) {
            ZE_CALL(zeCommandListAppendMemoryCopy, handle.ext_codeplay_get_native_graph<ZE>(), data,
                    data + 500, 100 * sizeof(int), nullptr, 0, nullptr);
        });
    });
    multiply(queue, memory.data, N, 2);
    graph.end_recording();
    auto runnable = graph.finalize();
    for (int turn = 0; turn < 2; turn++)
        queue.ext_oneapi_graph(runnable);
    queue.wait_and_throw();
    CHECK_EACH(N, memory.data[i], 2 * int(i < 100 ? i + 500 : i));
}
