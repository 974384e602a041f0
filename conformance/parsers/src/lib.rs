//! What must hold for any input to rur's parsers. The script `fuzz` searches for an input where it
//! does not, and `tests/seeded.rs` tries the same inputs in every run.

#[path = "../../../tools/rur/src/doctor/icd_text.rs"]
mod icd_text;
#[path = "../../../loader/src/core/log/settings.rs"]
mod log_settings;
#[allow(dead_code)]
#[path = "../../../adapters/common/src/usm/setting.rs"]
mod pool_setting;

use rur::core::select::{Selection, sycl::AllowList};
use rur_report::Report;
use rur_translate::{Target, translate};
use std::ffi::OsStr;
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use ur_api::spirv;
use ur_api::sys::{Backend, Code};

/// The error is the parser's refusal.
pub type Verdict = Result<(), String>;

pub struct Parser {
    pub name: &'static str,
    /// Panics if a rule is broken.
    check: fn(&[u8]) -> Verdict,
    /// Inputs that it accepts.
    pub seeds: &'static [&'static [u8]],
    /// The documented limit in bytes. A trace's is for one event.
    pub limit: usize,
}

impl Parser {
    /// A refusal has words, none of which can drive a terminal.
    pub fn check(&self, input: &[u8]) -> Verdict {
        (self.check)(input).inspect_err(|refusal| {
            assert!(!refusal.is_empty() && !refusal.contains(char::is_control), "{refusal:?}")
        })
    }
}

pub const PARSERS: &[Parser] = &[
    Parser {
        name: "selector",
        check: selector,
        seeds: &[
            b"opencl:gpu,cpu;level_zero:0.1.*;!opencl:2",
            b" *:* ; !ext_oneapi_level_zero:fpga",
        ],
        limit: 64 << 10,
    },
    Parser {
        name: "filter",
        check: |input| selection(b"", input).map(drop),
        seeds: &[b"opencl:gpu:0,level_zero,cpu,host,*:acc:1"],
        limit: 64 << 10,
    },
    Parser {
        name: "allow-list",
        check: allow_list,
        seeds: &[b"BackendName:opencl,DeviceType:gpu,DeviceVendorId:0x8086|DeviceName:{{A(b|c)*}}"],
        limit: 64 << 10,
    },
    Parser {
        name: "log",
        check: log,
        seeds: &[b"level:debug;flush:error;output:file,/a b;fileline:1", b"Output: stdout"],
        limit: 64 << 10,
    },
    Parser {
        name: "validation",
        check: validation,
        seeds: &[b"fail,backtrace; log=/a b", b"no-kernels,unwritten,suppress=a"],
        limit: 64 << 10,
    },
    Parser {
        name: "trace-calls",
        check: |input| rur_tracing::select_calls(&String::from_utf8_lossy(input)).map(drop),
        seeds: &[b"urEnqueue*,-*Prefetch; UR*Event*Wait"],
        limit: 16 << 10,
    },
    Parser {
        name: "layers",
        check: layers,
        seeds: &[b"UR_LAYER_TRACING, ur_layer_full_validation;"],
        limit: 4 << 10,
    },
    Parser {
        name: "usm-pool",
        check: |input| {
            let parsed = pool_setting::parse(&String::from_utf8_lossy(input));
            parsed.map(drop).map_err(|error| error.message().to_owned())
        },
        seeds: &[b"512M", b" 2 GiB", b"off"],
        limit: 64,
    },
    Parser {
        name: "icd",
        check: icd,
        seeds: &[
            b"/lib/a.so\n",
            b"\xef\xbb\xbf# mine\r\n \"a.so\"\r\n",
            b"\xff\xfea\0.\0s\0o\0\n\0",
        ],
        limit: 8 << 10,
    },
    Parser {
        name: "spirv",
        check: module,
        seeds: &[
            include_bytes!("../../kernels/caller.spv"),
            include_bytes!("../../kernels/globals.spv"),
        ],
        limit: 2 << 30,
    },
    Parser {
        name: "translator",
        check: translation,
        seeds: &[
            include_bytes!("../../kernels/basic.spv"),
            include_bytes!("../../kernels/constants.spv"),
            include_bytes!("../../kernels/globals.spv"),
        ],
        limit: rur_translate::MAX_MODULE_BYTES,
    },
    Parser {
        name: "trace",
        check: trace,
        seeds: &[include_bytes!("../../../tools/report/tests/version-1.json")],
        limit: 1 << 20,
    },
];

fn selection(selector: &[u8], filter: &[u8]) -> Result<Option<Selection>, String> {
    let parsed = Selection::from_values(OsStr::from_bytes(selector), OsStr::from_bytes(filter));
    parsed.map_err(|error| {
        assert_eq!(error.code(), Code::INVALID_VALUE);
        error.message().to_owned()
    })
}

/// libsycl is handed the normal form, which must mean the same.
fn selector(input: &[u8]) -> Verdict {
    let Some(parsed) = selection(input, b"")? else { return Ok(()) };
    let again = selection(parsed.normal_form().as_bytes(), b"").unwrap().unwrap();
    assert_eq!(again.normal_form(), parsed.normal_form());
    for backend in [Backend::OPENCL, Backend::LEVEL_ZERO] {
        assert_eq!(again.may_match(backend), parsed.may_match(backend));
    }
    Ok(())
}

fn allow_list(input: &[u8]) -> Verdict {
    let parsed = AllowList::parse(&String::from_utf8_lossy(input), None);
    parsed.map(drop).map_err(|error| error.message().to_owned())
}

fn log(input: &[u8]) -> Verdict {
    let parse = |bytes: &[u8]| log_settings::Settings::parse(OsStr::from_bytes(bytes));
    let settings = parse(input)?;
    assert_eq!(parse(&[b" ", input, b"\r\n"].concat()), Ok(settings));
    Ok(())
}

fn validation(input: &[u8]) -> Verdict {
    let mut verdict = Ok(());
    let options = rur_validation::Options::parse(input, |it| verdict = Err(it.to_owned()));
    assert!(options.log.is_none_or(|path| path.is_absolute()));
    verdict
}

fn layers(input: &[u8]) -> Verdict {
    rur::core::layers_named(OsStr::from_bytes(input)).into_iter().try_for_each(|found| {
        found.map(|name| assert!(rur_layers::names().any(|known| known == name)))
    })
}

/// Where the doctor sees no flaw, a loader must read the same name.
fn icd(input: &[u8]) -> Verdict {
    let (name, flaws) = icd_text::parse(input)?;
    let line = input.strip_suffix(b"\n").unwrap_or(input);
    let loaders = line.split(|byte| *byte == 0).next().unwrap_or_default();
    assert_eq!(flaws.is_empty(), name == loaders, "{flaws:?}");
    Ok(())
}

/// The byte order makes no difference, and what is accepted is not when a byte is missing.
fn module(input: &[u8]) -> Verdict {
    let check = |bytes: &[u8]| spirv::check(bytes, spirv::Version { major: 1, minor: 4 }, "it");
    check(input).map_err(|error| error.message().to_owned())?;
    let swapped: Vec<_> = input.chunks(4).flat_map(|word| word.iter().rev()).copied().collect();
    assert!(check(&swapped).is_ok() && check(&input[..input.len() - 1]).is_err());
    Ok(())
}

/// Whatever the module's strings hold, the source is plain text that includes no file.
fn translation(input: &[u8]) -> Verdict {
    let outcomes = [Target::POCL_3, Target::INTEL_CPU, Target::NVIDIA].map(|target| {
        let source = translate(&[input], &[], &target).map_err(|error| error.to_string())?.source;
        assert!(source.bytes().all(|byte| byte == b'\n' || (b' '..=b'~').contains(&byte)));
        assert!(!source.contains("#include") && rur_translate::inspect(input).is_ok());
        Ok(())
    });
    let [.., verdict] = outcomes;
    verdict
}

/// It does not matter where the reads end, and names stay text.
fn trace(input: &[u8]) -> Verdict {
    let report = Report::read(input).map_err(|error| format!("{error:#}"))?;
    let text = report.text();
    assert_eq!(Report::read(BufReader::with_capacity(7, input)).unwrap().text(), text);
    assert!(!text.contains(|next: char| next.is_control() && next != '\n'), "{text:?}");
    assert_eq!(report.html().matches("<script").count(), 2);
    Ok(())
}
