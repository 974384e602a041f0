//! Modules, linking and launches.

use std::ptr::{null, null_mut};

use ze_sys::*;

use crate::harness::*;

const IMPORTER: &[u8] = include_bytes!("../kernels/importer.spv");
const EXPORTER: &[u8] = include_bytes!("../kernels/exporter.spv");

fn specialized(gpu: &Gpu, value: i32) -> ze_module_handle_t {
    let mut values = [chain(&value)];
    let constants = ze_module_constants_t {
        numConstants: 1,
        pConstantIds: &5,
        pConstantValues: values.as_mut_ptr(),
    };
    gpu.try_module(&ze_module_desc_t { pConstants: &constants, ..module_desc(MAIN) }).unwrap()
}

#[test]
fn a_launch_keeps_the_arguments_and_the_offset_that_it_was_appended_with() {
    with("latency_us=60000000", || {
        let gpu = Gpu::open();
        let (kernel, list) = (kernel(gpu.module(MAIN), c"ids"), gpu.in_order());
        let (first, second) = (gpu.ints(&[0; 4]), gpu.ints(&[0; 4]));
        ok!(zeKernelSetGroupSize(kernel, 2, 1, 1));
        ok!(zeKernelSetGlobalOffsetExp(kernel, 10, 0, 0));
        for (out, add) in [(first, 100), (second, 200)] {
            argument(kernel, 0, &out.0);
            argument(kernel, 1, &add);
            assert_eq!(launch(list, kernel, 2), ZE_RESULT_SUCCESS);
        }
        finish(list);
        assert_eq!(
            (first.read(), second.read()),
            (vec![110, 111, 112, 113], vec![210, 211, 212, 213])
        );
    });
}

#[test]
fn arguments_are_checked_against_the_parameters() {
    with("", || {
        #[repr(C)]
        struct Padded(i8, i64, i32);
        let gpu = Gpu::open();
        let (kernel, out) = (kernel(gpu.module(MAIN), c"by_value"), gpu.ints(&[0]));
        assert_eq!(
            call!(zeKernelSetArgumentValue(kernel, 2, 8, chain(&0))),
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX
        );
        assert_eq!(
            call!(zeKernelSetArgumentValue(kernel, 1, 4, chain(&0))),
            ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE
        );
        argument(kernel, 0, &out.0);
        ok!(zeKernelSetGroupSize(kernel, 1, 1, 1));
        assert_eq!(launch(gpu.in_order(), kernel, 1), ZE_RESULT_ERROR_INVALID_ARGUMENT);
        argument(kernel, 1, &Padded(1, 20, 300));
        gpu.run(kernel, 1, 1);
        assert_eq!(out.read(), [321]);
    });
}

#[test]
fn a_kernel_has_its_required_size_and_local_memory() {
    with("spill=96", || {
        let gpu = Gpu::open();
        let (kernel, data, list) =
            (kernel(gpu.module(MAIN), c"reverse"), gpu.ints(&[1, 2, 3, 4]), gpu.in_order());
        let facts: ze_kernel_properties_t = get!(zeKernelGetProperties(kernel));
        assert_eq!(
            [facts.numKernelArgs, facts.requiredGroupSizeX, facts.localMemSize, facts.spillMemSize],
            [2, 4, 16, 96]
        );
        assert_eq!(
            call!(zeKernelSetGroupSize(kernel, 2, 1, 1)),
            ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION
        );
        let (mut pointer, mut local_size) = (data.0, 16usize);
        let mut values = [chain_mut(&mut pointer), chain_mut(&mut local_size)];
        let groups = ze_group_count_t { groupCountX: 1, groupCountY: 1, groupCountZ: 1 };
        let size = ze_group_size_t { groupSizeX: 4, groupSizeY: 1, groupSizeZ: 1 };
        let launched = append!(zeCommandListAppendLaunchKernelWithArguments(
            list,
            kernel,
            groups,
            size,
            values.as_mut_ptr(),
            null()
        ));
        assert_eq!(launched, ZE_RESULT_SUCCESS);
        finish(list);
        assert_eq!(data.read(), [8, 6, 4, 2]);
    });
}

#[test]
fn a_suggested_size_divides_the_range() {
    with("", || {
        let gpu = Gpu::open();
        let [mut x, mut y, mut z] = [0; 3];
        ok!(zeKernelSuggestGroupSize(
            kernel(gpu.module(MAIN), c"ids"),
            100,
            1009,
            6,
            &mut x,
            &mut y,
            &mut z
        ));
        assert_eq!([x, y, z], [100, 1, 2]);
    });
}

#[test]
fn a_global_has_a_size_and_is_what_kernels_read() {
    with("", || {
        let gpu = Gpu::open();
        let (module, mut size, mut table) = (gpu.module(MAIN), 0, null_mut());
        assert_eq!(
            call!(zeModuleGetGlobalPointer(module, c"nothing".as_ptr(), &mut size, &mut table)),
            ZE_RESULT_ERROR_INVALID_GLOBAL_NAME
        );
        ok!(zeModuleGetGlobalPointer(module, c"table".as_ptr(), &mut size, &mut table));
        assert_eq!((size, gpu.result_of(module, c"sum_table")), (12, 24));
        let list = gpu.in_order();
        fill(list, Ints(table, 2), 100, NO_EVENT, &[]);
        finish(list);
        assert_eq!(gpu.result_of(module, c"sum_table"), 209);
    });
}

#[test]
fn a_native_binary_keeps_its_constants_and_fits_one_kind_of_device() {
    with("device=A; device=B; ip=20.1.4", || {
        let mut gpu = Gpu::open();
        assert_eq!(gpu.result_of(gpu.module(MAIN), c"specialized"), 1);
        let (mut binary, mut size) = (vec![0; 1 << 16], 1 << 16);
        ok!(zeModuleGetNativeBinary(specialized(&gpu, 42), &mut size, binary.as_mut_ptr()));
        let native = |size| ze_module_desc_t {
            format: ZE_MODULE_FORMAT_NATIVE,
            ..module_desc(&binary[..size])
        };
        assert_eq!(gpu.result_of(gpu.try_module(&native(size)).unwrap(), c"specialized"), 42);
        assert_eq!(
            gpu.try_module(&native(size - 1)).unwrap_err().0,
            ZE_RESULT_ERROR_INVALID_NATIVE_BINARY
        );
        gpu.device = gpu.devices[1];
        assert_eq!(
            gpu.try_module(&native(size)).unwrap_err().0,
            ZE_RESULT_ERROR_INVALID_NATIVE_BINARY
        );
    });
}

#[test]
fn bad_input_fails_with_a_log_and_a_wrong_name_with_its_code() {
    with("", || {
        let gpu = Gpu::open();
        let failure =
            (ZE_RESULT_ERROR_MODULE_BUILD_FAILURE, "the input is not valid SPIR-V".into());
        assert_eq!(gpu.try_module(&module_desc(b"no module at all")), Err(failure));
        assert_eq!(
            call!(zeKernelCreate(gpu.module(MAIN), &kernel_desc(c"idz"), &mut Default::default())),
            ZE_RESULT_ERROR_INVALID_KERNEL_NAME
        );
    });
}

#[test]
fn several_modules_link_into_one_program() {
    with("", || {
        let gpu = Gpu::open();
        let (sizes, mut inputs) =
            ([IMPORTER.len(), EXPORTER.len()], [IMPORTER.as_ptr(), EXPORTER.as_ptr()]);
        let program = ze_module_program_exp_desc_t {
            count: 2,
            inputSizes: sizes.as_ptr(),
            pInputModules: inputs.as_mut_ptr(),
            ..Default::default()
        };
        let module = gpu
            .try_module(&ze_module_desc_t { pNext: chain(&program), ..module_desc(IMPORTER) })
            .unwrap();
        assert_eq!(gpu.result_of(module, c"tripled"), 42);
    });
}

#[test]
fn a_module_with_imports_has_no_kernels_until_it_is_linked() {
    with("", || {
        let gpu = Gpu::open();
        let (mut modules, mut log) =
            ([gpu.module(IMPORTER), gpu.module(EXPORTER)], Default::default());
        let properties: ze_module_properties_t = get!(zeModuleGetProperties(modules[0]));
        assert_eq!(properties.flags, ZE_MODULE_PROPERTY_FLAG_IMPORTS);
        assert_eq!(
            call!(zeKernelCreate(modules[0], &kernel_desc(c"tripled"), &mut Default::default())),
            ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED
        );
        assert_eq!(
            call!(zeModuleDynamicLink(1, modules.as_mut_ptr(), &mut log)),
            ZE_RESULT_ERROR_MODULE_LINK_FAILURE
        );
        assert!(take_log(log).contains("triple"));
        ok!(zeModuleDynamicLink(2, modules.as_mut_ptr(), null_mut()));
        assert_eq!(gpu.result_of(modules[0], c"tripled"), 42);
    });
}

#[test]
fn exit_with_kernels_queued_is_clean() {
    with("latency_us=0", || {
        let gpu = Gpu::open();
        let (kernel, list) = (kernel(gpu.module(MAIN), c"ids"), gpu.in_order());
        argument(kernel, 0, &gpu.device_memory(gpu.device, 4 << 24));
        argument(kernel, 1, &0);
        ok!(zeKernelSetGroupSize(kernel, 256, 1, 1));
        (0..10_000).for_each(|_| assert_eq!(launch(list, kernel, 1 << 16), ZE_RESULT_SUCCESS));
        assert!(count("pending") > 0);
    });
}
