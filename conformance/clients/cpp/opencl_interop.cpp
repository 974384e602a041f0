// SYCL objects in OpenCL calls, and OpenCL objects in SYCL.
#include "harness.hpp"

#include <CL/cl.h>
#include <sycl/backend/opencl.hpp>

CASE_ON(CL, interop, an_opencl_kernel_from_source_runs_in_a_sycl_queue) {
    sycl::queue queue{device};
    const cl_context context = sycl::get_native<CL>(queue.get_context());
    const cl_device_id id = sycl::get_native<CL>(device);
    const char *source =
        "kernel void add(global int *data, int n) { data[get_global_id(0)] += n; }";
    const cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    CHECK(clBuildProgram(program, 1, &id, "", nullptr, nullptr) == CL_SUCCESS);
    const cl_kernel native = clCreateKernel(program, "add", nullptr);
    const sycl::kernel kernel = sycl::make_kernel<CL>(native, queue.get_context());
    // SYCL holds references of its own.
    CHECK(clReleaseKernel(native) == CL_SUCCESS && clReleaseProgram(program) == CL_SUCCESS);
    CHECK(clReleaseContext(context) == CL_SUCCESS);

    auto host = numbers(N);
    {
        sycl::buffer buffer{host};
        queue.submit([&](sycl::handler &handler) {
            handler.set_args(sycl::accessor{buffer, handler}, 11);
            handler.parallel_for(sycl::range{N}, kernel);
        });
    }
    CHECK_EACH(N, host[i], int(i + 11));
}

CASE_ON(CL, interop, sycl_works_on_an_opencl_context_queue_buffer_and_event) {
    const cl_device_id id = sycl::get_native<CL>(device);
    CHECK(sycl::make_device<CL>(id) == device);
    CHECK(sycl::make_platform<CL>(sycl::get_native<CL>(device.get_platform())) ==
          device.get_platform());
    const cl_context native_context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, nullptr);
    const cl_command_queue native_queue =
        clCreateCommandQueueWithProperties(native_context, id, nullptr, nullptr);
    const size_t bytes = N * sizeof(int);
    const cl_mem memory = clCreateBuffer(native_context, 0, bytes, nullptr, nullptr);
    auto host = numbers(N);
    cl_event written;
    CHECK(clEnqueueWriteBuffer(native_queue, memory, false, 0, bytes, host.data(), 0, nullptr,
                               &written) == CL_SUCCESS);
    {
        const auto context = sycl::make_context<CL>(native_context);
        auto queue = sycl::make_queue<CL>(native_queue, context);
        auto buffer =
            sycl::make_buffer<CL, int>(memory, context, sycl::make_event<CL>({written}, context));
        multiply(queue, buffer, 9).wait();
    }
    CHECK(clEnqueueReadBuffer(native_queue, memory, true, 0, bytes, host.data(), 0, nullptr,
                              nullptr) == CL_SUCCESS);
    CHECK_EACH(N, host[i], 9 * int(i));
    CHECK(clReleaseEvent(written) == CL_SUCCESS && clReleaseMemObject(memory) == CL_SUCCESS);
    CHECK(clReleaseCommandQueue(native_queue) == CL_SUCCESS);
    CHECK(clReleaseContext(native_context) == CL_SUCCESS);
}

CASE_ON(CL, interop, opencl_waits_for_a_sycl_event) {
    sycl::queue queue{device};
    Usm<int> memory{queue, N, sycl::usm::alloc::host};
    const auto events = sycl::get_native<CL>(count_from(queue, memory.data, N, 4));
    CHECK(events.size() == 1 && clWaitForEvents(1, events.data()) == CL_SUCCESS);
    CHECK_EACH(N, memory.data[i], int(i + 4));
    CHECK(clReleaseEvent(events[0]) == CL_SUCCESS);
}

CASE_ON(CL, interop, a_host_task_fills_a_buffer_through_opencl) {
    sycl::queue queue{device};
    auto host = numbers(N);
    cl_int result = CL_INVALID_VALUE;
    {
        sycl::buffer buffer{host};
        multiply(queue, buffer, 2);
        queue.submit([&](sycl::handler &handler) {
            sycl::accessor data{buffer, handler};
            handler.host_task([=, &result](sycl::interop_handle handle) {
                const cl_command_queue native = handle.get_native_queue<CL>();
                const int pattern = -1;
                result = clEnqueueFillBuffer(native, handle.get_native_mem<CL>(data)[0], &pattern,
                                             sizeof pattern, 0, 100 * sizeof pattern, 0, nullptr,
                                             nullptr);
                clFinish(native);
            });
        });
        multiply(queue, buffer, 3);
    }
    CHECK(result == CL_SUCCESS);
    CHECK_EACH(N, host[i], i < 100 ? -3 : 6 * int(i));
}
