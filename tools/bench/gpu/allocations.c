// An OpenCL layer that counts the allocations that reach the driver.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <stdatomic.h>
#include <string.h>

static cl_icd_dispatch driver, own;
static atomic_int allocations;

int count_allocations(void) { return allocations; }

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
  *table = &own;
  return CL_SUCCESS;
}
