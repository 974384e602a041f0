//! The mode that does no work.

use crate::opencl::*;

#[test]
fn commands_succeed_and_change_nothing_with_no_real_driver_loaded() {
    check("driver=none", || {
        let setup = Setup::new();
        assert_eq!(setup.triple(setup.kernel(setup.source(SCALE), c"scale")), [0; 4]);
        setup.release();
        assert_eq!(live(None), 0);
        assert!(!std::fs::read_to_string("/proc/self/maps").unwrap().contains("libintelocl"));
    });
}

#[test]
fn kernels_have_their_true_names_and_argument_counts() {
    check("driver=none", || {
        let (setup, il) = (Setup::new(), put_module());
        let put =
            make!(clCreateProgramWithIL(setup.context, il.as_ptr().cast(), il.len())).unwrap();
        for (program, name, count) in [(put, c"put", 1), (setup.source(SCALE), c"scale", 2)] {
            let names = info!(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES));
            assert_eq!(names.unwrap(), name.to_bytes_with_nul());
            assert_eq!(make!(clCreateKernel(program, c"no".as_ptr())), Err(CL_INVALID_KERNEL_NAME));
            let kernel = setup.kernel(program, name);
            assert_eq!(uint(info!(clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS))), count);
        }
    });
}

#[test]
fn core_device_queries_have_the_sizes_of_a_real_driver() {
    check("platform=Real; platform=Idle; driver=none", || {
        let [real, idle] =
            [0, 1].map(|at| devices(platforms()[at], CL_DEVICE_TYPE_ALL).unwrap()[0]);
        let strings_and_lists = [
            CL_DEVICE_NAME..=CL_DEVICE_EXTENSIONS,
            CL_DEVICE_OPENCL_C_VERSION..=CL_DEVICE_OPENCL_C_VERSION,
            CL_DEVICE_BUILT_IN_KERNELS..=CL_DEVICE_BUILT_IN_KERNELS,
            CL_DEVICE_PARTITION_PROPERTIES..=CL_DEVICE_PARTITION_PROPERTIES,
            CL_DEVICE_PARTITION_TYPE..=CL_DEVICE_PARTITION_TYPE,
            CL_DEVICE_IL_VERSION..=CL_DEVICE_IL_VERSION,
            CL_DEVICE_EXTENSIONS_WITH_VERSION..=CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION,
            CL_DEVICE_OPENCL_C_ALL_VERSIONS..=CL_DEVICE_OPENCL_C_ALL_VERSIONS,
            CL_DEVICE_OPENCL_C_FEATURES..=CL_DEVICE_OPENCL_C_FEATURES,
        ];
        let is_extension = |query| matches!(query, 0x1033 | 0x105F | 0x106A..=0x106E);
        for query in (CL_DEVICE_TYPE..=CL_DEVICE_PIPE_SUPPORT).filter(|&query| !is_extension(query))
        {
            let size = |device| info!(clGetDeviceInfo(device, query)).expect("a core query").len();
            let varies = strings_and_lists.iter().any(|range| range.contains(&query));
            assert!(size(real) == size(idle) || varies, "{query:#x}");
        }
    });
}

#[test]
fn counts_are_exact_across_threads() {
    check("driver=none", || {
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| {
                    let setup = Setup::new();
                    let kernel = setup.kernel(setup.source(SCALE), c"scale");
                    (0..2500).for_each(|_| setup.launch(kernel));
                });
            }
        });
        assert_eq!((calls(c"clEnqueueNDRangeKernel"), live(c"event")), (10_000, 0));
    });
}
