// The translator turns a call of this into a specialization constant.
__attribute__((overloadable)) int __spirv_SpecConstant(int id, int fallback);
__attribute__((overloadable)) long __spirv_SpecConstant(int id, long fallback);

kernel void constants(global uint *out) {
    int narrow = __spirv_SpecConstant(3, 30);
    long wide = __spirv_SpecConstant(7, 70L);
    size_t i = get_global_id(0);
    out[i] = i == 0 ? narrow : i == 1 ? wide : wide >> 32;
}
