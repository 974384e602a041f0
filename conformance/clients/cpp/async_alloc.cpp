// Allocation in queue order.
#include "harness.hpp"

#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <sycl/ext/oneapi/experimental/async_alloc/memory_pool.hpp>

namespace ordered = sycl::ext::oneapi::experimental;

CASE(async_alloc, a_loop_computes_in_one_block) {
    CHECK(device.has(sycl::aspect::ext_oneapi_async_memory_alloc));
    sycl::queue queue{sycl::context{device}, device, sycl::property::queue::in_order{}};
    constexpr size_t ROUNDS = 50;
    Usm<int> lasts{queue, ROUNDS, sycl::usm::alloc::device};
    std::vector<int *> blocks;
    for (size_t round = 0; round < ROUNDS; round++) {
        void *memory = ordered::async_malloc(queue, sycl::usm::alloc::device, N * sizeof(int));
        int *data = blocks.emplace_back(static_cast<int *>(memory));
        count_from(queue, data, N, int(round));
        queue.copy(data + N - 1, lasts.data + round, 1);
        ordered::async_free(queue, data);
    }
    const auto found = lasts.read();
    CHECK_EACH(ROUNDS, found[i], int(N - 1 + i));
    CHECK_EACH(ROUNDS, blocks[i], blocks[0]);
    const auto pool =
        queue.get_context().ext_oneapi_get_default_memory_pool(device, sycl::usm::alloc::device);
    CHECK(pool.get_used_size_current() == 0 && pool.get_reserved_size_current() == 0);
}

CASE(async_alloc, a_pool_zeroes_keeps_and_limits_its_memory) {
    sycl::queue queue{device};
    constexpr size_t BYTES = 4096;
    ordered::memory_pool pool{queue, sycl::usm::alloc::device,
                              ordered::properties{ordered::initial_threshold{BYTES},
                                                  ordered::maximum_size{BYTES},
                                                  ordered::zero_init{}}};
    std::vector<int> found(N, 1);
    for (int round = 0; round < 2; round++) {
        int *data = nullptr;
        const auto made = queue.submit([&](sycl::handler &handler) {
            data = static_cast<int *>(ordered::async_malloc_from_pool(handler, BYTES, pool));
        });
        const auto used = queue.fill(data, 7, N, queue.copy(data, found.data(), N, made));
        CHECK(pool.get_used_size_current() == BYTES);
        CHECK(throws(sycl::errc::runtime, [&] { ordered::async_malloc_from_pool(queue, 1, pool); }));
        queue.submit([&](sycl::handler &handler) {
            handler.depends_on(used);
            ordered::async_free(handler, data);
        });
        queue.wait_and_throw();
        CHECK_EACH(N, found[i], 0);
    }
    CHECK(pool.get_used_size_current() == 0 && pool.get_reserved_size_current() == BYTES);
}

// libsycl gives a graph's allocations virtual memory, and maps it when the graph is finalized.
CASE(async_alloc, a_graph_owns_its_allocations) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    Usm<int> lasts{queue, 2};
    ordered::command_graph graph{queue};
    graph.begin_recording(queue);
    for (int round = 0; round < 2; round++) {
        void *memory = ordered::async_malloc(queue, sycl::usm::alloc::device, N * sizeof(int));
        int *data = static_cast<int *>(memory);
        queue.fill(data, 1 + round, N);
        multiply(queue, data, N, 5);
        queue.copy(data + N - 1, lasts.data + round, 1);
        ordered::async_free(queue, data);
    }
    graph.end_recording();
    auto runnable = graph.finalize();
    for (int replay = 0; replay < 2; replay++) {
        lasts.data[0] = lasts.data[1] = 0;
        queue.ext_oneapi_graph(runnable).wait();
        CHECK_EACH(2, lasts.data[i], 5 + 5 * int(i));
    }
}
