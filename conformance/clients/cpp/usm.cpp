// Unified shared memory.
#include "harness.hpp"

#include <array>
#include <thread>

using sycl::usm::alloc;

CASE(usm, kernels_compute_in_each_kind_of_memory) {
    sycl::queue queue{device};
    for (alloc kind : {alloc::device, alloc::shared, alloc::host}) {
        Usm<int> memory{queue, N, kind};
        multiply(queue, memory.data, N, 3, {count_from(queue, memory.data, N, 5)});
        const auto found = memory.read();
        CHECK_EACH(N, found[i], 3 * int(i + 5));
        CHECK(sycl::get_pointer_type(memory.data + N - 1, queue.get_context()) == kind);
        if (kind != alloc::host)
            CHECK(sycl::get_pointer_device(memory.data, queue.get_context()) == device);
    }
    int ordinary = 0;
    CHECK(sycl::get_pointer_type(&ordinary, queue.get_context()) == alloc::unknown);
}

CASE(usm, an_in_order_queue_needs_no_events) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    Usm<int> first{queue, N, alloc::device}, second{queue, N, alloc::device};
    auto host = numbers(N);
    queue.copy(host.data(), first.data, N);
    for (int round = 0; round < 10; round++) {
        multiply(queue, first.data, N, 2);
        queue.copy(first.data, second.data, N);
        queue.memset(first.data, 0, N * sizeof(int));
        queue.copy(second.data, first.data, N);
    }
    queue.copy(first.data, host.data(), N).wait();
    CHECK_EACH(N, host[i], int(i) << 10);
}

CASE(usm, a_barrier_orders_an_out_of_order_queue) {
    sycl::queue queue{device}, other{queue.get_context(), device};
    Usm<int> memory{queue, N, alloc::device};
    count_from(queue, memory.data, N, 0);
    queue.ext_oneapi_submit_barrier();
    other.ext_oneapi_submit_barrier({multiply(queue, memory.data, N, 2)});
    multiply(other, memory.data, N, 5).wait();
    const auto found = memory.read();
    CHECK_EACH(N, found[i], 10 * int(i));
}

template <size_t SIZE> static void fill_with_a_pattern_of(sycl::queue &queue) {
    std::array<unsigned char, SIZE> pattern;
    for (size_t i = 0; i < SIZE; i++)
        pattern[i] = i + 1;
    Usm<unsigned char> memory{queue, (N + 1) * SIZE, alloc::device};
    queue.fill(memory.data, pattern, N, queue.memset(memory.data, 0, (N + 1) * SIZE));
    const auto found = memory.read();
    CHECK_EACH(found.size(), found[i], i < N * SIZE ? pattern[i % SIZE] : 0);
}

CASE(usm, a_fill_takes_a_pattern_of_any_size) {
    sycl::queue queue{device};
    fill_with_a_pattern_of<1>(queue);
    fill_with_a_pattern_of<3>(queue);
    fill_with_a_pattern_of<8>(queue);
    fill_with_a_pattern_of<24>(queue);
    fill_with_a_pattern_of<256>(queue);
}

CASE(usm, fills_and_copies_in_two_dimensions_keep_to_their_rows) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    constexpr size_t WIDTH = 5, HEIGHT = 7, NARROW = 8, WIDE = 11;
    Usm<int> source{queue, NARROW * HEIGHT, alloc::device};
    Usm<int> target{queue, WIDE * HEIGHT, alloc::device};
    count_from(queue, source.data, NARROW * HEIGHT, 0);
    queue.fill(target.data, -1, WIDE * HEIGHT);
    queue.ext_oneapi_fill2d(target.data, WIDE, -2, WIDTH + 2, HEIGHT);
    queue.ext_oneapi_copy2d(source.data, NARROW, target.data, WIDE, WIDTH, HEIGHT);
    const auto expected = [](size_t row, size_t column) {
        return column < WIDTH ? int(row * NARROW + column) : column < WIDTH + 2 ? -2 : -1;
    };
    const auto found = target.read();
    CHECK_EACH(found.size(), found[i], expected(i / WIDE, i % WIDE));
}

CASE(usm, a_kernel_follows_pointers_that_are_not_its_arguments) {
    struct Node {
        int value;
        Node *next;
    };
    sycl::queue queue{device};
    Usm<Node> head{queue, 1}, middle{queue, 1, alloc::host}, tail{queue, 1};
    *head.data = {1, middle.data};
    *middle.data = {20, tail.data};
    *tail.data = {300, nullptr};
    queue.prefetch(tail.data, sizeof(Node)).wait();
    queue.single_task([head = head.data] {
        for (Node *node = head->next; node; node = node->next)
            head->value += node->value;
    });
    queue.wait_and_throw();
    CHECK(head.data->value == 321);
}

CASE(usm, an_allocation_is_aligned_or_null) {
    sycl::queue queue{device};
    for (size_t alignment : {8, 64, 128}) {
        void *pointer = sycl::aligned_alloc_device(alignment, 24, queue);
        CHECK(pointer && reinterpret_cast<uintptr_t>(pointer) % alignment == 0);
        sycl::free(pointer, queue);
    }
    CHECK(sycl::aligned_alloc_device(48, 24, queue) == nullptr);
    CHECK(sycl::malloc_device(size_t{1} << 60, queue) == nullptr);
}

CASE(usm, threads_launch_one_kernel_with_their_own_arguments) {
    constexpr size_t THREADS = 4;
    sycl::queue queue{device};
    Usm<int> memory{queue, THREADS * N};
    count_from(queue, memory.data, THREADS * N, 0).wait();
    std::vector<std::thread> threads;
    for (size_t index = 0; index < THREADS; index++)
        threads.emplace_back([&, index] {
            sycl::queue own{queue.get_context(), device, sycl::property::queue::in_order{}};
            for (int round = 0; round < 20; round++)
                multiply(own, memory.data + index * N, N, round == 10 ? int(index) + 2 : -1);
            own.wait();
        });
    for (auto &thread : threads)
        thread.join();
    CHECK_EACH(THREADS * N, memory.data[i], -int(i * (i / N + 2)));
}

static sycl::ext::oneapi::experimental::device_global<int[4]> powers;

CASE(usm, a_device_global_keeps_its_value_between_kernels) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    int host[4] = {1, 2, 3, 4};
    queue.copy(host, powers);
    for (int round = 0; round < 2; round++)
        queue.parallel_for(4, [](sycl::id<1> i) { powers[i] *= powers[i]; });
    queue.copy(powers, host).wait();
    CHECK_EACH(4, host[i], int((i + 1) * (i + 1) * (i + 1) * (i + 1)));
}

// The validation layer refuses these of any caller but libsycl.
CASE_ON(CL, usm, hints_about_no_bytes_pass) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    Usm<int> numbers{queue, N};
    count_from(queue, numbers.data, N, 0);
    queue.prefetch(numbers.data, 0);
    queue.mem_advise(numbers.data, 0, 0).wait_and_throw();
    CHECK_EACH(N, numbers.data[i], int(i));
}
