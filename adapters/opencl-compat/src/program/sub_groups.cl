// A sub-group is a part of a warp, of the size that the program's kernels require.
#define intel_reqd_sub_group_size(size)
#define RUR_FUNCTION static inline __attribute__((overloadable, always_inline))
static uint rur_size(void);

RUR_FUNCTION uint rur_index(void) {
    return get_local_id(0) + get_local_size(0) * (get_local_id(1) + get_local_size(1) * get_local_id(2));
}
RUR_FUNCTION uint rur_items(void) { return get_local_size(0) * get_local_size(1) * get_local_size(2); }
RUR_FUNCTION uint rur_lane(void) { return rur_index() % rur_size(); }
#define get_max_sub_group_size() rur_size()
#define get_sub_group_local_id() rur_lane()
#define get_sub_group_id() (rur_index() / rur_size())
#define get_num_sub_groups() ((rur_items() + rur_size() - 1) / rur_size())
#define get_sub_group_size() min(rur_size(), rur_items() - get_sub_group_id() * rur_size())

RUR_FUNCTION void rur_barrier(void) {
    uint members = 0xffffffffu >> (32 - rur_size()) << (rur_index() % 32 - rur_lane());
    __asm__ volatile("bar.warp.sync %0;" : : "r"(members) : "memory");
}
#define sub_group_barrier(fences) rur_barrier()

// Only the two partners wait for each other, since the rest may have taken another branch.
RUR_FUNCTION uint rur_swap(uint own, uint bits) {
    uint other, lane = rur_index() % 32, pair = 1u << lane | 1u << (lane ^ bits);
    __asm__ volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, %3;" : "=r"(other) : "r"(own), "r"(bits), "r"(pair));
    return other;
}
RUR_FUNCTION ulong rur_swap(ulong own, uint bits) {
    uint low = rur_swap((uint)own, bits);
    return (ulong)rur_swap((uint)(own >> 32), bits) << 32 | low;
}
RUR_FUNCTION int rur_swap(int own, uint bits) { return rur_swap((uint)own, bits); }
RUR_FUNCTION long rur_swap(long own, uint bits) { return rur_swap((ulong)own, bits); }
RUR_FUNCTION float rur_swap(float own, uint bits) { return as_float(rur_swap(as_uint(own), bits)); }
RUR_FUNCTION double rur_swap(double own, uint bits) { return as_double(rur_swap(as_ulong(own), bits)); }
#define RUR_SWAP(type) \
    RUR_FUNCTION type rur_swap(type own, uint bits) { return (type)(rur_swap(own.lo, bits), rur_swap(own.hi, bits)); }
#define RUR_SWAPS(type) \
    RUR_SWAP(type##2) RUR_SWAP(type##4) RUR_SWAP(type##8) RUR_SWAP(type##16) \
    RUR_FUNCTION type##3 rur_swap(type##3 own, uint bits) { return (type##3)(rur_swap(own.xy, bits), rur_swap(own.z, bits)); }
RUR_SWAPS(float) RUR_SWAPS(int) RUR_SWAPS(uint)
#define intel_sub_group_shuffle_xor rur_swap

// Callers cast their floats' addresses to integers', so these must not assume the type.
#define RUR_BLOCK(type, suffix, width, count) \
    RUR_FUNCTION type##width intel_sub_group_block_read##suffix##width(const global type *block) { \
        union { type##width all; type each[count]; } own; \
        for (uint at = 0; at < count; at++) \
            own.each[at] = ((const global rur_any_##type *)block)[rur_lane() + at * rur_size()]; \
        return own.all; \
    } \
    RUR_FUNCTION void intel_sub_group_block_write##suffix##width(global type *block, type##width all) { \
        union { type##width all; type each[count]; } own = {all}; \
        for (uint at = 0; at < count; at++) \
            ((global rur_any_##type *)block)[rur_lane() + at * rur_size()] = own.each[at]; \
    }
#define RUR_BLOCKS(type, suffix) \
    typedef type __attribute__((may_alias)) rur_any_##type; \
    RUR_BLOCK(type, suffix, , 1) RUR_BLOCK(type, suffix, 2, 2) \
    RUR_BLOCK(type, suffix, 4, 4) RUR_BLOCK(type, suffix, 8, 8)
RUR_BLOCKS(uint, )
RUR_BLOCKS(ulong, _ul)
