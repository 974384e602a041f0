// Pointers that lead to no memory of the device.
#pragma once

#include "harness.hpp"

// The near miss has its base in the freed memory, and a bias that leads out of it.
MISTAKE(a_freed_argument) {
    Array<int> array(queue, 1);
    int *base = sycl::malloc_device<int>(N, queue);
    const auto bias = wrong ? 2 : (std::intptr_t(array.data) - std::intptr_t(base)) / 4;
    sycl::free(base, queue);
    queue.single_task<class FreedArgument>([=] { base[bias] = 9; });
    CHECK(array[0] == (wrong ? 1 : 9));
}

MISTAKE(a_freed_pointer_in_a_structure) {
    struct View {
        int size;
        int *data;
    };
    Array<int> array(queue, 1);
    int *out = array.data;
    const View view{N, sycl::malloc_device<int>(N, queue)};
    queue.fill(view.data, 5, N).wait();
    if (wrong)
        sycl::free(view.data, queue);
    queue.single_task<class InStructure>([=] { *out = view.data[view.size - 1]; });
    CHECK(array[0] == (wrong ? 0 : 5));
    if (!wrong)
        sycl::free(view.data, queue);
}

MISTAKE(a_freed_pointer_in_a_table) {
    int *rows[] = {sycl::malloc_device<int>(8, queue), sycl::malloc_device<int>(8, queue)};
    int **table = sycl::malloc_device<int *>(2, queue);
    queue.memcpy(table, rows, sizeof rows).wait();
    if (wrong)
        sycl::free(rows[1], queue);
    queue.parallel_for<class InTable>(2, [=](sycl::id<1> i) { table[i][2] = 1; }).wait();
    for (int row = 0; row < 2 - wrong; row++)
        sycl::free(rows[row], queue);
    sycl::free(table, queue);
}

MISTAKE(an_overrun_through_a_table) {
    Array<int> row(queue, 8);
    int **table = sycl::malloc_device<int *>(1, queue);
    queue.memcpy(table, &row.data, sizeof row.data);
    queue.single_task<class ThroughTable>([=] { table[0][7 + wrong] = 0; });
    CHECK(row[7] == (wrong ? 8 : 0));
    sycl::free(table, queue);
}

MISTAKE(a_freed_row_of_a_graph) {
    namespace graphs = sycl::ext::oneapi::experimental;
    Array<int> array(queue, 1);
    int *out = array.data, *row = sycl::malloc_device<int>(8, queue);
    int **table = sycl::malloc_device<int *>(1, queue);
    queue.memcpy(table, &row, sizeof row);
    queue.fill(row, 5, 8).wait();
    graphs::command_graph graph(queue.get_context(), queue.get_device());
    graph.begin_recording(queue);
    queue.single_task<class RowOfGraph>([=] { *out = table[0][3]; });
    graph.end_recording();
    auto runnable = graph.finalize();
    queue.ext_oneapi_graph(runnable).wait();
    if (wrong)
        sycl::free(row, queue);
    queue.ext_oneapi_graph(runnable);
    CHECK(array[0] == (wrong ? 0 : 5));
    if (!wrong)
        sycl::free(row, queue);
    sycl::free(table, queue);
}

MISTAKE(a_null_pointer) {
    Array<int> array(queue, 1);
    int *out = array.data, *optional = nullptr;
    queue.single_task<class Optional>([=] { *out = wrong ? optional[3] : 9; });
    CHECK(array[0] == (wrong ? 0 : 9));
}

// It is no mistake on a device that reaches all memory.
MISTAKE(a_vectors_data) {
    std::vector<int> vector(N);
    int *pinned = sycl::malloc_host<int>(N, queue), *data = wrong ? vector.data() : pinned;
    queue.parallel_for<class OnHost>(N, [=](sycl::id<1> i) { data[i] = 7; }).wait();
    const bool is_reached = !wrong || queue.get_device().has(sycl::aspect::usm_system_allocations);
    CHECK(data[N - 1] == (is_reached ? 7 : 0));
    sycl::free(pinned, queue);
}
