__attribute__((overloadable)) int __spirv_SpecConstant(int id, int otherwise);

global int table[3] = {7, 8, 9};

typedef struct { char small; long large; int last; } Padded;

kernel void ids(global int *out, int add) {
    out[get_global_id(0) - get_global_offset(0)] = get_global_id(0) + add;
}

kernel void specialized(global int *out) { *out = __spirv_SpecConstant(5, 1); }

kernel void sum_table(global int *out) { *out = table[0] + table[1] + table[2]; }

kernel void by_value(global int *out, Padded padded) { *out = padded.small + padded.large + padded.last; }

__attribute__((reqd_work_group_size(4, 1, 1)))
kernel void reverse(global int *data, local int *given) {
    local int own[4];
    size_t id = get_local_id(0);
    given[id] = own[id] = data[id];
    barrier(CLK_LOCAL_MEM_FENCE);
    data[id] = given[3 - id] + own[3 - id];
}

kernel void sample(global int *out, read_only image2d_t image, sampler_t sampler) {
    out[get_global_id(0)] = read_imagei(image, sampler, (int2)(get_global_id(0), 1)).x;
}

kernel void paint(write_only image2d_t image) { write_imagei(image, (int2)(1, 0), (int4)(77)); }
