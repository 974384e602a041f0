//! What holds for every entry point, table and printer.

use super::*;
use ur_api::query::QueryKey;
use ur_api::reflect::Type;

type Getter = unsafe extern "C" fn(ApiVersion, *mut usize) -> Code;
type Printer<T> = unsafe extern "C" fn(T, *mut u8, usize, *mut usize) -> Code;

unsafe fn print<T: Copy>(name: &str, value: T) -> String {
    let printer: Printer<T> = symbol(name);
    let (mut text, mut size) = ([0xff; 4096], 0);
    assert_eq!(printer(value, text.as_mut_ptr(), text.len(), &mut size), Code::SUCCESS, "{name}");
    let text = CStr::from_bytes_until_nul(&text).expect("the text has no end");
    assert_eq!(size, text.count_bytes() + 1, "the size that {name} reports");
    text.to_string_lossy().into()
}

/// Calls one function of the first, a middle and the last table that take a handle.
unsafe fn call_through(t: &Rig, slots: &[usize]) {
    let names: Vec<_> = TABLES.iter().flat_map(|(_, names)| *names).collect();
    let slot = |name| slots[names.iter().position(|it| **it == name).unwrap()];
    let ask = |function, handle: *mut c_void, query: u32| {
        type Ask = unsafe extern "C" fn(*mut c_void, u32, usize, *mut usize, *mut usize) -> Code;
        let (ask, mut answer) = (std::mem::transmute::<usize, Ask>(slot(function)), 0);
        assert_eq!(ask(handle, query, 8, &mut answer, null_mut()), Code::SUCCESS, "{function}");
        answer
    };
    assert_eq!(ask("urPlatformGetInfo", t.platform.0, PlatformInfo::ADAPTER.0), t.adapter.0.addr());
    assert_eq!(ask("urQueueGetInfo", t.queue.0, QueueInfo::CONTEXT.0), t.context.0.addr());
    assert_eq!(ask("urDeviceGetInfo", t.device.0, DeviceInfo::PLATFORM.0), t.platform.0.addr());
}

/// Calls `test` with an object of each type.
unsafe fn with_samples(t: &Rig, test: impl FnOnce(&Samples)) {
    let (kernel, buffer) = (t.kernel(c"scale"), t.buffer(&[0u32; 4]));
    let event = create(|out| urEnqueueEventsWait(t.queue, 0, null(), out));
    let has_samplers = info(t.device, OfDevice::IMAGE_SUPPORT).get();
    let sampler = has_samplers.then(|| t.any_sampler());
    macro_rules! boxed {
        ($($handle:expr),*) => { vec![$(Box::new($handle)),*] };
    }
    let (program, sampler) = (t.basic(), sampler.as_deref().copied().unwrap_or_default());
    test(&Samples(boxed![
        t.adapter, t.platform, t.device, t.context, t.queue, program, *kernel, *buffer, *event,
        sampler
    ]));
}

cases!(
    fn every_entry_point_is_exported() {
        assert_eq!(
            entry_points().filter(|it| !symbol::<*mut c_void>(it.name).is_null()).count(),
            245
        );
    }

    fn each_getter_fills_its_table_and_no_more(t: &Rig) {
        const UNTOUCHED: usize = usize::MAX;
        let mut all = Vec::new();
        for (name, slots) in TABLES {
            let (getter, mut table) = (symbol::<Getter>(name), vec![UNTOUCHED; slots.len() + 1]);
            assert_eq!(getter(ApiVersion::CURRENT, table.as_mut_ptr()), Code::SUCCESS, "{name}");
            assert_eq!(table.pop(), Some(UNTOUCHED), "the word after the table of {name}");
            let is_filled = |slot: &usize| *slot != UNTOUCHED && (*slot != 0 || !is_rur());
            assert!(table.iter().all(is_filled), "{name} left a slot empty");
            all.append(&mut table);
        }
        call_through(t, &all);
    }

    fn a_getter_refuses_no_table_and_a_later_version(_t: &Rig) {
        for (name, _) in TABLES {
            let getter = symbol::<Getter>(name);
            assert_eq!(
                getter(ApiVersion::CURRENT, null_mut()),
                Code::INVALID_NULL_POINTER,
                "{name}"
            );
            let later = getter(ApiVersion(1 << 16), [0; 64].as_mut_ptr());
            assert_eq!(later, Code::UNSUPPORTED_VERSION, "{name}");
        }
    }

    fn a_handles_first_word_points_to_all_tables(t: &Rig) {
        let length = TABLES.iter().map(|(_, slots)| slots.len()).sum();
        for handle in [t.adapter.0, t.platform.0, t.device.0, t.context.0, t.queue.0] {
            call_through(t, std::slice::from_raw_parts(*handle.cast::<*const usize>(), length));
        }
    }

    fn each_enum_and_set_of_flags_prints_by_name() {
        for (printer, ty) in VALUE_PRINTERS {
            symbol::<*mut c_void>(printer);
            let Type::Enum(enumeration) = ty else { continue };
            if *printer == "urPrintApiVersion" {
                assert_eq!(print(printer, ApiVersion::CURRENT), "0.12");
                continue;
            }
            for known in enumeration.values {
                let text = print(printer, known.value);
                // rur also knows the values that later releases add.
                let is_later = !is_rur() && text.starts_with("unknown");
                assert!(is_later || text == known.c_name, "{} prints as {text:?}", known.c_name);
            }
        }
        assert_eq!(print("urPrintResult", Code::INVALID_SIZE), "UR_RESULT_ERROR_INVALID_SIZE");
        // The printers are declared for one flag.
        if is_rur() {
            let both = print("urPrintMapFlags", MapFlags::READ | MapFlags::WRITE);
            assert_eq!(both, "UR_MAP_FLAG_READ | UR_MAP_FLAG_WRITE");
        }
    }

    fn structures_and_parameters_print_their_members() {
        assert_eq!(
            print("urPrintRectRegion", region([1, 2, 3])),
            "(struct ur_rect_region_t){.width = 1, .height = 2, .depth = 3}"
        );
        let (adapter, level) = (AdapterHandle::NULL, LoggerLevel::WARN);
        let params: [*const c_void; 2] = [(&raw const adapter).cast(), (&raw const level).cast()];
        assert_eq!(
            print("urPrintAdapterSetLoggerCallbackLevelParams", params.as_ptr()),
            ".hAdapter = nullptr, .level = UR_LOGGER_LEVEL_WARN"
        );
    }

    fn each_functions_printer_names_its_parameters() {
        let zeros = [0u64; 4];
        let places = [zeros.as_ptr(); 32];
        for (printer, id) in PARAM_PRINTERS {
            let text = print(printer, places.as_ptr());
            for param in SIGNATURES.iter().find(|it| it.id == *id).unwrap().params {
                assert!(
                    text.contains(&format!(".{} = ", param.c_name())),
                    "{printer} gave {text:?}"
                );
            }
        }
    }

    fn a_printer_reports_its_size_and_refuses_a_short_buffer() {
        let printer: Printer<Code> = symbol("urPrintResult");
        let (mut text, mut size) = ([0xff; 32], 0);
        assert_eq!(printer(Code::SUCCESS, null_mut(), 0, &mut size), Code::SUCCESS);
        assert_eq!(size, "UR_RESULT_SUCCESS".len() + 1);
        assert_eq!(printer(Code::SUCCESS, text.as_mut_ptr(), size - 1, &mut 0), Code::INVALID_SIZE);
        assert_eq!(text[size - 1..], [0xff; 32][size - 1..]);
    }

    #[needs(Rur)]
    fn the_listed_entry_points_are_unsupported_and_their_capabilities_false(t: &Rig) {
        with_samples(t, |samples| {
            for feature in unsupported::features(&backend_name(t.backend())) {
                for name in &feature.functions {
                    let function = entry_points().find(|it| it.name == name).expect(name);
                    let status = (function.call_with)(samples);
                    // There is no such handle to pass where nothing can make one.
                    let lacks_handle =
                        !["hContext", "hDevice", "hQueue", "hProgram", "hKernel", "commandDevice"]
                            .contains(&params_of(name)[0].c_name());
                    if !(lacks_handle && status.code == Code::INVALID_NULL_HANDLE) {
                        status.is(Code::UNSUPPORTED_FEATURE);
                    }
                }
                if let Some(name) = &feature.capability {
                    let query =
                        DeviceInfo::ALL.iter().find(|it| format!("{it:?}") == *name).expect(name);
                    assert!(
                        raw_info(t.device, *query).iter().all(|byte| *byte == 0),
                        "{name} is true"
                    );
                }
            }
        });
    }

    #[needs(Rur)]
    fn a_handle_of_another_type_is_refused(t: &Rig) {
        urQueueFinish(QueueHandle(t.context.0)).is(Code::INVALID_QUEUE).naming("hQueue");
        urQueueCreate(t.context, DeviceHandle(t.queue.0), null(), unused())
            .is(Code::INVALID_DEVICE);
    }
);
