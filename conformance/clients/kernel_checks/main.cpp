// Kernels with a mistake each, and their near misses, for `rur run --validate`.
//
// Usage: kernel-mistakes [PART_OF_A_NAME...]
// Each case runs right and then wrong, and says so on standard error, where the findings go too.
#include "harness.hpp"

#include "bounds.hpp"
#include "endless.hpp"
#include "pointers.hpp"
#include "races.hpp"

// After the others, for the sake of its last case.
#include "correct.hpp"

#include <algorithm>
#include <iostream>

int main(int count, char **arguments) {
    const std::vector<std::string> filters(arguments + 1, arguments + count);
    const bool reaches_host = sycl::device().has(sycl::aspect::usm_system_allocations);
    std::cerr << "reaches host memory: " << reaches_host << std::endl;
    bool passed = true;
    for (const Case &each : cases) {
        const auto is_named = [&](const auto &it) { return each.name.find(it) != each.name.npos; };
        if (!filters.empty() && std::none_of(filters.begin(), filters.end(), is_named))
            continue;
        // A fatal mistake runs alone, so that it is the process's first launch.
        const bool is_fatal = each.mistake == Mistake::fatal && !filters.empty();
        for (int wrong = is_fatal; wrong <= (is_fatal || each.mistake == Mistake::harmless); wrong++) {
            std::cerr << "case " << each.name << (wrong ? " wrong" : " right") << std::endl;
            try {
                sycl::queue queue(sycl::property::queue::in_order{});
                each.run(queue, wrong);
                queue.wait_and_throw();
                std::cerr << "ok" << std::endl;
            } catch (const std::exception &error) {
                std::cerr << "FAILED: " << error.what() << std::endl;
                passed = false;
            }
        }
    }
    std::cerr << "case end right" << std::endl;
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
