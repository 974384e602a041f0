//! Device memory that two processes share.

use super::*;
use crate::harness::ze::Soft;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;

const NUMBERS: usize = 256;

pub unsafe fn handle_of(t: &Rig, memory: *mut c_void) -> (*mut c_void, usize) {
    t.require(OfDevice::IPC_MEMORY_SUPPORT_EXP);
    only_if(!is_simulated(), "the device has memory that can be exported");
    let mut size = 0;
    (output(|out| urIPCGetMemHandleExp(t.context, memory, out, &mut size)), size)
}

/// The handle as another process gets it.
unsafe fn bytes_of(t: &Rig, memory: *mut c_void) -> Vec<u8> {
    let (handle, size) = handle_of(t, memory);
    let bytes = std::slice::from_raw_parts(handle.cast::<u8>(), size).to_vec();
    urIPCPutMemHandleExp(t.context, handle).ok();
    bytes
}

unsafe fn open(t: &Rig, handle: &[u8], out: *mut *mut c_void) -> Status {
    urIPCOpenMemHandleExp(t.context, t.device, source(handle), handle.len(), out)
}

unsafe fn numbers_at(t: &Rig, memory: *mut c_void) -> [u32; NUMBERS] {
    let mut numbers = [0; NUMBERS];
    t.copy(target(&mut numbers), memory, size_of_val(&numbers));
    numbers
}

struct Line(UnixStream);

impl Line {
    fn send(&self, message: &[u8]) {
        (&self.0).write_all(&[&[message.len() as u8], message].concat()).unwrap();
    }

    fn receive(&self) -> Vec<u8> {
        let read = |length| {
            let mut bytes = vec![0; length];
            (&self.0).read_exact(&mut bytes).expect("the other process has failed");
            bytes
        };
        read(read(1)[0].into())
    }
}

/// Shares a block that the pool has used before, the middle of one, and one cut from a slab.
unsafe fn export(soft: &Soft, line: &Line) {
    let t = soft.rig();
    drop(t.usm(&[0u32; NUMBERS]));
    let (reused, long) = (t.usm(&[1u32; NUMBERS]), t.usm(&[2u32; 3 * NUMBERS]));
    let pool = create(|out| urUSMPoolCreate(t.context, &mut Default::default(), out));
    let cut = [3u32, 4].map(|number| {
        let memory =
            output(|out| urUSMDeviceAlloc(t.context, t.device, null(), *pool, 4 * NUMBERS, out));
        t.copy(memory, source(&[number; NUMBERS]), 4 * NUMBERS);
        memory
    });
    let shared = [reused.start, long.at(4 * NUMBERS), cut[1]];
    shared.iter().for_each(|memory| line.send(&bytes_of(&t, *memory)));
    line.receive();
    assert_eq!(shared.map(|it| numbers_at(&t, it)), [17, 27, 47].map(|it| [it; NUMBERS]));
    assert_eq!([long.start, cut[0]].map(|it| numbers_at(&t, it)), [[2; NUMBERS], [3; NUMBERS]]);
    drop(reused);
    let _next = t.usm(&[99u32; NUMBERS]);
    line.send(b"freed");
    line.receive();
    cut.into_iter().for_each(|memory| urUSMFree(t.context, memory).ok());
}

unsafe fn import(soft: &Soft, line: &Line) -> Vec<u8> {
    let t = soft.rig();
    let (handles, kernel) = ([(); 3].map(|()| line.receive()), t.kernel(c"scale"));
    let opened = handles.each_ref().map(|handle| output(|out| open(&t, handle, out)));
    for memory in opened {
        assert_eq!(info((t.context, memory), OfPointer::TYPE), UsmType::DEVICE);
        t.launch(*kernel, &[NUMBERS], args![memory, 10, 7]).run();
    }
    line.send(b"scaled");
    line.receive();
    assert_eq!(numbers_at(&t, opened[0]), [17; NUMBERS], "memory that its owner has freed");
    // The close must not take the memory from this launch.
    t.launch(*kernel, &[NUMBERS], args![opened[1], 1, 0]).status().ok();
    opened.into_iter().for_each(|memory| urIPCCloseMemHandleExp(t.context, memory).ok());
    line.send(b"closed");
    handles[1].clone()
}

/// The child exports, since a process may always take descriptors from its child.
unsafe fn check_two_processes(settings: &str) {
    Soft::configure(settings);
    let (ours, theirs) = UnixStream::pair().unwrap();
    let child = libc::fork();
    if child == 0 {
        drop(ours);
        export(&Soft::start_as_configured(), &Line(theirs));
        libc::_exit(0);
    }
    drop(theirs);
    let (soft, mut status) = (Soft::start_as_configured(), -1);
    let handle = import(&soft, &Line(ours));
    assert_eq!((libc::waitpid(child, &mut status, 0), status), (child, 0));
    let t = soft.rig();
    let refusal = open(&t, &handle, unused());
    assert!(matches!(refusal.code, Code::INVALID_VALUE | Code::INVALID_ARGUMENT));
    refusal.is(refusal.code).naming(format!("process {child}"));
}

cases!(
    #[needs(Rur)]
    fn two_processes_compute_in_the_same_memory_if_the_driver_gives_a_bare_descriptor() {
        check_two_processes("profile=a770-25.13");
    }

    #[needs(Rur)]
    fn two_processes_compute_in_the_same_memory_if_the_driver_fetches_the_descriptor() {
        check_two_processes("profile=b580");
    }

    #[needs(Rur, Results)]
    fn another_context_opens_it_twice_and_sees_later_writes(t: &Rig) {
        let (memory, other) = (t.usm(&[1u32; NUMBERS]), Rig::new(&[t.device]));
        let handle = bytes_of(t, memory.start);
        let opened = [(); 2].map(|()| output(|out| open(&other, &handle, out)));
        t.launch(*t.kernel(c"scale"), &[NUMBERS], args![&memory, 5, 1]).run();
        for memory in opened {
            assert_eq!(numbers_at(&other, memory), [6; NUMBERS]);
            urIPCCloseMemHandleExp(other.context, memory).ok();
        }
    }

    #[needs(Rur)]
    fn a_handle_may_be_put_back_after_the_free(t: &Rig) {
        let (handle, _) = handle_of(t, t.usm(&[0u32]).start);
        urIPCPutMemHandleExp(t.context, handle).ok();
        urIPCPutMemHandleExp(t.context, handle).is(Code::INVALID_VALUE).naming("no handle");
    }

    #[needs(Rur)]
    fn other_memory_and_damaged_handles_are_refused(t: &Rig) {
        let (memory, shared) = (t.usm(&[0u32]), t.usm_of(UsmType::SHARED, &[0u32]));
        let handle = bytes_of(t, memory.start);
        for wrong in [shared.start, source(&handle)] {
            urIPCGetMemHandleExp(t.context, wrong, unused(), unused())
                .is(Code::INVALID_VALUE)
                .naming("no device allocation");
        }
        for (index, cause) in [(7, "version"), (23, "points past")] {
            let mut damaged = handle.clone();
            damaged[index] ^= 1;
            open(t, &damaged, unused()).is(Code::INVALID_VALUE).naming(cause);
        }
        let opened = output(|out| open(t, &handle, out));
        urUSMFree(t.context, opened).is(Code::INVALID_MEM_OBJECT).naming("another process");
        urIPCCloseMemHandleExp(t.context, memory.start).is(Code::INVALID_VALUE);
        urIPCCloseMemHandleExp(t.context, opened).ok();
    }
);
