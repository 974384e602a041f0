// Graphs: recorded from a queue or built by hand, replayed, and updated.
//
// With GRAPH_TIMES set, one case prints what 100 small kernels take, submitted and replayed.
#include "harness.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>

namespace graphs = sycl::ext::oneapi::experimental;

static std::vector<sycl::queue> both_kinds_of_queue(const sycl::device &device) {
    return {sycl::queue{device}, sycl::queue{device, sycl::property::queue::in_order{}}};
}

// The graph of what `submit` gives the queue.
template <class Submit>
static auto recorded(sycl::queue &queue, Submit submit, const sycl::property_list &more = {}) {
    graphs::command_graph graph{queue, more};
    graph.begin_recording(queue);
    submit();
    graph.end_recording();
    return graph;
}

static sycl::event step(sycl::queue &queue, unsigned *data, unsigned addend,
                        const std::vector<sycl::event> &after = {}) {
    return queue.parallel_for(sycl::range{64}, after,
                              [=](sycl::id<1> i) { data[i] = data[i] * 3 + addend; });
}

CASE(graphs, the_device_has_them_with_updates) { CHECK(device.has(sycl::aspect::ext_oneapi_graph)); }

CASE(graphs, recorded_commands_run_at_each_replay_and_not_before) {
    for (auto queue : both_kinds_of_queue(device)) {
        Usm<int> left{queue, N}, right{queue, N, sycl::usm::alloc::device};
        std::vector<int> found(N);
        std::fill_n(left.data, N, 1);
        auto graph = recorded(queue, [&] {
            const auto hint = queue.prefetch(left.data, N * sizeof(int));
            const auto doubled = multiply(queue, left.data, N, 2, {hint});
            const auto filled = queue.fill(right.data, 7, N);
            const auto copied = queue.copy(left.data, right.data, 100, {doubled, filled});
            queue.copy(right.data, found.data(), N, multiply(queue, right.data, N, 5, {copied}));
        }).finalize();
        CHECK(left.read()[0] == 1);
        for (int turn = 0; turn < 3; turn++)
            queue.ext_oneapi_graph(graph);
        queue.wait_and_throw();
        CHECK_EACH(N, found[i], i < 100 ? 40 : 35);
    }
}

CASE(graphs, a_buffer_orders_kernels_a_host_task_and_a_copy) {
    sycl::queue queue{device};
    auto host = numbers(N);
    int seen = 0;
    {
        sycl::buffer<int> buffer{host.begin(), host.end()};
        const auto submit = [&] {
            multiply(queue, buffer, 2);
            queue.submit([&](sycl::handler &handler) {
                sycl::accessor data{buffer, handler, sycl::read_write_host_task};
                handler.host_task([=, &seen] { seen = data[1]++; });
            });
            multiply(queue, buffer, 3);
            queue.submit([&](sycl::handler &handler) {
                handler.copy(sycl::accessor{buffer, handler, sycl::read_only}, host.data());
            });
        };
        const graphs::property::graph::assume_buffer_outlives_graph outlives;
        auto graph = recorded(queue, submit, outlives).finalize();
        for (int turn = 0; turn < 2; turn++)
            queue.ext_oneapi_graph(graph).wait_and_throw();
    }
    CHECK(seen == 18);
    CHECK_EACH(N, host[i], i == 1 ? 57 : 36 * int(i));
}

CASE(graphs, one_runs_inside_another_and_alone) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    Usm<unsigned> memory{queue, 64};
    std::fill_n(memory.data, 64, 0u);
    auto inner = recorded(queue, [&] { step(queue, memory.data, 2); }).finalize();
    auto outer = recorded(queue, [&] {
        step(queue, memory.data, 1);
        queue.ext_oneapi_graph(inner);
        step(queue, memory.data, 4);
    }).finalize();
    queue.ext_oneapi_graph(outer);
    queue.ext_oneapi_graph(inner).wait_and_throw();
    CHECK_EACH(64, memory.data[i], 59u);
}

CASE(graphs, an_update_from_another_graph_brings_its_arguments_and_ranges) {
    for (auto queue : both_kinds_of_queue(device)) {
        Usm<int> first{queue, N}, second{queue, N};
        const auto over = [&](int *data, size_t count, int factor) {
            return recorded(queue, [&] {
                multiply(queue, data, count, factor, {multiply(queue, data, count, 2)});
            });
        };
        std::fill_n(first.data, N, 1);
        std::fill_n(second.data, N, 1);
        auto graph = over(first.data, N, 3).finalize(graphs::property::graph::updatable{});
        // The update comes while this may still run.
        queue.ext_oneapi_graph(graph);
        graph.update(over(second.data, 500, 5));
        for (int turn = 0; turn < 3; turn++)
            queue.ext_oneapi_graph(graph).wait_and_throw();
        CHECK_EACH(N, first.data[i], 6);
        CHECK_EACH(N, second.data[i], i < 500 ? 1000 : 1);
    }
}

CASE(graphs, a_node_changes_its_parameter_its_range_and_its_kernel) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    Usm<int> first{queue, N}, second{queue, N};
    std::fill_n(first.data, N, 1);
    std::fill_n(second.data, N, 1);
    graphs::command_graph graph{queue};
// 2025.3 deprecates this constructor, and has no other yet.
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wdeprecated-declarations"
    graphs::dynamic_parameter<int *> target{graph, first.data};
#pragma clang diagnostic pop
    auto adding = graph.add([&, data = first.data](sycl::handler &handler) {
        handler.set_arg(0, target);
        handler.parallel_for(sycl::nd_range<1>{64, 8}, [=](sycl::nd_item<1> item) {
            data[item.get_global_id(0)] += int(item.get_local_range(0));
        });
    });
    int *const cell = first.data + N - 1;
    graphs::dynamic_command_group choice{
        graph,
        {[&](sycl::handler &handler) { handler.single_task([=] { *cell += 100; }); },
         [&](sycl::handler &handler) { handler.single_task([=] { *cell = -*cell; }); }}};
    auto chosen = graph.add(choice);
    auto runnable = graph.finalize(graphs::property::graph::updatable{});
    queue.ext_oneapi_graph(runnable).wait_and_throw();

    target.update(second.data);
    adding.update_nd_range(sycl::nd_range<1>{32, 16});
    choice.set_active_index(1);
    runnable.update({adding, chosen});
    queue.ext_oneapi_graph(runnable).wait_and_throw();
    CHECK_EACH(N, first.data[i], i < 64 ? 9 : i == N - 1 ? -101 : 1);
    CHECK_EACH(N, second.data[i], i < 32 ? 17 : 1);
}

CASE(graphs, a_replay_has_a_profile) {
    sycl::queue queue{device, sycl::property::queue::enable_profiling{}};
    Usm<int> memory{queue, N};
    auto graph = recorded(queue, [&] {
        multiply(queue, memory.data, N, 2, {count_from(queue, memory.data, N, 0)});
    }).finalize(graphs::property::graph::enable_profiling{});
    auto event = queue.ext_oneapi_graph(graph);
    event.wait_and_throw();
    namespace query = sycl::info::event_profiling;
    CHECK(event.get_profiling_info<query::command_start>() <
          event.get_profiling_info<query::command_end>());
    CHECK_EACH(N, memory.data[i], 2 * int(i));
}

CASE(graphs, a_hundred_small_kernels_give_what_their_submission_gives) {
    const bool prints = std::getenv("GRAPH_TIMES") != nullptr;
    for (auto queue : both_kinds_of_queue(device)) {
        Usm<unsigned> memory{queue, 64};
        const auto submit = [&] {
            std::vector<sycl::event> after;
            for (unsigned addend = 0; addend < 100; addend++) {
                const auto event = step(queue, memory.data, addend, after);
                if (!queue.is_in_order())
                    after = {event};
            }
        };
        auto graph = recorded(queue, submit).finalize();
        unsigned expected = 0;
        for (unsigned addend = 0; addend < 100; addend++)
            expected = expected * 3 + addend;
        std::vector<double> times[2];
        for (int turn = 0; turn < (prints ? 402 : 4); turn++) {
            std::fill_n(memory.data, 64, 0u);
            const auto start = std::chrono::steady_clock::now();
            turn % 2 ? void(queue.ext_oneapi_graph(graph)) : submit();
            queue.wait_and_throw();
            const auto time = std::chrono::steady_clock::now() - start;
            times[turn % 2].push_back(std::chrono::duration<double, std::micro>(time).count());
            CHECK_EACH(64, memory.data[i], expected);
        }
        for (auto &each : times)
            std::sort(each.begin(), each.end());
        if (prints)
            std::cout << "\n  " << (queue.is_in_order() ? "in order" : "out of order")
                      << ": submitted in " << times[0][100] << " us, replayed in " << times[1][100]
                      << " us\n";
    }
}
