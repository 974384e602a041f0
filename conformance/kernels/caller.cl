// It builds only when linked with callee.cl.
uint square(uint number);

kernel void squares(global uint *out) {
    out[get_global_id(0)] = square(get_global_id(0));
}
