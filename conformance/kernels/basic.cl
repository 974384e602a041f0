// The kernels that most cases share.

kernel void scale(global uint *numbers, uint factor, uint addend) {
    size_t i = get_global_id(0);
    numbers[i] = numbers[i] * factor + addend;
}

// A xorshift state never becomes zero, but no compiler knows that.
kernel void store_slowly(global uint *cell, uint value, uint rounds) {
    uint state = rounds | 1;
    for (uint round = 0; round < rounds; round++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    *cell = value + (state == 0);
}

// Six numbers for each work-item: its global ids, then the local sizes.
kernel void geometry(global uint *out) {
    size_t item = 0;
    for (int axis = 2; axis >= 0; axis--)
        item = item * get_global_size(axis) + get_global_id(axis) - get_global_offset(axis);
    for (int axis = 0; axis < 3; axis++) {
        out[6 * item + axis] = get_global_id(axis);
        out[6 * item + 3 + axis] = get_local_size(axis);
    }
}

__attribute__((reqd_work_group_size(4, 2, 1)))
kernel void required_size(global uint *out) {
    out[get_global_id(1) * get_global_size(0) + get_global_id(0)] =
        10 * get_local_size(0) + get_local_size(1);
}

typedef struct {
    uint words[5];
} Record;

kernel void values(global ulong *out, uchar a, ushort b, uint c, ulong d, float e, Record f) {
    out[0] = a;
    out[1] = b;
    out[2] = c;
    out[3] = d;
    out[4] = as_uint(e);
    for (int i = 0; i < 5; i++)
        out[5 + i] = f.words[i];
}

// Each work-item gets the sum of its mirror's number and that number's double.
kernel void mirror_groups(global uint *numbers, local uint *single, local uint *twice) {
    size_t here = get_local_id(0), mirror = get_local_size(0) - 1 - here;
    single[here] = numbers[get_global_id(0)];
    twice[here] = 2 * single[here];
    barrier(CLK_LOCAL_MEM_FENCE);
    numbers[get_global_id(0)] = single[mirror] + twice[mirror];
}

kernel void own_local_memory(global uint *numbers) {
    local uint scratch[256];
    scratch[get_local_id(0)] = numbers[get_global_id(0)];
    barrier(CLK_LOCAL_MEM_FENCE);
    numbers[get_global_id(0)] = scratch[numbers[get_global_id(0)] % 256];
}

kernel void is_null(global uint *out, global uint *pointer) {
    *out = pointer == 0 ? 1 : 2;
}

// Reaches memory that is not an argument.
kernel void increment_indirectly(global ulong *address) {
    ((global uint *)*address)[get_global_id(0)] += 1;
}
