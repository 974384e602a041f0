use super::*;
use std::sync::Mutex;

unsafe fn new_config() -> Owned<LoaderConfigHandle> {
    create(|out| urLoaderConfigCreate(out))
}

unsafe fn device_names(runtime: &Runtime) -> Vec<String> {
    let names: Vec<_> = runtime.devices().iter().map(|it| info(*it, OfDevice::NAME)).collect();
    assert!(!names.is_empty(), "there is no device");
    names
}

unsafe fn adapters_are_gone() {
    urAdapterGet(0, null_mut(), unused()).is(Code::UNINITIALIZED);
}

type Log = Mutex<Vec<(LoggerLevel, String)>>;

unsafe extern "C" fn append(level: LoggerLevel, message: *const c_char, log: *mut c_void) {
    let message = CStr::from_ptr(message).to_string_lossy().into_owned();
    (*log.cast::<Log>()).lock().unwrap().push((level, message));
}

cases!(
    fn a_config_works_before_init_and_counts_references() {
        let config = new_config();
        assert_eq!(config.count(), 1);
        check_counting(*config);
    }

    fn a_config_takes_each_layer_that_it_lists_and_no_other() {
        let config = new_config();
        let layers = info(*config, OfConfig::AVAILABLE_LAYERS);
        for layer in layers.split_terminator(';') {
            urLoaderConfigEnableLayer(*config, CString::new(layer).unwrap().as_ptr()).ok();
        }
        urLoaderConfigEnableLayer(*config, c"UR_LAYER_NONSENSE".as_ptr())
            .is(Code::LAYER_NOT_PRESENT);
        urLoaderConfigEnableLayer(*config, null()).is(Code::INVALID_NULL_POINTER);
    }

    fn init_takes_a_config_that_is_then_released() {
        let config = located_config();
        urLoaderConfigSetMockingEnabled(*config, Bool::FALSE).ok();
        let runtime = Runtime::with(*config);
        drop(config);
        device_names(&runtime);
    }

    #[needs(Rur)]
    fn sanitizers_and_mocking_are_refused_with_a_message(_t: &Rig) {
        let config = new_config();
        for layer in [c"UR_LAYER_ASAN", c"UR_LAYER_MSAN", c"UR_LAYER_TSAN"] {
            urLoaderConfigEnableLayer(*config, layer.as_ptr())
                .is(Code::LAYER_NOT_PRESENT)
                .naming("sanitizer");
        }
        urLoaderConfigSetMockingEnabled(*config, Bool::TRUE)
            .is(Code::UNSUPPORTED_FEATURE)
            .naming("mock");
    }

    fn one_users_teardown_leaves_the_other_working() {
        let (first, second) = (Runtime::start(), Runtime::start());
        let names = device_names(&first);
        drop(first);
        assert_eq!(device_names(&second), names);
        Rig::new(&second.devices()[..1]).finish();
    }

    #[needs(Rur)]
    fn it_is_initialised_from_the_first_init_to_the_last_teardown_and_again() {
        adapters_are_gone();
        urLoaderInit(DeviceInitFlags::from_bits_retain(1 << 20), LoaderConfigHandle::NULL)
            .is(Code::INVALID_ENUMERATION);
        adapters_are_gone();
        let names = device_names(&Runtime::start());
        adapters_are_gone();
        let again = Runtime::start();
        assert_eq!(device_names(&again), names);
        Rig::new(&again.devices()[..1]).finish();
    }

    fn an_adapter_is_listed_with_its_backend_and_counts_references(t: &Rig) {
        let adapters = listed(|room, list, count| urAdapterGet(room, list, count));
        let adapters: Vec<_> = adapters.into_iter().map(|adapter| Owned::new(adapter)).collect();
        assert!(adapters.iter().any(|adapter| **adapter == t.adapter));
        assert_eq!(info(t.adapter, OfAdapter::BACKEND), t.backend());
        check_counting(t.adapter);
    }

    #[needs(Rur)]
    fn the_last_error_names_call_and_argument_and_is_the_threads_own(t: &Rig) {
        urQueueCreate(t.context, t.device, null(), null_mut()).is(Code::INVALID_NULL_POINTER);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                urQueueFlush(QueueHandle::NULL).is(Code::INVALID_NULL_HANDLE).naming("hQueue")
            });
        });
        t.finish();
        let message = output(|out| urAdapterGetLastError(t.adapter, out, unused()));
        assert_eq!(CStr::from_ptr(message), c"urQueueCreate: phQueue is null");
    }

    #[needs(Rur)]
    fn a_backends_log_variable_sends_its_failures_to_a_file() {
        let path = std::env::temp_dir().join(format!("rur-conformance-{}.log", std::process::id()));
        for variable in ["UR_LOG_OPENCL", "UR_LOG_LEVEL_ZERO"] {
            std::env::set_var(
                variable,
                format!("level:error;flush:error;output:file,{}", path.display()),
            );
        }
        let runtime = Runtime::start();
        urPlatformGet(*runtime.adapters[0], 0, null_mut(), null_mut()).is(Code::INVALID_VALUE);
        let log = std::fs::read_to_string(&path).expect("there is no log");
        std::fs::remove_file(&path).unwrap();
        assert!(log.contains("urPlatformGet: phPlatforms"), "the log is {log:?}");
    }

    #[needs(Rur)]
    fn the_logger_callback_gets_the_failures_at_its_level() {
        static LOG: Log = Mutex::new(Vec::new());
        let runtime = Runtime::start();
        let provoke = |adapter| {
            urPlatformGet(adapter, 0, null_mut(), null_mut()).is(Code::INVALID_VALUE);
            std::mem::take(&mut *LOG.lock().unwrap())
        };
        for &adapter in runtime.adapters.iter().map(|adapter| &**adapter) {
            let (callback, log) =
                (LoggerCallback(Some(append)), (&raw const LOG).cast_mut().cast());
            urAdapterSetLoggerCallback(adapter, callback, log, LoggerLevel::ERROR).ok();
            let logged = provoke(adapter);
            let [(LoggerLevel::ERROR, message)] = &logged[..] else { panic!("it got {logged:?}") };
            assert!(message.contains("urPlatformGet: "), "it got {message:?}");
            urAdapterSetLoggerCallbackLevel(adapter, LoggerLevel::QUIET).ok();
            assert_eq!(provoke(adapter), []);
        }
    }
);
