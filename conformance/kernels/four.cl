// For the benchmark of a launch with four arguments.
kernel void affine(global uint *out, global const uint *in, uint factor, uint addend) {
    out[get_global_id(0)] = in[get_global_id(0)] * factor + addend;
}
