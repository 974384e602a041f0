use crate::*;

#[test]
fn the_log_variable_alone_shows_the_chosen_calls_with_results_and_causes() {
    let log = Run::idle(|| {
        let queue = queue();
        queue.finish().unwrap();
        // SAFETY: a null handle is refused.
        unsafe { rur::core::entry::urQueueFlush(Default::default()) };
    })
    .with("RUR_LAYERS", "")
    .with("UR_LOG_TRACING", "level:info")
    .with("RUR_TRACE_CALLS", "urQueueCreate,urQueueF*")
    .stderr();
    let lines = Vec::from_iter(log.lines());
    assert_eq!((lines.len(), lines[2]), (6, "   ---> urQueueFinish"), "{log}");
    let queue = lines[3].split(['=', ')']).nth(1).unwrap().trim();
    assert!(lines[1].contains(&format!("({queue})) -> UR_RESULT_SUCCESS; ")), "{log}");
    assert!(lines[1].contains(".flags = 0}"), "{log}");
    assert!(lines[5].contains("INVALID_NULL_HANDLE") && lines[5].ends_with(": hQueue is null"));
}

#[test]
fn the_layer_logs_to_standard_error_when_it_has_no_file() {
    let log = Run::idle(|| drop(queue())).with("RUR_TRACE", "").stderr();
    assert!(log.contains("<--- urQueueRelease(.hQueue = 0x"), "{log}");
}

#[test]
fn each_init_is_logged_once_although_the_first_starts_the_layer() {
    let program = || (0..2).for_each(|_| drop([Runtime::new().unwrap(), Runtime::new().unwrap()]));
    let log = Run::idle(program).with("RUR_TRACE", "").stderr();
    let count = |call: &str| log.matches(&format!("<--- {call}(")).count();
    assert!(
        count("urLoaderInit") > 1 && count("urLoaderInit") == count("urLoaderTearDown"),
        "{log}"
    );
}
