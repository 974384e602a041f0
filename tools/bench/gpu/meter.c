// An OpenCL layer just above the driver. It counts the allocations that reach the driver, and says
// where a thread's time goes.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <rur_subscribe.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <time.h>

static cl_icd_dispatch driver, own;
static atomic_int allocations;
// This thread's nanoseconds: in calls of UR, and in the driver's work and its waits below them.
static _Thread_local uint64_t in_runtime, in_driver, in_waits;

int count_allocations(void) { return allocations; }

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000ull + time.tv_nsec;
}

static uint64_t begin_call(const rur_call_t *call, void *data) { return now(); }

static void end_call(const rur_call_t *call, uint32_t result, uint64_t start, void *data) {
  in_runtime += now() - start;
}

// Gives this thread's seconds since its last call: above UR, in rur, in the driver, and waiting there.
bool take_times(double seconds[4]) {
  static rur_subscription_t *subscription;
  static _Thread_local uint64_t last;
  if (!subscription && rurSubscribe) subscription = rurSubscribe(begin_call, end_call, NULL);
  double parts[] = {(double)(now() - last) - in_runtime, (double)in_runtime - in_driver - in_waits,
                    in_driver, in_waits};
  for (int i = 0; i < 4; ++i) seconds[i] = parts[i] * 1e-9;
  in_runtime = in_driver = in_waits = 0;
  last = now();
  return subscription && driver.clFinish;
}

// The calls that take time in a program that has built its kernels. Any other counts as rur's.
// All of their parameters are integers or pointers.
typedef cl_int Call(size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t);
#define TIMED(name, sum)                                                                           \
  static cl_int timed_##name(size_t a, size_t b, size_t c, size_t d, size_t e, size_t f, size_t g, \
                             size_t h, size_t i) {                                                 \
    uint64_t start = now();                                                                        \
    cl_int status = ((Call *)driver.name)(a, b, c, d, e, f, g, h, i);                              \
    sum += now() - start;                                                                          \
    return status;                                                                                 \
  }
#define CALLS(each)                                                                                \
  each(clEnqueueNDRangeKernel, in_driver) each(clEnqueueReadBuffer, in_driver)                     \
  each(clEnqueueWriteBuffer, in_driver) each(clEnqueueCopyBuffer, in_driver)                       \
  each(clEnqueueFillBuffer, in_driver) each(clEnqueueMarkerWithWaitList, in_driver)                \
  each(clSetKernelArg, in_driver) each(clFlush, in_driver) each(clGetEventInfo, in_driver)         \
  each(clReleaseEvent, in_driver) each(clWaitForEvents, in_waits) each(clFinish, in_waits)
CALLS(TIMED)

static void *svm(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
  ++allocations;
  return driver.clSVMAlloc(context, flags, size, alignment);
}

static cl_mem buffer(cl_context context, cl_mem_flags flags, size_t size, void *host,
                     cl_int *status) {
  ++allocations;
  return driver.clCreateBuffer(context, flags, size, host, status);
}

// No extension's call has more than six arguments, and each is passed in an integer register. One
// platform is in use at a time, so one address for each name will do.
typedef void *Extension(size_t, size_t, size_t, size_t, size_t, size_t);
#define COUNTED(name)                                                                              \
  static Extension *driver_##name;                                                                 \
  static void *counted_##name(size_t a, size_t b, size_t c, size_t d, size_t e, size_t f) {        \
    ++allocations;                                                                                 \
    return driver_##name(a, b, c, d, e, f);                                                        \
  }
#define EXTENSIONS(each)                                                                           \
  each(clCreateBufferNV) each(clHostMemAllocINTEL) each(clDeviceMemAllocINTEL)                     \
      each(clSharedMemAllocINTEL)
EXTENSIONS(COUNTED)

static void *extension(cl_platform_id platform, const char *wanted) {
  void *found = driver.clGetExtensionFunctionAddressForPlatform(platform, wanted);
#define REPLACE(name)                                                                              \
  if (found && strcmp(wanted, #name) == 0) return driver_##name = found, counted_##name;
  EXTENSIONS(REPLACE)
  return found;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t room, void *value, size_t *size) {
  cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (name != CL_LAYER_API_VERSION || (value && room < sizeof version)) return CL_INVALID_VALUE;
  if (value) memcpy(value, &version, sizeof version);
  if (size) *size = sizeof version;
  return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *below, cl_uint *own_entries,
                   const cl_icd_dispatch **table) {
  cl_uint known = sizeof driver / sizeof(void *);
  *own_entries = entries < known ? entries : known;
  memcpy(&driver, below, *own_entries * sizeof(void *));
  own = driver;
  own.clSVMAlloc = svm;
  own.clCreateBuffer = buffer;
  own.clGetExtensionFunctionAddressForPlatform = extension;
#define INSTALL(name, sum) own.name = (void *)timed_##name;
  CALLS(INSTALL)
  *table = &own;
  return CL_SUCCESS;
}
