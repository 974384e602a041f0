// Native recording, host tasks and a wait for the device, which came after oneAPI 2025.3. It has no
// kernel, so any C++ compiler builds it. It prints what it has seen, as JSON.
#include <sycl/ext/oneapi/experimental/enqueue_functions.hpp>
#include <sycl/ext/oneapi/experimental/graph.hpp>
#include <sycl/interop_handle.hpp>
#include <sycl/properties/queue_properties.hpp>
#include <sycl/usm.hpp>

#include <iostream>

namespace syclex = sycl::ext::oneapi::experimental;

int main() {
    const sycl::device device;
    const sycl::context context{device};
    sycl::queue first{context, device, sycl::property::queue::in_order{}};
    sycl::queue fork{context, device, sycl::property::queue::in_order{}};
    int *const cells = sycl::malloc_host<int>(3, context);
    const auto say = [](const char *name, auto value) {
        std::cout << '"' << name << "\": " << value << ", ";
    };
    std::cout << '{';

    first.memset(cells, 0, 3 * sizeof(int));
    syclex::host_task(first, [=] { cells[0] += 5; });
    sycl::device(device).ext_oneapi_wait();
    say("task", cells[0]);

    const auto on_errors = [&](sycl::exception_list errors) {
        try {
            std::rethrow_exception(*errors.begin());
        } catch (int) {
            say("exception_is_own", true);
        } catch (const sycl::exception &) {
            say("exception_is_own", false);
        }
    };
    sycl::queue throwing{context, device, on_errors};
    throwing.submit([](sycl::handler &it) { it.host_task([](sycl::interop_handle) { throw 1; }); });
    throwing.wait_and_throw();

    std::string refusal;
    {
        syclex::command_graph graph{context, device,
                                    {syclex::property::graph::enable_native_recording{}}};
        graph.begin_recording(first);
        syclex::host_task(first, [=] { cells[0] += 1; });
        const auto copied = first.memcpy(cells + 1, cells, sizeof(int));
        const auto forked = fork.memcpy(cells + 2, cells + 1, sizeof(int), copied);
        say("fork_records", fork.ext_oneapi_get_state() == syclex::queue_state::recording);
        first.ext_oneapi_submit_barrier({forked});
        syclex::host_task(first, [=] { cells[0] = 10 * cells[2]; });
        try {
            sycl::event(forked).wait();
        } catch (const sycl::exception &error) {
            refusal = error.what();
        }
        graph.end_recording(first);
        say("recorded", cells[0]);

        auto executable = graph.finalize();
        first.ext_oneapi_graph(executable);
        first.ext_oneapi_graph(executable).wait();
        say("replayed", cells[0]);
    }
    fork.memset(cells, 0, sizeof(int)).wait();
    say("afterwards", cells[0]);
    sycl::free(cells, context);
    const auto code = refusal.find("UR_RESULT_ERROR_");
    std::cout << "\"wait\": \"" << refusal.substr(code, refusal.find(')', code) - code) << "\"}\n";
}
