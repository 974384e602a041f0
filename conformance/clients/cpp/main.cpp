// Runs the cases on SYCL's default device, and prints a line for each.
//
// Usage: sycl-cases [PART_OF_A_NAME...]
// If MAPS_COPY names a file, the process leaves a copy of its memory map there.
#include "harness.hpp"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iostream>

int main(int count, char **arguments) {
    const sycl::device device;
    std::vector<std::string> filters(arguments + 1, arguments + count);
    if (filters.empty())
        filters.emplace_back();
    std::cout << "backend " << device.get_backend() << std::endl;
    bool passed = true;
    for (const Case &each : cases) {
        const auto name = std::string(each.group) + "::" + each.name;
        const bool lacks_parts = std::string(each.group) == "sub_devices" &&
                                 device.get_info<sycl::info::device::partition_max_sub_devices>() < 2;
        const bool applies = !lacks_parts && (!each.backend || each.backend == device.get_backend());
        const bool is_chosen = std::any_of(filters.begin(), filters.end(), [&](const auto &filter) {
            return each.is_alone ? name == filter : name.find(filter) != name.npos;
        });
        if (!applies || !is_chosen)
            continue;
        // The name goes first, so that a crash or a hang shows it.
        std::cout << "case " << name << " ... " << std::flush;
        try {
            each.run(device);
            std::cout << "ok" << std::endl;
        } catch (const std::exception &error) {
            std::cout << "FAILED: " << error.what() << std::endl;
            passed = false;
        }
    }
    if (const char *copy = std::getenv("MAPS_COPY"))
        std::ofstream(copy) << std::ifstream("/proc/self/maps").rdbuf();
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
