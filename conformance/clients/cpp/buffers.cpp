// Buffers and accessors.
#include "harness.hpp"

CASE(buffers, accessors_order_kernels_and_the_destructor_writes_back) {
    sycl::queue queue{device};
    auto left = numbers(N), right = numbers(N);
    std::vector<int> sums(N);
    {
        sycl::buffer a{left}, b{right}, c{sums};
        multiply(queue, a, 2);
        multiply(queue, b, 5);
        queue.submit([&](sycl::handler &handler) {
            sycl::accessor x{a, handler, sycl::read_only}, y{b, handler, sycl::read_only};
            sycl::accessor sum{c, handler, sycl::write_only, sycl::no_init};
            handler.parallel_for(N, [=](sycl::id<1> i) { sum[i] = x[i] + y[i]; });
        });
        multiply(queue, a, -1);
    }
    CHECK_EACH(N, sums[i], 7 * int(i));
    CHECK_EACH(N, left[i], -2 * int(i));
}

CASE(buffers, the_host_and_the_device_take_turns) {
    sycl::queue queue{device};
    auto host = numbers(N);
    const sycl::property_list in_place{sycl::property::buffer::use_host_ptr{}};
    for (const auto &properties : {sycl::property_list{}, in_place}) {
        sycl::buffer buffer{host.data(), sycl::range{N}, properties};
        for (int round = 0; round < 2; round++) {
            multiply(queue, buffer, 2);
            for (int &value : sycl::host_accessor{buffer})
                value += 1;
        }
    }
    CHECK_EACH(N, host[i], 16 * int(i) + 15);
}

CASE(buffers, a_sub_buffer_changes_only_its_part) {
    sycl::queue queue{device};
    const size_t start = device.get_info<sycl::info::device::mem_base_addr_align>();
    auto host = numbers(start + 2 * N);
    {
        sycl::buffer whole{host};
        sycl::buffer<int> part{whole, start, N};
        multiply(queue, whole, 2);
        multiply(queue, part, -1);
        multiply(queue, whole, 3);
    }
    CHECK_EACH(host.size(), host[i], int(i) * (i >= start && i < start + N ? -6 : 6));
}

CASE(buffers, fills_and_copies_keep_to_an_accessors_range) {
    sycl::queue queue{device};
    constexpr size_t SIDE = 12;
    const sycl::range<2> window{3, 5};
    auto host = numbers(SIDE * SIDE);
    sycl::buffer source{host.data(), sycl::range{SIDE, SIDE}};
    sycl::buffer<int, 2> target{{SIDE, SIDE}};
    queue.submit([&](sycl::handler &handler) {
        handler.fill(sycl::accessor{target, handler, sycl::write_only}, -1);
    });
    queue.submit([&](sycl::handler &handler) {
        handler.copy(sycl::accessor{source, handler, window, sycl::id{1, 2}, sycl::read_only},
                     sycl::accessor{target, handler, window, sycl::id{6, 4}, sycl::write_only});
    });
    std::vector<int> part(window.size());
    queue.submit([&](sycl::handler &handler) {
        handler.copy(sycl::accessor{target, handler, window, sycl::id{6, 4}, sycl::read_only},
                     part.data());
    });
    queue.wait_and_throw();
    CHECK_EACH(part.size(), part[i], int((i / 5 + 1) * SIDE + i % 5 + 2));
    const auto expected = [](size_t row, size_t column) {
        const bool is_inside = row >= 6 && row < 9 && column >= 4 && column < 9;
        return is_inside ? int((row - 5) * SIDE + column - 2) : -1;
    };
    const sycl::host_accessor found{target, sycl::read_only};
    CHECK_EACH(SIDE * SIDE, found[i / SIDE][i % SIDE], expected(i / SIDE, i % SIDE));
}

CASE(buffers, a_work_group_shares_a_local_accessor) {
    sycl::queue queue{device};
    constexpr size_t ROWS = 8, COLUMNS = 12, TILE = 4;
    auto host = numbers(ROWS * COLUMNS);
    sycl::buffer matrix{host.data(), sycl::range{ROWS, COLUMNS}};
    sycl::buffer<int, 2> transposed{{COLUMNS, ROWS}};
    queue.submit([&](sycl::handler &handler) {
        sycl::accessor from{matrix, handler, sycl::read_only};
        sycl::accessor to{transposed, handler, sycl::write_only};
        sycl::local_accessor<int, 2> tile{{TILE, TILE}, handler};
        const sycl::nd_range<2> range{{ROWS, COLUMNS}, {TILE, TILE}};
        handler.parallel_for(range, [=](sycl::nd_item<2> item) {
            const size_t y = item.get_local_id(0), x = item.get_local_id(1);
            tile[y][x] = from[item.get_global_id()];
            sycl::group_barrier(item.get_group());
            to[item.get_group(1) * TILE + y][item.get_group(0) * TILE + x] = tile[x][y];
        });
    });
    const sycl::host_accessor found{transposed, sycl::read_only};
    CHECK_EACH(host.size(), found[i % COLUMNS][i / COLUMNS], int(i));
}

CASE(buffers, a_buffer_moves_between_contexts) {
    sycl::queue first{sycl::context{device}, device}, second{sycl::context{device}, device};
    auto host = numbers(N);
    {
        sycl::buffer buffer{host};
        multiply(first, buffer, 2);
        multiply(second, buffer, 3);
        multiply(first, buffer, 5);
    }
    CHECK_EACH(N, host[i], 30 * int(i));
}

CASE(buffers, a_refused_launch_throws_and_leaves_the_queue_usable) {
    sycl::queue queue{device};
    const size_t too_many = 2 * device.get_info<sycl::info::device::max_work_group_size>();
    Usm<int> memory{queue, too_many};
    const auto launch = [&](size_t global, size_t local) {
        queue.parallel_for(sycl::nd_range<1>{global, local}, [data = memory.data](auto item) {
            data[item.get_global_id(0)] = int(item.get_group(0));
        });
        queue.wait_and_throw();
    };
    CHECK(throws(sycl::errc::nd_range, [&] { launch(too_many, too_many); }));
    launch(64, 16);
    CHECK_EACH(64, memory.data[i], int(i / 16));
}

// Three numbers are no multiple of an OpenCL device's alignment. 256 are, but a vector's own
// address need not be.
CASE(buffers, a_sub_buffer_at_any_offset_is_filled_and_copied) {
    sycl::queue queue{device};
    for (size_t start : {3, 256}) {
        std::vector<int> data = numbers(N), back(8), sevens(4, 7), ranged(4);
        {
            sycl::buffer<int> whole{data};
            sycl::buffer<int> part{whole, start, 8}, next{whole, start + 256, 8};
            queue.submit([&](sycl::handler &it) { it.fill(sycl::accessor{part, it}, -1); });
            queue.submit([&](sycl::handler &it) {
                it.copy(sevens.data(), sycl::accessor{part, it, sycl::range{4}});
            });
            queue.submit([&](sycl::handler &it) {
                it.copy(sycl::accessor{part, it, sycl::read_only}, sycl::accessor{next, it});
            });
            queue.submit([&](sycl::handler &it) {
                it.copy(sycl::accessor{next, it, sycl::read_only}, back.data());
            });
            // libsycl's sub-buffer for these has four numbers, and the work starts at its fourth.
            sycl::buffer<int> last{whole, start + 512, 8};
            queue.submit([&](sycl::handler &it) {
                it.fill(sycl::accessor{last, it, sycl::range{4}, sycl::id{3}}, -2);
            });
            queue.submit([&](sycl::handler &it) {
                it.copy(sycl::accessor{last, it, sycl::range{4}, sycl::id{4}}, ranged.data());
            });
            queue.wait_and_throw();
        }
        CHECK_EACH(8, back[i], i < 4 ? 7 : -1);
        std::vector<int> expected = numbers(N);
        std::copy(back.begin(), back.end(), &expected[start]);
        std::copy(back.begin(), back.end(), &expected[start + 256]);
        std::fill_n(&expected[start + 515], 4, -2);
        CHECK_EACH(4, ranged[i], expected[start + 516 + i]);
        CHECK_EACH(N, data[i], expected[i]);
    }
}

// libsycl makes such a buffer read-only, and asks for a part that can be written.
CASE(buffers, constant_data_has_sub_buffers) {
    sycl::queue queue{device};
    const std::vector<int> data = numbers(N);
    std::vector<int> back(8);
    sycl::buffer<int> whole{data.data(), N};
    sycl::buffer<int> part{whole, 256, 8};
    queue.submit([&](sycl::handler &it) {
        it.copy(sycl::accessor{part, it, sycl::read_only}, back.data());
    });
    queue.wait_and_throw();
    CHECK_EACH(8, back[i], 256 + int(i));
}
