//! Level Zero's results as UR's errors.

use ur_api::sys::Code;
use ur_api::{Error, Result, error};
use ze_sys::*;

#[inline]
pub fn check(result: ze_result_t, function: &'static str) -> Result<()> {
    if result == ZE_RESULT_SUCCESS { Ok(()) } else { Err(failure(result, function)) }
}

#[cold]
pub fn missing(function: &'static str) -> Error {
    error!(UNSUPPORTED_FEATURE, "the Level Zero loader has no {function}")
}

#[cold]
fn failure(result: ze_result_t, function: &'static str) -> Error {
    let error = match translate(result) {
        // Polling gets this all the time, so it allocates nothing.
        _ if result == ZE_RESULT_NOT_READY => {
            Error::new(Code::INVALID_OPERATION, "the work has not ended")
        }
        Some((code, meaning)) => {
            Error::new(code, format!("{function} returned {result:?}: {meaning}"))
        }
        None => error!(ADAPTER_SPECIFIC, "{function} returned {result:?}"),
    };
    error.with_driver_code(result.0 as i32)
}

/// Whether the device has dropped its work, and takes no more.
pub fn is_lost(error: &Error) -> bool {
    matches!(error.code(), Code::DEVICE_LOST | Code::DEVICE_REQUIRES_RESET)
}

/// The results that are answers, and no failures.
pub trait Outcome<T> {
    /// `None` if the loader or the driver is too old for the function.
    fn if_offered(self) -> Result<Option<T>>;
    /// `None` for `ZE_RESULT_NOT_READY`.
    fn if_ready(self) -> Result<Option<T>>;
}

impl<T> Outcome<T> for Result<T> {
    fn if_offered(self) -> Result<Option<T>> {
        match self {
            // The loader answers `UNINITIALIZED` for an empty slot of the driver's table.
            Err(error)
                if matches!(
                    error.code(),
                    Code::UNSUPPORTED_FEATURE | Code::UNSUPPORTED_VERSION | Code::UNINITIALIZED
                ) =>
            {
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    #[inline]
    fn if_ready(self) -> Result<Option<T>> {
        match self {
            Err(error) if error.driver_code() == ZE_RESULT_NOT_READY.0 as i32 => Ok(None),
            other => other.map(Some),
        }
    }
}

macro_rules! results {
    ($($result:ident => $code:ident, $meaning:literal;)*) => {
        fn translate(result: ze_result_t) -> Option<(Code, &'static str)> {
            match result {
                $($result => Some((Code::$code, $meaning)),)*
                _ => None,
            }
        }
    };
}

results! {
    ZE_RESULT_ERROR_ADDRESS_NOT_FOUND => INVALID_MEM_OBJECT, "no allocation has the address";
    ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING => COMMAND_LIST_NOT_CAPTURING, "no graph is being recorded";
    ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE => COMPILER_NOT_AVAILABLE, "the driver misses a library, such as its compiler";
    ZE_RESULT_ERROR_DEVICE_IN_LOW_POWER_STATE => DEVICE_IN_LOW_POWER_STATE, "the device is asleep";
    ZE_RESULT_ERROR_DEVICE_LOST => DEVICE_LOST, "the device hung, was reset or was removed";
    ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET => DEVICE_REQUIRES_RESET, "the device needs a reset";
    ZE_RESULT_ERROR_GRAPH_CAPTURE_INVALIDATED => GRAPH_CAPTURE_INVALIDATED, "an earlier failure spoilt the recording";
    ZE_RESULT_ERROR_GRAPH_CAPTURE_MERGE_ATTEMPT => GRAPH_CAPTURE_MERGE_ATTEMPT, "the command would join two recordings";
    ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED => GRAPH_CAPTURE_UNSUPPORTED, "the command cannot be recorded";
    ZE_RESULT_ERROR_GRAPH_INTERNAL_EVENT => GRAPH_INTERNAL_EVENT, "the event exists only inside a graph";
    ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS => GRAPH_UNJOINED_FORKS, "a branch of the recording is not joined";
    ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE => HANDLE_OBJECT_IN_USE, "the object is still in use";
    ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS => DEVICE_NOT_AVAILABLE, "this user may not use the device";
    ZE_RESULT_ERROR_INVALID_ARGUMENT => INVALID_ARGUMENT, "the driver refuses an argument";
    ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE => INVALID_QUEUE, "the queue's engine cannot run the command";
    ZE_RESULT_ERROR_INVALID_ENUMERATION => INVALID_ENUMERATION, "the driver does not know a value or a flag";
    ZE_RESULT_ERROR_INVALID_FUNCTION_NAME => FUNCTION_ADDRESS_NOT_AVAILABLE, "the program exports no such function";
    ZE_RESULT_ERROR_INVALID_GLOBAL_NAME => INVALID_GLOBAL_NAME, "the program has no such global";
    ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION => INVALID_GLOBAL_WIDTH_DIMENSION, "the global size is impossible";
    ZE_RESULT_ERROR_INVALID_GRAPH => INVALID_GRAPH, "the graph is not valid";
    ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION => INVALID_WORK_GROUP_SIZE, "the local size is impossible";
    ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX => INVALID_KERNEL_ARGUMENT_INDEX, "the kernel has no such argument";
    ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE => INVALID_KERNEL_ARGUMENT_SIZE, "the parameter has another size";
    ZE_RESULT_ERROR_INVALID_KERNEL_ATTRIBUTE_VALUE => INVALID_KERNEL_ATTRIBUTE_VALUE, "the kernel cannot have that attribute";
    ZE_RESULT_ERROR_INVALID_KERNEL_HANDLE => INVALID_KERNEL, "the driver does not know the kernel";
    ZE_RESULT_ERROR_INVALID_KERNEL_NAME => INVALID_KERNEL_NAME, "the program has no such kernel";
    ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED => PROGRAM_UNLINKED, "the program has imports that are not linked";
    ZE_RESULT_ERROR_INVALID_NATIVE_BINARY => INVALID_NATIVE_BINARY, "the binary is not for this device";
    ZE_RESULT_ERROR_INVALID_NULL_HANDLE => INVALID_NULL_HANDLE, "a handle is null or stale";
    ZE_RESULT_ERROR_INVALID_NULL_POINTER => INVALID_NULL_POINTER, "a pointer is null";
    ZE_RESULT_ERROR_INVALID_SIZE => INVALID_SIZE, "a size is impossible";
    ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT => INVALID_SYNCHRONIZATION_OBJECT, "the event cannot be used so";
    ZE_RESULT_ERROR_MODULE_BUILD_FAILURE => PROGRAM_BUILD_FAILURE, "the program does not compile";
    ZE_RESULT_ERROR_MODULE_LINK_FAILURE => PROGRAM_LINK_FAILURE, "the program does not link";
    ZE_RESULT_ERROR_NOT_AVAILABLE => DEVICE_NOT_AVAILABLE, "the resource is in use, or was removed";
    ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => OUT_OF_DEVICE_MEMORY, "the device is out of memory";
    ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY => OUT_OF_HOST_MEMORY, "the host is out of memory";
    ZE_RESULT_ERROR_OVERLAPPING_REGIONS => OVERLAPPING_REGIONS, "the source and the target overlap";
    ZE_RESULT_ERROR_SURVIVABILITY_MODE_DETECTED => DEVICE_NOT_AVAILABLE, "the device's firmware needs repair";
    ZE_RESULT_ERROR_UNINITIALIZED => UNINITIALIZED, "no driver has started, or it lacks the function";
    ZE_RESULT_ERROR_UNKNOWN => UNKNOWN, "the driver gives no cause";
    ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT => UNSUPPORTED_ALIGNMENT, "the driver cannot keep the alignment";
    ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION => UNSUPPORTED_ENUMERATION, "the device does not support a value or a flag";
    ZE_RESULT_ERROR_UNSUPPORTED_FEATURE => UNSUPPORTED_FEATURE, "the driver lacks the feature";
    ZE_RESULT_ERROR_UNSUPPORTED_IMAGE_FORMAT => UNSUPPORTED_IMAGE_FORMAT, "the device lacks the image format";
    ZE_RESULT_ERROR_UNSUPPORTED_SIZE => UNSUPPORTED_SIZE, "the size is beyond the device";
    ZE_RESULT_ERROR_UNSUPPORTED_VERSION => UNSUPPORTED_VERSION, "the driver is too old";
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_core_error_has_a_code_and_a_sentence() {
        let errors =
            ze_result_t::ALL.iter().filter(|(_, name)| name.starts_with("ZE_RESULT_ERROR_"));
        let unmapped: Vec<_> = errors.filter(|(result, _)| translate(*result).is_none()).collect();
        assert!(unmapped.is_empty(), "{unmapped:?}");
    }

    #[test]
    fn an_unknown_result_keeps_its_number() {
        let error = failure(ze_result_t(0x1234), "zeInit");
        assert_eq!((error.code(), error.driver_code()), (Code::ADAPTER_SPECIFIC, 0x1234));
    }
}
