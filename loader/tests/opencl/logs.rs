use super::*;

fn fail_once() {
    assert!(build(&Context::new(&[&devices()[0]]).unwrap(), b"\x1b[2Jnot SPIR-V").is_err());
}

const LINE: &str = "<OPENCL>[ERROR]: urProgramCreateWithIL: this is not SPIR-V";

#[test]
fn nothing_is_logged_unless_asked_for() {
    assert!(isolated_with("", &[], fail_once).is_none_or(|log| log.is_empty()));
}

#[test]
fn a_failure_goes_to_its_adapters_logger_alone() {
    let log = isolated_with("", &[("UR_LOG_OPENCL", " Level: ERROR\r".as_ref())], fail_once);
    assert!(log.is_none_or(|log| log.starts_with(LINE) && log.lines().count() == 1));
    let log = isolated_with("", &[("UR_LOG_LOADER", "level:info".as_ref())], fail_once);
    assert!(log.is_none_or(|log| log.starts_with("<LOADER>[INFO]: rur") && !log.contains(LINE)));
}

#[test]
fn a_log_file_is_appended_to() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "earlier\n").unwrap();
    let value = format!("level:error;output:file,{}", file.path().display());
    if let Some(stderr) = isolated_with("", &[("UR_LOG_OPENCL", value.as_ref())], fail_once) {
        assert_eq!(stderr, "");
        assert!(std::fs::read_to_string(&file).unwrap().starts_with(&format!("earlier\n{LINE}")));
    }
}

#[test]
fn a_bad_setting_gets_one_message_and_the_program_runs_on() {
    let variables = [
        ("UR_LOG_OPENCL", "level:error;output:file,/nonexistent/log".as_ref()),
        ("UR_LOG_LOADER", "level:loud".as_ref()),
        ("UR_ENABLE_LAYERS", "ur_layer_asan".as_ref()),
    ];
    if let Some(stderr) = isolated_with("", &variables, fail_once) {
        assert_eq!(stderr.lines().count(), 3, "{stderr}");
        for words in [
            "cannot write \"/nonexistent/log\"",
            "\"loud\" is none of the levels",
            "device sanitizers",
        ] {
            assert!(stderr.contains(words), "{stderr}");
        }
    }
}
