// Variables that live on the device.
#include "harness.hpp"

namespace oneapi = sycl::ext::oneapi::experimental;

// libsycl keeps this one in USM, and writes its address into the program.
static oneapi::device_global<int[4]> in_usm;
static oneapi::device_global<int[4], decltype(oneapi::properties{oneapi::device_image_scope})>
    in_image;
// Its linkage is LinkOnceODR, of which PoCL gives each kernel a copy.
inline oneapi::device_global<int> in_header;

CASE_ON(CL, device_globals, the_host_and_a_kernel_share_both_kinds) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    const int first[4] = {1, 2, 3, 4}, second[2] = {30, 40};
    queue.copy(first, in_usm, 4);
    queue.copy(first, in_image, 4);
    queue.copy(second, in_image, 2, 2);
    queue.copy(second, in_header, 1);
    queue.single_task([] {
        in_header += 1;
        for (int i = 0; i < 4; i++)
            in_image[i] += 100 * in_usm[i]++;
    });
    int of_usm[4], of_image[4], of_header;
    queue.copy(in_header, &of_header, 1);
    queue.copy(in_usm, of_usm, 4);
    queue.copy(in_image, of_image, 4);
    queue.wait_and_throw();
    const int expected[4] = {101, 202, 330, 440};
    CHECK_EACH(4, of_usm[i], first[i] + 1);
    CHECK_EACH(4, of_image[i], expected[i]);
    CHECK(of_header == 31);
}
