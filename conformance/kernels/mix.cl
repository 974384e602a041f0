// The kernels of the random programs. Each idles for `rounds` before it touches memory.

// Always 0: a xorshift state never becomes zero, but no compiler knows that.
static uint idle(uint rounds) {
    uint state = rounds | 1;
    for (uint round = 0; round < rounds; round++) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    return state == 0;
}

static void mix_words(global uint *to, global uint *from, uint words, uint salt, uint rounds) {
    for (uint i = get_global_id(0) + idle(rounds); i < words; i += get_global_size(0))
        to[i] = to[i] * 5 + from[i] * 3 + salt;
}

kernel void mix_named(global uint *to, uint to_start, global uint *from, uint from_start,
                      uint words, uint salt, uint rounds) {
    mix_words(to + to_start, from + from_start, words, salt, rounds);
}

// The addresses come inverted, so that no runtime can tell which memory is reached.
kernel void mix_indirectly(ulong to, ulong from, uint words, uint salt, uint rounds) {
    mix_words((global uint *)~to, (global uint *)~from, words, salt, rounds);
}
