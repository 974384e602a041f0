// Two SYCL processes take turns at a number, in an order that only two shared events keep. It has
// no kernel, so any C++ compiler builds it. It prints what it has seen, as JSON.
#include <sycl/ext/oneapi/experimental/enqueue_functions.hpp>
#include <sycl/ext/oneapi/experimental/ipc_event.hpp>
#include <sycl/properties/queue_properties.hpp>

#include <iostream>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace syclex = sycl::ext::oneapi::experimental;

int main() {
    void *const page = mmap(nullptr, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    volatile int *const number = static_cast<int *>(page);
    int ends[2];
    socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends);
    const bool is_parent = fork() != 0;
    const int peer = ends[is_parent];
    close(ends[!is_parent]);
    const auto receive = [&] {
        syclex::ipc::handle_data_t bytes(256);
        bytes.resize(read(peer, bytes.data(), bytes.size()));
        return bytes;
    };

    sycl::queue queue{sycl::property::queue::in_order{}};
    const sycl::context context = queue.get_context();
    sycl::event own = syclex::make_event(context, syclex::properties{syclex::enable_ipc{}});
    auto handle = syclex::ipc::event::get(own);
    write(peer, handle.data().data(), handle.data().size());
    sycl::event other = syclex::ipc::event::open(receive(), context);

    // A message says only that a signal has been queued. The parent's turns are the slow ones.
    for (int round = 0; round < 3; round++) {
        if (round > 0 || !is_parent) receive();
        syclex::enqueue_wait_event(queue, other);
        syclex::host_task(queue, [=] {
            usleep(is_parent ? 50000 : 0);
            *number = 10 * *number + (is_parent ? 1 : 2);
        });
        syclex::enqueue_signal_event(queue, own);
        write(peer, "", 1);
    }
    if (is_parent) {
        receive();
        other.wait();
        const int seen = *number;
        sycl::event timed = syclex::make_event(context, syclex::properties{syclex::enable_profiling{}});
        syclex::enqueue_signal_event(queue, timed);
        timed.wait();
        const auto end = timed.get_profiling_info<sycl::info::event_profiling::command_end>();
        int status;
        wait(&status);
        std::cout << "{\"number\": " << seen << ", \"timed\": " << (end > 0) << ", \"child\": " << status << "}";
    }
    queue.wait();
    syclex::ipc::event::put(handle, context);
}
