//! The memory in which processes see the signals of a shared event.
//!
//! Each signal has a ticket, which holds a slot from when it is queued until it has run. The memory
//! is a System V segment: it costs no file descriptor, and the kernel frees it with its last user.

use crate::poll::poll_for;
use crate::{Error, Result, ensure, error};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::hash::{BuildHasher, RandomState};
use std::os::unix::fs::MetadataExt;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::Duration;

/// The first word of a [`Key`]. Its last byte is the version of the key and the [`Layout`].
const FORMAT: u64 = u64::from_le_bytes(*b"rur-evt1");
/// A further signal waits until one of that many has run.
const SLOTS: usize = 1020;

/// What another process needs: [`FORMAT`], the segment's number, and its token.
pub type Key = [u64; 3];

#[repr(C)]
struct Layout {
    /// Tells the segment from a later one of the same number.
    token: AtomicU64,
    /// The creator's PID namespace. Only there do the slots' process numbers mean anything.
    namespace: AtomicU64,
    tickets: AtomicU64,
    /// The latest signal: its ticket's number in the high half, and its slot in the low one.
    latest: AtomicU64,
    /// Zero, or a ticket's number in the high half, and in the low one its process or zero.
    slots: [AtomicU64; SLOTS],
}

pub struct Board {
    memory: NonNull<Layout>,
    pub key: Key,
    knows_processes: bool,
}

// SAFETY: the memory holds only atomics, and stays attached until the drop.
unsafe impl Send for Board {}
// SAFETY: as above.
unsafe impl Sync for Board {}

fn pid_namespace() -> Option<u64> {
    std::fs::metadata("/proc/self/ns/pid").ok().map(|it| it.ino())
}

fn attach(segment: libc::c_int) -> std::io::Result<NonNull<Layout>> {
    // SAFETY: the kernel picks addresses that nothing uses.
    let address = unsafe { libc::shmat(segment, std::ptr::null(), 0) };
    let memory = NonNull::new(address.cast()).filter(|_| address as isize != -1);
    memory.ok_or_else(std::io::Error::last_os_error)
}

fn wait_until(is_over: impl FnMut() -> bool) {
    poll_for(|| Duration::MAX, is_over);
}

impl Board {
    pub fn create() -> Result<Self> {
        let failure =
            |cause| error!(OUT_OF_RESOURCES, "no System V shared memory for the event: {cause}");
        // SAFETY: it takes no pointer.
        let segment = unsafe { libc::shmget(libc::IPC_PRIVATE, size_of::<Layout>(), 0o600) };
        if segment < 0 {
            return Err(failure(std::io::Error::last_os_error()));
        }
        let memory = attach(segment);
        // SAFETY: this command reads no buffer. Linux lets others attach until the last has gone.
        unsafe { libc::shmctl(segment, libc::IPC_RMID, std::ptr::null_mut()) };
        let (token, namespace) = (RandomState::new().hash_one(segment), pid_namespace());
        let key = [FORMAT, segment as u64, token];
        let board =
            Self { memory: memory.map_err(failure)?, key, knows_processes: namespace.is_some() };
        board.layout().token.store(token, SeqCst);
        board.layout().namespace.store(namespace.unwrap_or(0), SeqCst);
        Ok(board)
    }

    pub fn open(key @ [format, segment, token]: Key) -> Result<Self> {
        ensure!(format == FORMAT, INVALID_VALUE, "the handle is of no event that rur has shared");
        let gone = || {
            error!(
                INVALID_VALUE,
                "the shared event is gone, or is of another user or IPC namespace"
            )
        };
        let segment = segment.try_into().map_err(|_| gone())?;
        let memory = attach(segment).map_err(|_| gone())?;
        let mut board = Self { memory, key, knows_processes: false };
        // SAFETY: zeros are a valid description, and the call fills it.
        let size = unsafe {
            let mut description: libc::shmid_ds = std::mem::zeroed();
            libc::shmctl(segment, libc::IPC_STAT, &mut description);
            description.shm_segsz
        };
        if size != size_of::<Layout>() || board.layout().token.load(SeqCst) != token {
            return Err(gone());
        }
        board.knows_processes = pid_namespace() == Some(board.layout().namespace.load(SeqCst));
        Ok(board)
    }

    fn layout(&self) -> &Layout {
        // SAFETY: the segment is attached, has been found to have this size, and any bits are valid.
        unsafe { self.memory.as_ref() }
    }

    /// A ticket for a signal that is about to be queued.
    pub fn claim(self: &Arc<Self>) -> Claim {
        let Layout { tickets, slots, .. } = self.layout();
        let number = tickets.fetch_add(1, SeqCst) % u64::from(u32::MAX) + 1;
        let process = if self.knows_processes { std::process::id() } else { 0 };
        let mark = number << 32 | u64::from(process);
        let take = |old, slot: &AtomicU64| slot.compare_exchange(old, mark, SeqCst, SeqCst).is_ok();
        let take_over = |slot: &AtomicU64| {
            let old = slot.load(SeqCst);
            self.has_lost_process(old) && take(old, slot)
        };
        let mut slot = 0;
        wait_until(|| {
            let free = slots.iter().position(|it| take(0, it));
            free.or_else(|| slots.iter().position(take_over)).inspect(|it| slot = *it).is_some()
        });
        Claim(Ticket { board: self.clone(), slot, mark })
    }

    /// The ticket of the latest signal, unless that has run.
    pub fn pending(self: &Arc<Self>) -> Option<Ticket> {
        let latest = self.layout().latest.load(SeqCst);
        let slot = latest as u32 as usize;
        let mark = self.layout().slots.get(slot)?.load(SeqCst);
        (mark != 0 && mark >> 32 == latest >> 32).then(|| Ticket {
            board: self.clone(),
            slot,
            mark,
        })
    }

    /// Whether the process in a slot's `mark` is known to have ended.
    fn has_lost_process(&self, mark: u64) -> bool {
        let process = i32::try_from(mark as u32).ok().and_then(Pid::from_raw);
        let Some(process) = process.filter(|_| self.knows_processes) else { return false };
        match pidfd_open(process, PidfdFlags::empty()) {
            // It is readable once the process has ended, also before its parent has asked.
            Ok(it) => {
                poll(&mut [PollFd::new(&it, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
            }
            Err(cause) => cause == Errno::SRCH,
        }
    }
}

impl Drop for Board {
    fn drop(&mut self) {
        // SAFETY: we have attached it, and nothing borrows it any more.
        unsafe { libc::shmdt(self.memory.as_ptr().cast()) };
    }
}

/// Names one signal.
#[derive(Clone)]
pub struct Ticket {
    board: Arc<Board>,
    slot: usize,
    mark: u64,
}

impl PartialEq for Ticket {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.board, &other.board) && self.mark == other.mark
    }
}

impl Ticket {
    fn is_pending(&self) -> bool {
        self.board.layout().slots[self.slot].load(SeqCst) == self.mark
    }

    /// Makes it the event's latest signal.
    pub fn publish(&self) {
        self.board.layout().latest.store(self.mark >> 32 << 32 | self.slot as u64, SeqCst);
    }

    /// Fails if the signal will never run.
    pub fn check(&self) -> Result<()> {
        // In this order, since a process may end just after its signal.
        match self.board.has_lost_process(self.mark) && self.is_pending() {
            true => Err(self.abandoned()),
            false => Ok(()),
        }
    }

    #[cold]
    fn abandoned(&self) -> Error {
        let process = self.mark as u32;
        error!(INVALID_EVENT, "process {process} has ended before its signal of the shared event")
    }

    /// Returns once the signal has run, or never will.
    pub fn wait(&self) {
        wait_until(|| !self.is_pending() || self.board.has_lost_process(self.mark));
    }
}

/// Its signal counts as run once this is dropped.
pub struct Claim(Ticket);

impl Claim {
    pub fn ticket(&self) -> Ticket {
        self.0.clone()
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.0.board.layout().slots[self.0.slot].store(0, SeqCst);
    }
}
