// Native commands, interop host tasks and profiling tags.
#include "level_zero.hpp"

#include <CL/cl.h>
#include <sycl/backend/opencl.hpp>
#include <thread>

using Reader = sycl::accessor<int, 1, sycl::access_mode::read>;
using Writer = sycl::accessor<int, 1, sycl::access_mode::write>;

static void copy_natively(const sycl::interop_handle &handle, const sycl::queue &queue, Reader from,
                          Writer to) {
    const size_t bytes = N * sizeof(int);
    if (handle.get_backend() == CL) {
        CHECK(clEnqueueCopyBuffer(handle.get_native_queue<CL>(), handle.get_native_mem<CL>(from)[0],
                                  handle.get_native_mem<CL>(to)[0], 0, 0, bytes, 0, nullptr,
                                  nullptr) == CL_SUCCESS);
        return;
    }
    // The handle's own `get_native_queue` does not compile for Level Zero.
    const auto list = std::get<ze_command_list_handle_t>(sycl::get_native<ZE>(queue));
    ZE_CALL(zeCommandListAppendMemoryCopy, list, handle.get_native_mem<ZE>(to),
            handle.get_native_mem<ZE>(from), bytes, nullptr, 0, nullptr);
}

CASE(native_commands, one_copies_a_buffer_between_two_kernels) {
    const sycl::property_list in_order{sycl::property::queue::in_order{}};
    for (const auto &properties : {sycl::property_list{}, in_order}) {
        sycl::queue queue{device, properties};
        std::vector<int> source = numbers(N), target(N);
        {
            sycl::buffer from{source}, to{target};
            multiply(queue, from, 3);
            queue.submit([&](sycl::handler &handler) {
                const Reader reader{from, handler};
                const Writer writer{to, handler};
                handler.ext_codeplay_enqueue_native_command([=](sycl::interop_handle handle) {
                    copy_natively(handle, queue, reader, writer);
                });
            });
            multiply(queue, to, 2);
        }
        CHECK_EACH(N, target[i], 6 * int(i));
    }
}

CASE(native_commands, the_exception_of_an_interop_host_task_reaches_the_handler) {
    std::string said;
    const auto note = [&](sycl::exception_list errors) {
        for (const auto &error : errors) {
            try {
                std::rethrow_exception(error);
            } catch (const std::range_error &own) {
                said += own.what();
            }
        }
    };
    sycl::queue queue{device, note};
    queue.submit([](sycl::handler &handler) {
        handler.host_task([](sycl::interop_handle) { throw std::range_error("mine"); });
    });
    queue.wait_and_throw();
    CHECK(said == "mine");
}

CASE(native_commands, the_profile_of_an_interop_host_task_spans_its_function) {
    namespace query = sycl::info::event_profiling;
    using namespace std::chrono_literals;
    sycl::queue queue{device, sycl::property::queue::enable_profiling{}};
    auto task = queue.submit([](sycl::handler &handler) {
        handler.host_task([](sycl::interop_handle) { std::this_thread::sleep_for(100ms); });
    });
    task.wait_and_throw();
    const auto start = task.get_profiling_info<query::command_start>();
    const auto end = task.get_profiling_info<query::command_end>();
    // A busy machine only makes the sleep longer.
    CHECK(0 < start && start < end && std::chrono::nanoseconds(end - start) >= 50ms);
}

CASE(native_commands, profiling_tags_need_no_queue_that_profiles) {
    namespace query = sycl::info::event_profiling;
    using sycl::ext::oneapi::experimental::submit_profiling_tag;
    CHECK(device.has(sycl::aspect::ext_oneapi_queue_profiling_tag));
    const sycl::property_list in_order{sycl::property::queue::in_order{}};
    for (const auto &properties : {sycl::property_list{}, in_order}) {
        sycl::queue queue{device, properties};
        Usm<int> memory{queue, N};
        const auto before = submit_profiling_tag(queue);
        count_from(queue, memory.data, N, 1);
        const auto after = submit_profiling_tag(queue);
        const auto submitted = after.get_profiling_info<query::command_submit>();
        const auto end = after.get_profiling_info<query::command_end>();
        CHECK_EACH(N, memory.data[i], int(i + 1));
        CHECK(before.get_profiling_info<query::command_end>() < end && submitted <= end);
    }
}
