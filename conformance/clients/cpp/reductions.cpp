// Reductions, for which libsycl makes memory and launches of its own, and group algorithms.
#include "harness.hpp"

constexpr size_t MANY = 100'003;

CASE(reductions, a_sum_into_usm_adds_to_what_is_there) {
    sycl::queue queue{device};
    Usm<long> sum{queue, 1};
    *sum.data = 7;
    for (int round = 0; round < 3; round++)
        queue
            .parallel_for(sycl::range{MANY}, sycl::reduction(sum.data, sycl::plus<long>{}),
                          [](sycl::id<1> i, auto &total) { total += long(i); })
            .wait();
    CHECK(*sum.data == 7 + 3 * long(MANY * (MANY - 1) / 2));
}

CASE(reductions, one_kernel_reduces_into_two_buffers) {
    sycl::queue queue{device};
    int least = -1'000'000, most = 1'000'000;
    {
        sycl::buffer<int> low{&least, 1}, high{&most, 1};
        const sycl::property_list afresh{sycl::property::reduction::initialize_to_identity{}};
        queue.submit([&](sycl::handler &handler) {
            handler.parallel_for(sycl::nd_range<1>{4096, 64},
                                 sycl::reduction(low, handler, sycl::minimum<int>{}, afresh),
                                 sycl::reduction(high, handler, sycl::maximum<int>{}, afresh),
                                 [](sycl::nd_item<1> item, auto &min, auto &max) {
                                     const int value = int(item.get_global_id(0) * 37 % 4096) - 9;
                                     min.combine(value);
                                     max.combine(value);
                                 });
        });
    }
    CHECK(least == -9 && most == 4086);
}

CASE(reductions, a_reduction_takes_a_type_and_an_operation_of_the_programs) {
    struct Best {
        int value;
        size_t place;
    };
    const auto better = [](Best a, Best b) { return a.value >= b.value ? a : b; };
    sycl::queue queue{device};
    Usm<Best> best{queue, 1};
    *best.data = {-1, 0};
    queue.parallel_for(
        sycl::range{MANY}, sycl::reduction(best.data, Best{-1, 0}, better),
        [](sycl::id<1> i, auto &found) { found.combine({int((i[0] + 500) % MANY), i[0]}); });
    queue.wait_and_throw();
    CHECK(best.data->value == MANY - 1 && best.data->place == MANY - 501);
}

CASE(reductions, groups_and_sub_groups_reduce_and_scan) {
    constexpr size_t GROUP = 64, COUNT = 4 * GROUP;
    sycl::queue queue{device};
    Usm<int> scans{queue, COUNT}, total{queue, 1};
    *total.data = 0;
    queue.parallel_for(
        sycl::nd_range<1>{COUNT, GROUP}, [scans = scans.data, total = total.data](auto item) {
            const int i = item.get_global_id(0);
            scans[i] = sycl::inclusive_scan_over_group(item.get_group(), 2, sycl::plus<int>{});
            const int part = sycl::reduce_over_group(item.get_sub_group(), i, sycl::plus<int>{});
            using Atomic =
                sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
            if (item.get_sub_group().leader())
                Atomic{ *total} += part;
        });
    queue.wait_and_throw();
    CHECK_EACH(COUNT, scans.data[i], 2 * int(i % GROUP + 1));
    CHECK(*total.data == COUNT * (COUNT - 1) / 2);
}
