// Specialization constants, which the driver's compiler gets through the runtime.
#include "harness.hpp"

#include <functional>

struct Line {
    int slope;
    long offset;
    char sign;
};

constexpr sycl::specialization_id<int> POWER{1};
constexpr sycl::specialization_id<Line> LINE{Line{1, 0, 1}};
constexpr size_t POINTS = 16;

class Specialized;

// sign * (slope * i^power + offset) for each point i.
static std::vector<long> evaluate(sycl::queue &queue,
                                  const std::function<void(sycl::handler &)> &specialize) {
    Usm<long> values{queue, POINTS};
    queue.submit([&](sycl::handler &handler) {
        specialize(handler);
        handler.parallel_for<Specialized>(
            POINTS, [data = values.data](sycl::item<1> i, sycl::kernel_handler constants) {
                long power = 1;
                for (int n = 0; n < constants.get_specialization_constant<POWER>(); n++)
                    power *= long(i[0]);
                const Line line = constants.get_specialization_constant<LINE>();
                data[i] = line.sign * (line.slope * power + line.offset);
            });
    });
    return values.read();
}

CASE(specialization, each_launch_has_its_own_values_or_the_defaults) {
    sycl::queue queue{device};
    const auto cubes = evaluate(
        queue, [](sycl::handler &handler) { handler.set_specialization_constant<POWER>(3); });
    const auto defaults = evaluate(queue, [](sycl::handler &) {});
    const auto line = evaluate(queue, [](sycl::handler &handler) {
        handler.set_specialization_constant<LINE>({5, 1L << 40, -1});
    });
    CHECK_EACH(POINTS, cubes[i], long(i * i * i));
    CHECK_EACH(POINTS, defaults[i], long(i));
    CHECK_EACH(POINTS, line[i], -(5 * long(i) + (1L << 40)));
}

CASE(specialization, a_bundle_keeps_its_values_when_built_or_compiled_and_linked) {
    sycl::queue queue{sycl::context{device}, device};
    auto input = sycl::get_kernel_bundle<sycl::bundle_state::input>(
        queue.get_context(), {sycl::get_kernel_id<Specialized>()});
    CHECK(input.native_specialization_constant());
    input.set_specialization_constant<POWER>(2);
    const auto built = sycl::build(input);
    const auto squares = evaluate(queue, [&](auto &handler) { handler.use_kernel_bundle(built); });
    CHECK_EACH(POINTS, squares[i], long(i * i));

    input.set_specialization_constant<POWER>(4);
    const auto linked = sycl::link(sycl::compile(input));
    const auto fourth = evaluate(queue, [&](auto &handler) { handler.use_kernel_bundle(linked); });
    CHECK_EACH(POINTS, fourth[i], long(i * i * i * i));
}
