// Allocations inside a graph. It has no kernel, so any C++ compiler builds it. It prints what it has
// seen, as JSON.
#include <sycl/ext/oneapi/experimental/async_alloc/async_alloc.hpp>
#include <sycl/ext/oneapi/experimental/graph.hpp>
#include <sycl/properties/queue_properties.hpp>
#include <sycl/usm.hpp>

#include <iostream>

namespace syclex = sycl::ext::oneapi::experimental;

int main() {
    sycl::queue queue{sycl::property::queue::in_order{}};
    const sycl::device device = queue.get_device();
    const auto is_offered = [&] { return device.has(sycl::aspect::ext_oneapi_virtual_mem); };
    char *const seen = sycl::malloc_host<char>(2, queue);
    void *first = nullptr;
    int sum = 0, offers = is_offered();
    {
        syclex::command_graph graph{queue};
        graph.begin_recording(queue);
        char *blocks[2];
        for (int at : {0, 1}) {
            void *const memory = syclex::async_malloc(queue, sycl::usm::alloc::device, 1001);
            blocks[at] = static_cast<char *>(memory);
            queue.memset(blocks[at], 1 + at, 1001);
        }
        for (int at : {0, 1}) {
            queue.memcpy(seen + at, blocks[at] + 1000, 1);
            syclex::async_free(queue, blocks[at]);
        }
        graph.end_recording();
        offers += is_offered();
        first = blocks[0];
        // The second executable maps the same addresses again.
        for (int round = 0; round < 2; round++) {
            seen[0] = seen[1] = 0;
            auto executable = graph.finalize();
            queue.ext_oneapi_graph(executable).wait();
            sum += 10 * seen[0] + seen[1];
        }
    }
    const auto kind = sycl::get_pointer_type(first, queue.get_context());
    std::cout << "{\"sum\": " << sum << ", \"offers\": " << offers
              << ", \"is_freed\": " << (kind == sycl::usm::alloc::unknown) << "}\n";
    sycl::free(seen, queue);
}
