kernel void swap_channels(read_only image2d_t from, write_only image2d_t to) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imageui(to, at, read_imageui(from, at).wzyx);
}

// Replaces each x coordinate with the red that is sampled there.
kernel void sample(read_only image2d_t image, sampler_t sampler, global float *numbers) {
    size_t i = get_global_id(0);
    numbers[i] = read_imagef(image, sampler, (float2)(numbers[i], 0.5f)).x;
}

kernel void sample_line(read_only image1d_t image, sampler_t sampler, global float *numbers) {
    size_t i = get_global_id(0);
    numbers[i] = read_imagef(image, sampler, numbers[i]).x;
}
