//! Platforms, devices, versions, extensions and answers are as configured.

use crate::opencl::*;

const USM: &str = "cl_intel_unified_shared_memory";

#[test]
fn platforms_show_their_devices_by_type_and_each_computes() {
    let config = "platform=One; vendor=Acme; device=A; type=gpu; device=B; type=cpu,gpu,default
        device=C; type=custom; vendor=Other; platform=Empty; devices=none
        platform=Broken; devices=CL_OUT_OF_HOST_MEMORY; platform=Two; device=D; type=accelerator";
    check(config, || {
        let all = platforms();
        let names: Vec<_> =
            all.iter().map(|&p| text(info!(clGetPlatformInfo(p, CL_PLATFORM_NAME)))).collect();
        assert_eq!(names, ["One", "Empty", "Broken", "Two"]);
        let ask = |platform: usize, wanted, query| {
            let answer = |&device: &Raw| text(info!(clGetDeviceInfo(device, query)));
            devices(all[platform], wanted).map(|found| found.iter().map(answer).collect::<String>())
        };
        let names = |platform, wanted| ask(platform, wanted, CL_DEVICE_NAME);
        assert_eq!(names(0, CL_DEVICE_TYPE_ALL).unwrap(), "ABC");
        assert_eq!(names(0, CL_DEVICE_TYPE_GPU).unwrap(), "AB");
        assert_eq!(names(0, CL_DEVICE_TYPE_DEFAULT).unwrap(), "B");
        assert_eq!(names(0, CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_CUSTOM).unwrap(), "BC");
        assert_eq!(names(0, CL_DEVICE_TYPE_ACCELERATOR), Err(CL_DEVICE_NOT_FOUND));
        assert_eq!(names(1, CL_DEVICE_TYPE_ALL), Err(CL_DEVICE_NOT_FOUND));
        assert_eq!(names(2, CL_DEVICE_TYPE_ALL), Err(CL_OUT_OF_HOST_MEMORY));
        assert_eq!(names(3, CL_DEVICE_TYPE_DEFAULT).unwrap(), "D");
        assert_eq!(ask(0, CL_DEVICE_TYPE_ALL, CL_DEVICE_VENDOR).unwrap(), "AcmeAcmeOther");
        for platform in [all[0], all[3]] {
            for device in devices(platform, CL_DEVICE_TYPE_ALL).unwrap() {
                let setup = Setup::on(vec![device]);
                assert_eq!(setup.platform, platform);
                setup.assert_computes();
            }
        }
    });
}

#[test]
fn a_hidden_extension_loses_its_name_queries_and_functions() {
    let config = format!("platform=Plain; platform=Less; hide={USM},cl_khr_fp64; add={USM}_2");
    check(&config, || {
        for (platform, shown) in platforms().into_iter().zip([true, false]) {
            let setup = Setup::on(devices(platform, CL_DEVICE_TYPE_ALL).unwrap());
            assert_eq!((setup.lists(USM), setup.lists(&format!("{USM}_2"))), (shown, !shown));
            let versioned = setup.ask(CL_DEVICE_EXTENSIONS_WITH_VERSION).unwrap();
            let name = |entry: &[u8]| String::from_utf8_lossy(&entry[4..]).replace('\0', "");
            let names: Vec<_> = versioned.chunks(68).map(name).collect();
            assert_eq!(names.join(" "), text(setup.ask(CL_DEVICE_EXTENSIONS)));
            assert_eq!(setup.ask(CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL).is_ok(), shown);
            assert_eq!(words(setup.ask(CL_DEVICE_DOUBLE_FP_CONFIG)) != [0], shown);
            assert_eq!(!address(platform, "clHostMemAllocINTEL").is_null(), shown);
            assert!(!setup.lists("cl_khr_command_buffer"));
        }
    });
}

#[test]
fn any_answer_can_be_set_for_one_device() {
    let config = "device=Plain; device=Faked; answer.0x410F=u32:0,3,0x10,1; answer.4100=u64:64
        answer.0x106A=u8:1,2; answer.0x105B=text:SPIR-V_1.0; answer.0x1002=error:-5";
    check(config, || {
        let setup = Setup::new();
        let address = [0u32, 3, 16, 1].map(u32::to_ne_bytes).concat();
        assert_eq!(setup.ask(CL_DEVICE_PCI_BUS_INFO_KHR), Ok(address));
        assert_eq!(words(setup.ask(CL_DEVICE_MAX_WORK_GROUP_SIZE)), [64]);
        assert_eq!(setup.ask(CL_DEVICE_UUID_KHR), Ok(vec![1, 2]));
        assert_eq!(text(setup.ask(CL_DEVICE_IL_VERSION)), "SPIR-V_1.0");
        assert_eq!(setup.ask(CL_DEVICE_MAX_COMPUTE_UNITS), Err(CL_OUT_OF_RESOURCES));
        assert!(uint(info!(clGetDeviceInfo(setup.devices[0], CL_DEVICE_MAX_COMPUTE_UNITS))) > 0);
    });
}

#[test]
fn answers_take_odd_sizes() {
    let config = "size.0x1093=2; device=Name; vendor=V; size.strings=-1; size.0x102C=+2
        size.0x1005=+3; size.0x1003=8; size.0x1030=0";
    check(config, || {
        let setup = Setup::new();
        assert_eq!(setup.ask(CL_DEVICE_NAME).unwrap(), b"Name");
        assert_eq!(setup.ask(CL_DEVICE_PROFILE).unwrap(), b"FULL_PROFILE");
        assert_eq!(setup.ask(CL_DEVICE_VENDOR).unwrap(), b"V\0\0\0");
        assert_eq!(setup.ask(CL_DEVICE_MAX_WORK_ITEM_SIZES).unwrap().len(), 27);
        assert_eq!(words(setup.ask(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS)), [3]);
        assert_eq!(setup.ask(CL_DEVICE_EXTENSIONS).unwrap(), b"");
        assert_eq!(info!(clGetCommandQueueInfo(setup.queue, CL_QUEUE_PROPERTIES)).unwrap(), [2, 0]);
        let query = CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS;
        let short = cl!(clGetDeviceInfo(setup.device, query, 4, raw(&mut 0u32), null_mut()));
        assert_eq!(short, CL_INVALID_VALUE);
    });
}

#[test]
fn later_queries_fail_and_later_functions_are_violations() {
    for (version, known) in [("1.2", 0), ("2.1", 2), ("3.0", 3)] {
        let message = if known < 3 { "violation in clCreateBufferWithProperties" } else { "" };
        check_saying(&format!("version={version}"), message, || {
            let setup @ Setup { platform, device, context, .. } = Setup::new();
            let reported = text(info!(clGetPlatformInfo(platform, CL_PLATFORM_VERSION)));
            for reported in [reported, text(setup.ask(CL_DEVICE_VERSION))] {
                assert!(reported.starts_with(&format!("OpenCL {version} ")), "{reported}");
            }
            let expected = |error| [0, 1, 2].map(|index| (index >= known).then_some(error));
            let queries =
                [CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_MAX_NUM_SUB_GROUPS, CL_DEVICE_PIPE_SUPPORT];
            assert_eq!(queries.map(|query| setup.ask(query).err()), expected(CL_INVALID_VALUE));
            let errors = [
                make!(clCreateCommandQueueWithProperties(context, device, null())).err(),
                Some(cl!(clGetHostTimer(device, &mut 0))).filter(|&code| code != 0),
                make!(clCreateBufferWithProperties(context, null(), 0, 16, null_mut())).err(),
            ];
            assert_eq!(errors, expected(CL_INVALID_OPERATION));
            assert_eq!(violations(), 3 - known);
            assert_eq!(setup.lists(USM), known > 0);
            setup.assert_computes();
        });
    }
}

#[test]
fn version_1_2_has_later_features_through_extensions_unless_hidden() {
    check(&format!("version=1.2; add=cl_khr_create_command_queue,{USM}"), || {
        let setup @ Setup { platform, device, context, .. } = Setup::new();
        assert!(setup.lists("cl_khr_il_program"));
        assert!(text(setup.ask(CL_DEVICE_IL_VERSION_KHR)).contains("SPIR-V"));
        let queue = make!(platform, clCreateCommandQueueWithPropertiesKHR_t =>
            clCreateCommandQueueWithPropertiesKHR(context, device, null()));
        let setup = Setup { queue: queue.unwrap(), ..setup };
        let il = put_module();
        let program = make!(platform, clCreateProgramWithILKHR_t =>
            clCreateProgramWithILKHR(context, il.as_ptr().cast(), il.len()));
        let kernel = setup.kernel(program.unwrap(), c"put");
        let indirect = CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL;
        ok!(clSetKernelExecInfo(kernel, indirect, 4, raw(&mut 1u32)));
        assert_eq!(setup.apply(kernel), [7, 2, 3, 4]);
    });
    check("version=1.2; hide=cl_khr_il_program", || {
        let setup = Setup::new();
        assert_eq!(setup.ask(CL_DEVICE_IL_VERSION_KHR), Err(CL_INVALID_VALUE));
        assert!(address(setup.platform, "clCreateProgramWithILKHR").is_null());
    });
}

#[test]
fn spaces_case_and_line_ends_do_not_matter() {
    check("\r\n Driver = NONE ;; DEVICE = My GPU \r\n Type = GPU , Cpu ;", || {
        let setup = Setup::new();
        assert_eq!(text(setup.ask(CL_DEVICE_NAME)), "My GPU");
        assert_eq!(words(setup.ask(CL_DEVICE_TYPE)), [6]);
    });
}

#[test]
fn a_bad_configuration_is_refused_with_its_cause() {
    for (config, cause) in [
        ("colour=red", "\"colour=red\": unknown key"),
        ("gpu", "expected KEY=VALUE"),
        ("type=fpga", "\"fpga\" is not cpu"),
        ("version=4", "expected 1.2"),
        ("hide=fp64", "neither an extension"),
        ("answer.0x1002=7", "expected u8:"),
        ("answer.0x1002=u8:256", "not a number of 8 bits"),
        ("size.0x1002=+9999999", "the limit is"),
        ("fail=clNothing#1", "\"clNothing\" is no function"),
        ("fail=0", "counted from 1"),
        ("fail=1:0", "not a negative number"),
        ("device=A; driver=none", "belongs to a platform"),
        ("driver=/nonexistent/icd.so", "No such file"),
        ("driver=libm.so.6", "is not an OpenCL driver"),
    ] {
        check_saying(config, cause, || assert_eq!(platforms(), []));
    }
}
