#define RUR_INLINE static inline __attribute__((always_inline))
#define RUR_FENCES (CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
typedef __private uchar *rur_private;
typedef __global uchar *rur_global;
typedef __constant uchar *rur_constant;
typedef __local uchar *rur_local;
