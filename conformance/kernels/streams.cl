// Memory-bound kernels, for the benchmark of local sizes.

kernel void triad(global float *out, global const float *in) {
    size_t at = get_global_id(0);
    out[at] = 3.0f * in[at] + in[get_global_size(0) + at];
}

// `in` has a border of one cell around the range.
kernel void stencil(global float *out, global const float *in) {
    size_t x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
    size_t pitch = width + 2, at = (y + 1) * pitch + x + 1;
    out[y * width + x] = in[at] + in[at - 1] + in[at + 1] + in[at - pitch] + in[at + pitch];
}
