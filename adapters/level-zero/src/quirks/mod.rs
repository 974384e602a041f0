//! Where drivers go wrong or fall short: one table.
//!
//! A row's comment has the evidence and names its tests, which are cases of the conformance suite.
//! Its summary has the remedy, and `rur ls --verbose` shows it. Code asks [`Platform::has_quirk`],
//! and never for a driver's version.

use crate::Platform;
use crate::device::{Device, Properties};
use crate::driver::ZeDevice;
use ur_api::adapter::Platform as _;
use ze_sys::*;

/// The version 1.3.24595.
const INTEL_22_43: u32 = 0x0103_6013;
/// The version 1.3.30000, of the middle of 2024.
const INTEL_WITH_CACHE: u32 = 0x0103_7530;
/// The build 33276.
const INTEL_25_13: u32 = 0x0103_81fc;
/// The build 36711.
const INTEL_26_01: u32 = 0x0103_8f67;

macro_rules! table {
    ($($(#[$evidence:meta])* $name:ident: $summary:literal, |$driver:ident| $applies:expr;)*) => {
        #[derive(Clone, Copy)]
        pub enum Quirk {
            $($(#[$evidence])* $name,)*
        }

        const SUMMARIES: &[(Quirk, &str)] = &[$((Quirk::$name, $summary)),*];

        impl Platform {
            pub fn has_quirk(&self, quirk: Quirk) -> bool {
                match quirk {
                    $(Quirk::$name => { let $driver = self; $applies })*
                }
            }
        }
    };
}

table! {
    /// In-order lists came with API 1.7. Intel's drivers of 2025 have them and report 1.6, but
    /// they also list counter-based events, which need them.
    /// Tests: `a_driver_of_api_1_6_with_counter_based_events_has_in_order_lists`,
    /// `a_driver_of_api_1_6_without_them_orders_by_events`.
    NoInOrderLists: "has no in-order command lists; rur orders commands by events",
        |it| it.version < ZE_API_VERSION_1_7 && it.has_quirk(Quirk::NoCounterBasedEvents);

    /// Intel's 22.43 adds a new list's heap to the resident memory of its engine, and does not take
    /// the engine's lock for that. A submission to any other list of the engine then corrupts the
    /// host's heap. The release that mended it is not known.
    /// Test: `threads_make_queues_while_another_launches`, which also runs on API 1.3.
    RacyListCreation: "may crash if it makes a command list during a submission; rur keeps the two apart",
        |it| it.has_quirk(Quirk::NoInOrderLists);

    /// Intel's 22.43 lacks the extension.
    /// Test: `launches_leak_no_event_on_an_old_driver`.
    NoCounterBasedEvents: "has no counter-based events; rur resets events to use them again",
        |it| !it.has(ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME);

    /// On a chip with `isDcFlushAllowed`, Intel's driver flushes at a signal only for an ordinary
    /// event: see `isFlushRequiredForSignal`. A copy engine, and a host that polls, then read stale
    /// memory. The host's wait does flush, but on the first device of the event's pool.
    /// Tests: `a_copy_engine_reads_what_a_kernel_wrote_on_an_a770`,
    /// `a_wait_for_an_event_shows_what_the_second_card_wrote`,
    /// `a_status_of_complete_shows_what_the_kernel_wrote`, `a_chip_that_needs_flushes_gets_events_that_flush`.
    UnflushedCounterEvents: "flushes no cache for a counter-based event; rur uses ordinary events",
        |it| !it.has_quirk(Quirk::NoCounterBasedEvents)
            && it.devices().iter().any(|device| device.properties.needs_flushes);

    /// Intel's 22.43 lacks the extension. Its function came into the loader's tables with API 1.9.
    /// Test: `on_an_old_driver_the_list_goes_to_a_command_queue`.
    NoNestedLists: "cannot append a recorded list to an immediate one; rur runs it on a command queue",
        |it| !it.has(ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME) || it.version < ZE_API_VERSION_1_9;

    /// Free policies are an extension, and a plain free does not wait.
    /// Test: `queued_work_keeps_what_it_uses_on_an_old_driver`.
    NoFreePolicies: "has no free that waits for native work; rur waits for its own work",
        |it| !it.has(ZE_MEMORY_FREE_POLICIES_EXT_NAME);

    /// `zeDeviceSynchronize` came with API 1.14, and nothing else reaches a queue of native code's.
    /// Test: `native_work_keeps_its_memory_on_a_driver_with_no_device_wait`.
    NoDeviceWait: "cannot wait for native code's queues; rur reuses no memory once native code has the context",
        |it| it.version < ZE_API_VERSION_1_14 || !ZeDevice::can_synchronize();

    /// That advice came with API 1.7.
    /// Test: `advice_to_prefer_the_host_is_kept_from_an_older_driver`.
    NoAdviceForHost: "knows no advice to prefer the host's memory; rur drops that hint",
        |it| it.version < ZE_API_VERSION_1_7;

    /// The timer's frequency can be asked for since API 1.2.
    /// Test: `a_driver_that_tells_no_frequency_has_the_tick_that_it_states`.
    RoundedTimer: "rounds its timer's tick to whole nanoseconds; rur's profiles use that length",
        |it| it.version < ZE_API_VERSION_1_2;

    /// Linking several inputs into one module is an extension.
    /// Test: `two_compiled_modules_link_into_one_that_calls_across`, which also runs without it.
    NoStaticLinking: "cannot link modules statically; rur links them dynamically",
        |it| !it.has(ZE_MODULE_PROGRAM_EXP_NAME);

    /// The global offset is an extension.
    /// Test: `without_the_extension_a_global_offset_is_refused_and_other_launches_work`.
    NoGlobalOffset: "has no global offset; rur refuses a launch with one",
        |it| !it.has(ZE_GLOBAL_OFFSET_EXP_NAME);

    /// Intel's adapter keeps shared memory from the copy engines of the Arc A-series, whose device
    /// ids start so, and gives speed as the reason.
    /// Test: the step `ze-calls`.
    SlowSharedCopies: "copies shared memory slowly on a copy engine; rur uses a compute engine",
        |it| it.devices().iter().any(|gpu| gpu.is_intels() && gpu.properties.core.deviceId >> 8 == 0x56);

    /// Intel's 22.43, whose version is 1.3.24595, reports SPIR-V 1.2 and takes up to 1.4. Given 1.5,
    /// it ends the process with the status 1. Later releases have not been tried.
    /// Test: `spirv_that_would_end_the_process_is_kept_from_an_old_driver`.
    ExitsOnNewSpirv: "ends the process on SPIR-V after 1.4; rur refuses that first",
        |it| it.is_intels() && it.release <= INTEL_22_43;

    /// Intel's driver got a cache for Level Zero between February and April 2024, by the thread
    /// `intel/compute-runtime#703`.
    /// Tests: the steps `program-cache` and `cache-states`, on 22.43 and on ze-soft as an old driver.
    NoProgramCache: "keeps no built programs; rur keeps them in its own cache",
        |it| it.is_intels() && it.release < INTEL_WITH_CACHE;

    /// Before 26.01, Intel's driver maps width x height x depth bytes of a region in ordinary memory,
    /// whatever its pitches: see `getTotalSizeForCopyRegion`. The last rows then lie outside.
    /// Test: `rows_of_ordinary_memory_reach_an_older_driver_one_by_one`.
    UnmappedGaps: "maps too little ordinary memory for rows with gaps; rur copies each row",
        |it| it.is_intels() && it.release < INTEL_26_01;

    /// To wait for a counter-based event, Intel's driver maps the counter of the card that signals it,
    /// and aborts if that fails: see `getDeviceCounterAllocForResidency`. On a chip that needs no
    /// flush it makes a counter of an ordinary event too: see `handleCounterBasedEventOperations`.
    /// Tests: `two_b580_take_turns_without_peer_access`, `a_b580_and_an_integrated_gpu_take_turns`.
    CountersNeedPeers: "may abort if a card waits for one that is no peer; rur waits on the host",
        |it| it.is_intels() && !it.has_quirk(Quirk::NoInOrderLists);

    /// On Alchemist and Ponte Vecchio cards the CPU makes short copies to and from device memory, and
    /// first waits inside the call for the list and the events: see `performCpuMemcpy`.
    /// Test: `a_small_copy_behind_queued_work_does_not_block_on_an_a770`.
    CpuCopies: "blocks in a short copy until earlier work ends; rur queues it as a region",
        |it| it.has_intels(|gpu| !gpu.is_integrated() && gpu.generation == Some(12));

    /// From Xe2 on, 26.14 stages a copy of ordinary memory that has no wait list, and 25.13 does not:
    /// see `isValidForStagingTransfer`. The call reads an upload's source at once, whatever the list
    /// has yet to write there, and waits for a download.
    /// Tests: `an_upload_reads_ordinary_memory_only_after_earlier_work_on_a_b580`,
    /// `a_copy_of_ordinary_memory_behind_queued_work_does_not_block_on_lunar_lake`.
    StagedCopies: "reads or awaits ordinary memory inside a copy's call; rur gives the copy a wait list",
        |it| it.release > INTEL_25_13 && it.has_intels(|gpu| gpu.generation >= Some(20));

    // The remedies for the rest guard every driver, so a row only tells who is known to need it.

    /// Intel's driver prints a kernel's output, reuses fill patterns and flushes some caches only
    /// in a wait for the list or for the command's own event.
    /// Tests: `a_finish_waits_once_for_a_used_list_even_if_its_work_is_known_to_have_ended`,
    /// `the_driver_sees_one_wait_for_an_event_that_a_later_one_vouches_for`.
    OutputOnlyAfterWaits: "prints a kernel's output only in a wait; rur waits even for work that has ended",
        |it| it.is_intels();

    /// Before Xe3P, the lists of one engine feed one ring, where a wait holds up all that is behind
    /// it: see `getCsrForOrdinalAndIndex`.
    /// Tests: `a_host_task_holds_up_no_other_queue_on_an_a770`, `a_host_task_may_wait_for_another_queue`.
    SharedRings: "stalls a whole engine at a queued wait; rur keeps work behind a host task on the host",
        |it| it.is_intels();

    /// Intel's driver removes the one mapping that starts at the address, whatever the size.
    /// Test: `the_driver_is_told_of_each_mapping_that_an_unmap_covers`.
    UnmapsOneMapping: "unmaps only the first mapping of a range; rur unmaps each",
        |it| it.is_intels();

    /// Intel's driver cuts a value to the size of its parameter, and reports no error.
    /// Test: `an_argument_needs_its_index_and_its_size`.
    TruncatesArguments: "cuts an argument that is too long; rur refuses one of over eight bytes",
        |it| it.is_intels();

    /// Intel's 22.43, of API 1.3, tells a page size and then refuses to reserve addresses.
    /// Test: `a_driver_that_refuses_to_reserve_has_no_virtual_memory`.
    RefusesReservations: "may refuse the virtual memory that it seems to have; rur tries it first",
        |it| it.is_intels() && it.version <= ZE_API_VERSION_1_3;
}

impl Platform {
    /// A driver has no name, so its devices' vendor stands for it.
    fn is_intels(&self) -> bool {
        self.devices().iter().any(|device| device.is_intels())
    }

    fn has_intels(&self, is_meant: impl Fn(&Properties) -> bool) -> bool {
        self.devices().iter().any(|device| device.is_intels() && is_meant(&device.properties))
    }
}

/// What the table says of a device's driver, given the device's native handle.
pub fn quirks_of(native: usize) -> Vec<&'static str> {
    let Ok(device) = Device::find(native) else { return Vec::new() };
    SUMMARIES.iter().filter(|row| device.platform.has_quirk(row.0)).map(|row| row.1).collect()
}
