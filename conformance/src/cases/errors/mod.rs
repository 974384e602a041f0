//! One case for each entry point, which provokes every error that the spec gives it.
//!
//! It takes a valid call, makes one mistake in it for each error, checks the code and the message,
//! and then makes the valid call. `conformance/errors.toml` has the mistakes, and a reason for each
//! error that no caller can provoke. A parameter with a new name may need a value in `valid.rs`.

mod bindless;
mod call;
mod captured;
mod ordered;
mod recorded;
mod shared;
mod spec;
mod valid;

use super::*;
use call::{Call, Kept};
use ur_api::reflect::Type;

/// An entry point's case stands with the first object that is named by a part of its name.
const OBJECTS: [(&str, &[&str]); 17] = [
    ("capture", &["Graph"]),
    ("command_buffer", &["CommandBuffer"]),
    ("native", &["NativeHandle"]),
    ("loader", &["urLoader", "urAdapter"]),
    ("partition", &["urDevicePartition"]),
    ("device", &["urDevice", "urPlatform"]),
    ("context", &["urContext"]),
    ("memory", &["VirtualMem", "PhysicalMem", "P2P", "Bindless", "MemHandleExp"]),
    ("pool", &["USMPool"]),
    ("usm", &["USM"]),
    ("kernel", &["Kernel"]),
    ("image", &["Image", "Sampler"]),
    ("buffer", &["Mem"]),
    ("program", &["Program", "GlobalVariable"]),
    ("queue", &["Queue"]),
    ("event", &["urEvent"]),
    ("command", &[""]),
];

pub fn cases() -> impl Iterator<Item = Case> {
    let takes_arguments = |function: &&EntryPoint| !params_of(function.name).is_empty();
    unsupported::on_any_backend().filter(takes_arguments).map(|function| {
        let has = |part: &&str| function.name.contains(part);
        let object = OBJECTS.iter().find(|it| it.1.iter().any(has)).map_or("", |it| it.0);
        let path = format!("{object}::{}_gives_each_error", function.name).leak();
        Case { path, needs: &[Need::Checks], body: Body::Errors(function) }
    })
}

/// Makes each mistake in turn, and then the valid call: so it was the mistake that was refused, and
/// that has done no harm.
pub unsafe fn check(t: &Rig, function: &'static EntryPoint) {
    // Validation keeps no freed memory of a context that an earlier case has imported.
    let own = (has_layers() && function.name.contains("USM")).then(|| Rig::new(&[t.device]));
    let t = own.as_ref().unwrap_or(t);
    let kept = Kept::default();
    let mut call = Call::new(t, function, &kept);
    call.make_valid();
    let mut faults = Vec::new();
    for error in spec::errors_of(function.name) {
        let rule = spec::rule_for(function.name, call.params, &error).expect("it has no rule");
        let expected = code_named(&error.code);
        let under_layers = rule.with_layers.iter().filter(|_| has_layers());
        for mistake in rule.mistakes.iter().chain(under_layers) {
            let is_undefined = ["foreign", "stale"].iter().any(|word| mistake.contains(word));
            if !is_rur() && (is_undefined || !error.has_cause()) {
                continue;
            }
            // A crash is reported with the last lines.
            println!("{mistake}");
            let status = call.with(mistake).send();
            if status.code != expected {
                faults.push(format!("`{mistake}` gives {:?}, not {expected:?}", status.code));
            } else if let Some(name) =
                error.when.as_ref().and_then(|it| it.strip_prefix("NULL == "))
            {
                status.is(expected).naming(name);
            } else {
                status.is(expected);
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    call.send().ok();
    t.finish();
    undo(&call);
}

pub fn has_in_words(function: &str, code: &str) -> bool {
    spec::errors_of(function).iter().any(|error| error.code == code && error.in_words > 0)
}

fn code_named(name: &str) -> Code {
    let name = format!("UR_RESULT_ERROR_{name}");
    Code(Code::ENUMERATION.values.iter().find(|it| it.c_name == name).expect(&name).value)
}

/// Gives back what the valid call has made or retained.
unsafe fn undo(call: &Call) {
    let (t, function) = (call.t, call.function.name);
    if function.ends_with("Retain") || function.ends_with("RetainExp") {
        let mut release = call.clone();
        release.function =
            entry_points().find(|it| it.name == function.replace("Retain", "Release")).unwrap();
        release.send().ok();
    }
    if function == "urLoaderInit" {
        urLoaderTearDown().ok();
    }
    let outputs = call.params.iter().filter(|it| it.usage.written && !it.usage.optional);
    for output in outputs.filter(|it| matches!(it.ty, Type::Pointer(_))) {
        let made = *call.get::<*const *mut c_void>(output.c_name());
        let status = match output.c_name() {
            "phLoaderConfig" => LoaderConfigHandle(made).release(),
            "phDevice" => DeviceHandle(made).release(),
            "phContext" => ContextHandle(made).release(),
            "phMem" | "phBuffer" => MemHandle(made).release(),
            "phSampler" => SamplerHandle(made).release(),
            "phProgram" => ProgramHandle(made).release(),
            "phKernel" => KernelHandle(made).release(),
            "phQueue" => QueueHandle(made).release(),
            "phEvent" => EventHandle(made).release(),
            "phCommandBuffer" => ExpCommandBufferHandle(made).release(),
            "phSignalEvent" => EventHandle(made).release(),
            "phPhysicalMem" => PhysicalMemHandle(made).release(),
            "ppPool" | "pPool" if function.contains("Create") => UsmPoolHandle(made).release(),
            "ppMem" if function.contains("IPC") => urIPCCloseMemHandleExp(t.context, made),
            "ppMem" => urUSMFree(t.context, made),
            "phGraph" if function == "urGraphCreateExp" => urGraphDestroyExp(ExpGraphHandle(made)),
            "phExecGraph" => urGraphExecutableGraphDestroyExp(ExpExecutableGraphHandle(made)),
            "ppStart" => urVirtualMemFree(t.context, made, call.get("size")),
            "ppRetMap" => enqueue!(urEnqueueMemUnmap(t.queue, call.get("hBuffer"), made)),
            "ppRetMem" => urBindlessImagesFreeMappedLinearMemoryExp(t.context, t.device, made),
            "phImageMem" => urBindlessImagesImageFreeExp(t.context, t.device, made as usize),
            "phImage" => {
                urBindlessImagesSampledImageHandleDestroyExp(t.context, t.device, made as usize)
            }
            "phExternalMem" => {
                let external = ExpExternalMemHandle(made);
                urBindlessImagesReleaseExternalMemoryExp(t.context, t.device, external)
            }
            _ => continue,
        };
        status.ok();
    }
    t.finish();
}
