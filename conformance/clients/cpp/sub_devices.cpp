// Sub-devices. The device must have tiles, or at least two compute units.
#include "harness.hpp"

#include <algorithm>

using sycl::info::partition_property;
namespace query = sycl::info::device;

static bool offers(const sycl::device &device, partition_property way) {
    const auto ways = device.get_info<query::partition_properties>();
    return std::count(ways.begin(), ways.end(), way) > 0;
}

static std::vector<sycl::device> halves(const sycl::device &device) {
    if (offers(device, partition_property::partition_equally))
        return device.create_sub_devices<partition_property::partition_equally>(
            device.get_info<query::max_compute_units>() / 2);
    return device.create_sub_devices<partition_property::partition_by_affinity_domain>(
        sycl::info::partition_affinity_domain::next_partitionable);
}

CASE(sub_devices, each_knows_its_parent_and_its_share) {
    const auto parts = halves(device);
    CHECK(parts.size() >= 2 && parts[0] != parts[1]);
    for (const auto &part : parts) {
        CHECK(part.get_info<query::parent_device>() == device);
        CHECK(part.get_info<query::max_compute_units>() ==
              device.get_info<query::max_compute_units>() / 2);
        CHECK(offers(device, part.get_info<query::partition_type_property>()));
    }
    CHECK(device.get_info<query::partition_type_property>() == partition_property::no_partition);
}

CASE(sub_devices, they_share_work_and_copy_to_each_other) {
    const auto parts = halves(device);
    const sycl::context context{parts};
    sycl::queue first{context, parts[0]}, second{context, parts[1]};
    Usm<int> here{first, N, sycl::usm::alloc::device}, there{second, N, sycl::usm::alloc::device};
    const auto copied = second.copy(here.data, there.data, N, count_from(first, here.data, N, 1));
    multiply(second, there.data, N, 4, {copied});
    const auto found = there.read();
    CHECK_EACH(N, found[i], 4 * int(i + 1));
}

CASE(sub_devices, a_buffer_follows_the_work_from_one_to_another) {
    const auto parts = halves(device);
    const sycl::context context{parts};
    sycl::queue first{context, parts[0]}, second{context, parts[1]};
    auto host = numbers(N);
    {
        sycl::buffer buffer{host};
        multiply(first, buffer, 2);
        multiply(second, buffer, 3);
        multiply(first, buffer, 7);
    }
    CHECK_EACH(N, host[i], 42 * int(i));
}

class Squares;

CASE(sub_devices, a_bundle_is_built_for_one_then_compiled_and_linked_for_both) {
    const auto parts = halves(device);
    const sycl::context context{parts};
    const auto input = sycl::get_kernel_bundle<sycl::bundle_state::input>(
        context, {sycl::get_kernel_id<Squares>()});
    using Executable = sycl::kernel_bundle<sycl::bundle_state::executable>;
    const auto check = [&](const Executable &bundle, const sycl::device &part) {
        sycl::queue queue{context, part};
        Usm<int> memory{queue, N, sycl::usm::alloc::device};
        queue.submit([&, data = memory.data](sycl::handler &handler) {
            handler.use_kernel_bundle(bundle);
            handler.parallel_for<Squares>(N, [=](sycl::id<1> i) { data[i] = int(i * i); });
        });
        const auto found = memory.read();
        CHECK_EACH(N, found[i], int(i * i));
    };
    check(sycl::build(input, {parts[1]}), parts[1]);
    const auto linked = sycl::link(sycl::compile(input, {parts[0], parts[1]}));
    check(linked, parts[0]);
    check(linked, parts[1]);
}

// OpenCL has no such rule, and libsycl refuses the queue there.
CASE_ON(ZE, sub_devices, one_works_in_its_parents_context) {
    sycl::queue whole{sycl::context{device}, device};
    sycl::queue part{whole.get_context(), halves(device)[1]};
    Usm<int> memory{part, N, sycl::usm::alloc::device};
    multiply(whole, memory.data, N, 2, {count_from(part, memory.data, N, 3)}).wait();
    const auto found = memory.read();
    CHECK_EACH(N, found[i], 2 * int(i + 3));
}
