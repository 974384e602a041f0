// What kernels may do beyond plain arithmetic. A translator gets each of these wrong in its own way.
#include "harness.hpp"

#undef NDEBUG
#include <cassert>
#include <cstdio>
#include <unistd.h>

namespace experimental = sycl::ext::oneapi::experimental;

CASE(device_code, the_largest_work_group_runs_a_kernel_of_many_registers) {
    constexpr int VALUES = 96;
    const auto mix = [](unsigned seed, unsigned rounds) {
        unsigned values[VALUES], sum = 0;
#pragma unroll
        for (int at = 0; at < VALUES; at++)
            values[at] = seed * (at + 1);
        for (unsigned round = 0; round < rounds; round++)
#pragma unroll
            for (int at = 0; at < VALUES; at++)
                values[at] = values[at] * 3 + values[(at + 7) % VALUES];
#pragma unroll
        for (int at = 0; at < VALUES; at++)
            sum ^= values[at];
        return sum;
    };
    const size_t most = std::min<size_t>(device.get_info<sycl::info::device::max_work_group_size>(), 1024);
    sycl::queue queue{device};
    Usm<unsigned> sums{queue, most};
    for (const size_t group : {most, size_t{64}}) {
        const unsigned rounds = group % 5;
        queue.parallel_for(sycl::nd_range<1>{most, group}, [=, sums = sums.data](auto item) {
            sums[item.get_global_id(0)] = mix(item.get_global_id(0), rounds);
        });
        queue.wait_and_throw();
        CHECK_EACH(most, sums.data[i], mix(i, rounds));
    }
}

CASE(device_code, the_branches_of_a_sub_group_each_reduce_their_own) {
    constexpr size_t COUNT = 128;
    sycl::queue queue{device};
    Usm<unsigned> sums{queue, COUNT}, widths{queue, COUNT};
    queue.parallel_for(sycl::nd_range<1>{COUNT, 64}, [sums = sums.data, widths = widths.data](auto item) {
        const unsigned id = item.get_global_id(0);
        const auto alike = experimental::get_ballot_group(item.get_sub_group(), id % 3 == 0);
        if (id % 3 == 0)
            sums[id] = sycl::reduce_over_group(alike, id, sycl::plus<>{});
        else
            sums[id] = sycl::reduce_over_group(alike, id, sycl::maximum<>{});
        widths[id] = item.get_sub_group().get_local_linear_range();
    });
    queue.wait_and_throw();
    const auto expected = [&](unsigned id) {
        unsigned result = 0;
        for (unsigned other = 0; other < COUNT; other++)
            if (other / widths.data[id] == id / widths.data[id] && (other % 3 == 0) == (id % 3 == 0))
                result = id % 3 == 0 ? result + other : other;
        return result;
    };
    CHECK_EACH(COUNT, sums.data[i], expected(i));
}

CASE(device_code, atomics_of_each_width_and_type_lose_no_update) {
    struct Totals {
        int narrow, least;
        long wide;
        float single;
        double precise;
    };
    sycl::queue queue{device};
    Usm<Totals> totals{queue, 1, sycl::usm::alloc::device};
    queue.memset(totals.data, 0, sizeof(Totals)).wait();
    queue.parallel_for(N, [totals = totals.data](sycl::id<1> i) {
        const auto atomic = [](auto &place) {
            using Value = std::remove_reference_t<decltype(place)>;
            return sycl::atomic_ref<Value, sycl::memory_order::acq_rel, sycl::memory_scope::device>{place};
        };
        atomic(totals->narrow) += 3;
        atomic(totals->least).fetch_min(-int(i));
        atomic(totals->wide) += 1L << 33;
        atomic(totals->single) += 0.5f;
        atomic(totals->precise) += 0.25;
    });
    const Totals found = totals.read()[0];
    CHECK(found.narrow == 3 * N && found.least == 1 - int(N) && found.wide == N << 33);
    CHECK(found.single == N * 0.5f && found.precise == N * 0.25);
}

CASE(device_code, printf_reaches_the_standard_output) {
    sycl::queue queue{device};
    FILE *const capture = std::tmpfile();
    std::fflush(stdout);
    const int own = dup(STDOUT_FILENO);
    dup2(fileno(capture), STDOUT_FILENO);
    queue.single_task([] { experimental::printf("%d %lu %.2f %s\n", -7, 1UL << 40, 2.5f, "a\"b"); });
    queue.wait();
    std::fflush(stdout);
    dup2(own, STDOUT_FILENO);
    close(own);
    char line[64] = {};
    const auto length = pread(fileno(capture), line, sizeof line - 1, 0);
    std::fclose(capture);
    CHECK(length > 0 && std::string(line) == "-7 1099511627776 2.50 a\"b\n");
}

static void assert_none_is_seven(const sycl::device &device, size_t count) {
    sycl::queue queue{device};
    queue.parallel_for(count, [](sycl::id<1> i) { assert(i[0] != 7 && "not seven"); }).wait_and_throw();
}

CASE(device_code, an_assertion_that_holds_stops_nothing) { assert_none_is_seven(device, 7); }

CASE_ALONE(device_code, a_failed_assertion_stops_the_program) { assert_none_is_seven(device, N); }
