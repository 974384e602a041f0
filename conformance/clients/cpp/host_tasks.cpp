// Host tasks, which libsycl runs on threads of its own, between the device's commands.
#include "harness.hpp"

#include <future>

CASE(host_tasks, one_runs_between_two_kernels) {
    const sycl::property_list in_order{sycl::property::queue::in_order{}};
    for (const auto &properties : {sycl::property_list{}, in_order}) {
        sycl::queue queue{device, properties};
        Usm<int> memory{queue, N};
        auto last = count_from(queue, memory.data, N, 0);
        for (int round = 0; round < 4; round++) {
            const auto task = queue.submit([&](sycl::handler &handler) {
                handler.depends_on(last);
                handler.host_task([data = memory.data] {
                    for (size_t i = 0; i < N; i++)
                        data[i] += 1;
                });
            });
            last = multiply(queue, memory.data, N, 2, {task});
        }
        last.wait();
        CHECK_EACH(N, memory.data[i], 16 * int(i) + 30);
    }
}

CASE(host_tasks, one_sees_and_changes_a_buffer) {
    sycl::queue queue{device};
    auto host = numbers(N);
    {
        sycl::buffer buffer{host};
        multiply(queue, buffer, 3);
        queue.submit([&](sycl::handler &handler) {
            sycl::accessor data{buffer, handler, sycl::read_write_host_task};
            handler.host_task([=] {
                for (int &value : data)
                    value += 1;
            });
        });
        multiply(queue, buffer, 2);
    }
    CHECK_EACH(N, host[i], 6 * int(i) + 2);
}

CASE(host_tasks, a_kernel_waits_for_one_that_blocks) {
    sycl::queue queue{device};
    Usm<int> memory{queue, N};
    count_from(queue, memory.data, N, 0).wait();
    std::promise<void> gate;
    const auto task = queue.submit([&](sycl::handler &handler) {
        handler.host_task([open = gate.get_future().share()] { open.wait(); });
    });
    auto kernel = multiply(queue, memory.data, N, 2, {task});
    const auto status = [&] {
        return kernel.get_info<sycl::info::event::command_execution_status>();
    };
    const bool ran_early =
        status() == sycl::info::event_command_status::complete || memory.data[1] != 1;
    gate.set_value();
    kernel.wait();
    CHECK(!ran_early && status() == sycl::info::event_command_status::complete);
    CHECK_EACH(N, memory.data[i], 2 * int(i));
}

CASE(host_tasks, one_frees_the_memory_of_the_commands_before_it) {
    sycl::queue queue{device};
    const auto context = queue.get_context();
    std::vector<int> found(N);
    int *data = sycl::malloc_device<int>(N, queue);
    const auto copied = queue.copy(data, found.data(), N, count_from(queue, data, N, 9));
    queue.submit([&](sycl::handler &handler) {
        handler.depends_on(copied);
        handler.host_task([=] { sycl::free(data, context); });
    });
    queue.wait_and_throw();
    CHECK_EACH(N, found[i], int(i + 9));
}
