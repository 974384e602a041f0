// Memory lasts as long as the work that may reach it, and a free needs no memory itself.
#include "level_zero.hpp"

#include <CL/cl_ext.h>
#include <fstream>
#include <sycl/backend/opencl.hpp>
#include <sys/resource.h>
#include <thread>
#include <unistd.h>

// So many numbers that a fill takes a while, and that a driver on a CPU unmaps them at a free.
constexpr size_t LONG = 10 << 20;

// Starts to set `data` to 1, on a queue that SYCL does not know. Returns what finishes that queue.
static std::function<void()> fill_on_a_native_queue(const sycl::queue &queue, int *data) {
    static const int one = 1;
    constexpr size_t bytes = LONG * sizeof one, fills = 8;
    const auto device = queue.get_device();
    if (queue.get_backend() == ZE) {
        const auto context = sycl::get_native<ZE>(queue.get_context());
        const auto list = new_list(context, device, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
        for (size_t fill = 0; fill < fills; fill++)
            ZE_CALL(zeCommandListAppendMemoryFill, list, data, &one, sizeof one, bytes, nullptr, 0,
                    nullptr);
        return [=] {
            ZE_CALL(zeCommandListHostSynchronize, list, UINT64_MAX);
            ZE_CALL(zeCommandListDestroy, list);
        };
    }
    const auto enqueue = reinterpret_cast<clEnqueueMemFillINTEL_fn>(
        clGetExtensionFunctionAddressForPlatform(sycl::get_native<CL>(device.get_platform()),
                                                 "clEnqueueMemFillINTEL"));
    const auto native = clCreateCommandQueueWithProperties(
        sycl::get_native<CL>(queue.get_context()), sycl::get_native<CL>(device), nullptr, nullptr);
    for (size_t fill = 0; fill < fills; fill++)
        CHECK(enqueue(native, data, &one, sizeof one, bytes, 0, nullptr, nullptr) == CL_SUCCESS);
    CHECK(clFlush(native) == CL_SUCCESS);
    return [=] { CHECK(clFinish(native) == CL_SUCCESS && !clReleaseCommandQueue(native)); };
}

CASE_ALONE(lifetimes, a_native_queue_does_not_write_to_the_next_allocation) {
    sycl::queue queue{device};
    int *freed = sycl::malloc_shared<int>(LONG, queue);
    const auto finish = fill_on_a_native_queue(queue, freed);
    sycl::free(freed, queue);
    Usm<int> next{queue, LONG};
    next.data[0] = next.data[LONG - 1] = 2;
    finish();
    CHECK(next.data[0] == 2 && next.data[LONG - 1] == 2);
}

CASE_ALONE(lifetimes, a_free_of_its_source_is_enough_to_wait_for_a_copy) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    std::vector<int> found(LONG - 1);
    int *source = sycl::malloc_device<int>(LONG, queue);
    queue.fill(source, 3, LONG);
    queue.copy(source + 1, found.data(), found.size());
    sycl::free(source, queue);
    const int last = found.back();
    queue.wait();
    CHECK(last == 3);
}

// What counts here is the exit status. The context ends with the case, and the process soon after.
CASE_ALONE(lifetimes, main_may_return_while_a_kernel_reaches_memory_indirectly) {
    sycl::queue queue{sycl::context{device}, device};
    struct Shared {
        volatile unsigned *data;
        volatile bool has_begun;
    } *shared = sycl::malloc_host<Shared>(1, queue);
    shared->data = sycl::malloc_device<unsigned>(LONG, queue);
    shared->has_begun = false;
    // The address is hidden, so that the launch names no memory.
    queue.single_task([hidden = ~reinterpret_cast<uintptr_t>(shared)] {
        auto *shared = reinterpret_cast<Shared *>(~hidden);
        auto *data = shared->data;
        shared->has_begun = true;
        // Some seconds, which is longer than any wait that a runtime might think enough.
        for (size_t step = 0; step < 100 * LONG; step++)
            data[step * 17 % LONG] = data[step % LONG] + 1;
    });
    while (!shared->has_begun)
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

CASE_ALONE(lifetimes, all_can_be_freed_once_the_address_space_is_used_up) {
    constexpr size_t room = 256 << 20, size = 20'000;
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    Usm<int> memory{queue, N};
    count_from(queue, memory.data, N, 0).wait();
    // The C library and the driver have some address space at hand already.
    std::vector<void *> blocks;
    blocks.reserve(16 * room / size);
    size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit limit{pages * getpagesize() + room, RLIM_INFINITY};
    CHECK(pages > 0 && setrlimit(RLIMIT_AS, &limit) == 0);

    while (void *block = sycl::malloc_device(size, queue))
        blocks.push_back(block);
    for (void *block : blocks)
        sycl::free(block, queue);
    CHECK(blocks.size() > room / size / 2);
    count_from(queue, memory.data, N, 5).wait();
    CHECK_EACH(N, memory.data[i], int(i + 5));
}
