global uint table[4] = {1, 2, 3, 4};

kernel void double_table(global uint *out) {
    size_t i = get_global_id(0);
    out[i] = table[i] *= 2;
}
