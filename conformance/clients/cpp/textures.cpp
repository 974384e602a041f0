// What Blender's renderer does with its textures on the host.
#include "harness.hpp"

#include <sycl/ext/oneapi/bindless_images.hpp>

#include <numeric>

namespace bindless = sycl::ext::oneapi::experimental;

CASE(textures, prepared_host_memory_is_copied) {
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    std::vector<int> host(N), back(N);
    std::iota(host.begin(), host.end(), 0);
    Usm<int> memory{queue, N, sycl::usm::alloc::device};
    bindless::prepare_for_device_copy(host.data(), N * sizeof(int), queue);
    queue.copy(host.data(), memory.data, N);
    queue.copy(memory.data, back.data(), N).wait();
    bindless::release_from_device_copy(host.data(), queue);
    CHECK_EACH(N, back[i], int(i));
}

CASE_ON(ZE, textures, are_uploaded_and_get_handles) {
    CHECK(device.has(sycl::aspect::ext_oneapi_bindless_images));
    sycl::queue queue{device, sycl::property::queue::in_order{}};
    constexpr size_t WIDTH = 6, HEIGHT = 5, COUNT = 4 * WIDTH * HEIGHT;
    constexpr auto FLOAT = sycl::image_channel_type::fp32;
    std::vector<float> pixels(COUNT), back(COUNT), part(4 * 2);
    std::iota(pixels.begin(), pixels.end(), 0.f);

    const bindless::image_descriptor plane{{WIDTH, HEIGHT, 0}, 4, FLOAT}, line{{WIDTH}, 4, FLOAT};
    const auto memory = bindless::alloc_image_mem(plane, queue);
    queue.ext_oneapi_copy(pixels.data(), memory, plane);
    queue.ext_oneapi_copy(memory, back.data(), plane);
    queue.ext_oneapi_copy(memory, {3, 2, 0}, plane, part.data(), {0, 0, 0}, {2, 1, 0}, {2, 1, 1});
    queue.wait_and_throw();
    CHECK_EACH(COUNT, back[i], pixels[i]);
    CHECK_EACH(part.size(), part[i], pixels[4 * (2 * WIDTH + 3) + i]);
    // A plane's depth is 0 on rur, and 1 on Intel's adapter, which runs this case too.
    const auto range = bindless::get_image_range(memory, queue);
    CHECK(range[0] == WIDTH && range[1] == HEIGHT && range[2] <= 1);

    const bindless::bindless_image_sampler sampler{sycl::addressing_mode::repeat,
                                                   sycl::coordinate_normalization_mode::normalized,
                                                   sycl::filtering_mode::linear};
    Usm<float> linear{queue, 4 * WIDTH, sycl::usm::alloc::device};
    bindless::sampled_image_handle handles[] = {
        bindless::create_image(memory, sampler, plane, queue),
        bindless::create_image(reinterpret_cast<void *>(memory.raw_handle), 0, sampler, plane, queue),
        bindless::create_image(linear.data, 0, sampler, line, queue),
    };
    CHECK(handles[0].raw_handle != handles[1].raw_handle);
    for (auto &handle : handles)
        bindless::destroy_image_handle(handle, queue);
    bindless::free_image_mem(memory, bindless::image_type::standard, queue);
}
