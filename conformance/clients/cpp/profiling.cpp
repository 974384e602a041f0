// Profiling. Only the order of the times is checked, since the machine may be busy.
#include "harness.hpp"

struct Times {
    uint64_t submit, start, end;
};

static Times times_of(const sycl::event &event) {
    namespace query = sycl::info::event_profiling;
    const Times times{event.get_profiling_info<query::command_submit>(),
                      event.get_profiling_info<query::command_start>(),
                      event.get_profiling_info<query::command_end>()};
    if (times.submit == 0 || times.submit > times.start || times.start > times.end)
        fail("out of order: submit ", times.submit, ", start ", times.start, ", end ", times.end);
    return times;
}

CASE(profiling, dependent_commands_follow_each_other_in_time) {
    sycl::queue queue{device, sycl::property::queue::enable_profiling{}};
    Usm<int> memory{queue, N, sycl::usm::alloc::device};
    std::vector<int> found(N);
    const auto fill = queue.fill(memory.data, 6, N);
    const auto kernel = multiply(queue, memory.data, N, 7, {fill});
    const auto copy = queue.copy(memory.data, found.data(), N, kernel);
    // Asking for a time waits for the command.
    const Times last = times_of(copy), middle = times_of(kernel), first = times_of(fill);
    CHECK_EACH(N, found[i], 42);
    CHECK(first.end <= middle.start && middle.start < middle.end && middle.end <= last.start);
}

CASE(profiling, tags_enclose_the_commands_between_them) {
    using sycl::ext::oneapi::experimental::submit_profiling_tag;
    sycl::queue queue{
        device, {sycl::property::queue::enable_profiling{}, sycl::property::queue::in_order{}}};
    Usm<int> memory{queue, N};
    const auto before = submit_profiling_tag(queue);
    const auto kernel = count_from(queue, memory.data, N, 0);
    const auto after = submit_profiling_tag(queue);
    queue.wait_and_throw();
    CHECK_EACH(N, memory.data[i], int(i));
    const auto end = [](const sycl::event &tag) {
        return tag.get_profiling_info<sycl::info::event_profiling::command_end>();
    };
    CHECK(end(before) <= times_of(kernel).start && times_of(kernel).end <= end(after));
}

CASE(profiling, a_queue_without_it_has_no_times) {
    sycl::queue queue{device};
    Usm<int> memory{queue, N};
    const auto kernel = count_from(queue, memory.data, N, 0);
    CHECK(throws(sycl::errc::invalid, [&] { times_of(kernel); }));
}
