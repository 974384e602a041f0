// A layout is an offset, a row's pitch and a slice's pitch. With no buffer, the offset is an address.
global uchar *place(global uchar *buffer, ulong4 layout, ulong x, ulong y, ulong z) {
    return (global uchar *)((ulong)buffer + layout.x + x + y * layout.y + z * layout.z);
}

// A region is a width, a height and a depth, and the bytes that a work-item moves at once.
kernel void copy(global uchar *to, ulong4 to_layout, global uchar *from, ulong4 from_layout, ulong4 region) {
    ulong columns = region.x / region.w;
    for (ulong at = get_global_id(0); at < columns * region.y * region.z; at += get_global_size(0)) {
        ulong x = at % columns * region.w, y = at / columns % region.y, z = at / columns / region.y;
        global uchar *target = place(to, to_layout, x, y, z), *source = place(from, from_layout, x, y, z);
        if (region.w == sizeof(uint4))
            *(global uint4 *)target = *(global uint4 *)source;
        else
            *target = *source;
    }
}

typedef struct { uchar bytes[128]; } Pattern;

kernel void fill(ulong address, ulong size, Pattern repeated) {
    for (ulong at = get_global_id(0); at < size; at += get_global_size(0))
        ((global uchar *)address)[at] = repeated.bytes[at % sizeof repeated];
}

kernel void write_own_address(global ulong *buffer) {
    *buffer = (ulong)buffer;
}
