int triple(int value);

kernel void tripled(global int *out) { *out = triple(14); }
