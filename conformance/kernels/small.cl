// For the cases that build a program of their own: it builds quickly.
kernel void odds(global uint *out) {
    out[get_global_id(0)] = 2 * get_global_id(0) + 1;
}

kernel void evens(global uint *out) {
    out[get_global_id(0)] = 2 * get_global_id(0);
}
