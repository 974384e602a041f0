//! Eight threads share queues, a kernel, memory and the events that order the work on it.

use crate::driver::DRIVER;
use crate::prelude::*;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

const THREADS: u32 = 8;
const FIRST_PART: u32 = 100_000;
const ALL: u32 = 1_000_000;
const CELLS: usize = 16;

/// Pools keep as many objects as were once in use together, which depends on the scheduler. The
/// rarest operation that makes objects comes about 2,000 times, and most come 10,000 times.
const SPARE_OBJECTS: i64 = 1000;
const SPARE_BYTES: i64 = 2 << 20;

/// How many commands may be queued on a cell before one is waited for.
const DEPTH: u32 = 8;

type Numbers = [u32; 4];

/// Memory on the device, what it holds once its last command has ended, and that command.
struct Cell<'a> {
    memory: Usm<'a>,
    expected: Numbers,
    last: Owned<EventHandle>,
    depth: u32,
}

struct Shared<'a> {
    t: &'a Rig,
    queues: [Owned<QueueHandle>; 3],
    kernel: Owned<KernelHandle>,
    cells: Vec<Mutex<Cell<'a>>>,
    name: String,
}

// SAFETY: that every function may be called from many threads is what is tested.
unsafe impl Sync for Shared<'_> {}

/// Callbacks that are set and have not yet run.
static PENDING: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" fn note_end(event: EventHandle, _: ExecutionInfo, _: *mut c_void) {
    assert!(is_complete(event));
    PENDING.fetch_sub(1, Relaxed);
}

impl Shared<'_> {
    /// Another thread may release the cell's own reference at any moment.
    unsafe fn last_event(&self, cell: usize) -> Owned<EventHandle> {
        let cell = self.cells[cell].lock().unwrap();
        cell.last.retain().ok();
        Owned::new(*cell.last)
    }

    /// Appends to the cell's commands, which only their events keep in order.
    unsafe fn append(
        &self,
        index: usize,
        queue: QueueHandle,
        command: impl FnOnce(&mut Cell, EventHandle) -> Owned<EventHandle>,
    ) {
        let mut cell = self.cells[index].lock().unwrap();
        let after = *cell.last;
        cell.last = command(&mut cell, after);
        cell.depth += 1;
        let is_deep = cell.depth > DEPTH;
        drop(cell);
        if is_deep {
            self.check(index, queue);
        }
    }

    unsafe fn scale(&self, cell: usize, queue: QueueHandle, kernel: KernelHandle, number: u32) {
        self.append(cell, queue, |cell, after| {
            let factor = number | 1;
            cell.expected = cell.expected.map(|it| it.wrapping_mul(factor).wrapping_add(number));
            let launch = self.t.launch(kernel, &[4], args![&cell.memory, factor, number]);
            launch.on(queue).after(&[after]).submit()
        });
    }

    unsafe fn check(&self, cell: usize, queue: QueueHandle) {
        let (mut cell, mut got) = (self.cells[cell].lock().unwrap(), Numbers::default());
        let (to, from, after) = (target(&mut got), cell.memory.start, *cell.last);
        let copy =
            create(|out| urEnqueueUSMMemcpy(queue, Bool::FALSE, to, from, 16, 1, &after, out));
        copy.retain().ok();
        (cell.last, cell.depth) = (Owned::new(*copy), 0);
        let expected = cell.expected;
        drop(cell);
        wait(&[*copy]);
        assert_eq!(got, expected);
    }

    /// The ranges are thousandths of all operations.
    unsafe fn operate(&self, random: u64) {
        let (t, number) = (self.t, (random >> 32) as u32);
        let (cell, queue) = (number as usize % CELLS, *self.queues[(number >> 8) as usize % 3]);
        match (random >> 8) % 1000 {
            0..100 => self.scale(cell, queue, *self.kernel, number),
            100..110 => self.append(cell, queue, |cell, after| {
                cell.expected[..2].fill(number);
                let (to, pattern) = (cell.memory.start, [number]);
                create(|out| urEnqueueUSMFill(queue, to, 4, source(&pattern), 8, 1, &after, out))
            }),
            110..120 => self.append(cell, queue, |_, after| {
                create(|out| urEnqueueEventsWait(queue, 1, &after, out))
            }),
            120..125 => self.check(cell, queue),
            125..130 => {
                PENDING.fetch_add(1, Relaxed);
                let (event, callback) = (self.last_event(cell), EventCallback(Some(note_end)));
                urEventSetCallback(*event, ExecutionInfo::COMPLETE, callback, null_mut()).ok();
            }
            130..132 => self.scale(cell, queue, *t.kernel(c"scale"), number),
            132..134 => self.check(cell, *t.new_queue(QueueFlags::empty())),
            134..136 => assert_eq!(t.read::<u32>(*t.buffer(&[number])), [number]),
            136..138 => urQueueFinish(queue).ok(),
            138..150 => urQueueFlush(queue).ok(),
            150..170 => {
                let (kind, size) = (USM_KINDS[number as usize % 3], 1 + (number >> 20) as usize);
                let memory = output(|out| t.try_alloc(kind, null(), size, out));
                assert_eq!(info((t.context, memory), OfPointer::TYPE), kind);
                urUSMFree(t.context, memory).ok();
            }
            170..400 => {
                let status = info(*self.last_event(cell), OfEvent::COMMAND_EXECUTION_STATUS);
                assert_ne!(status, EventStatus::ERROR);
            }
            400..600 => assert_eq!(info(*self.last_event(cell), OfEvent::CONTEXT), t.context),
            600..700 => assert_eq!(info(*self.kernel, OfKernel::NUM_ARGS), 3),
            700..800 => assert_eq!(info(t.device, OfDevice::NAME), self.name),
            _ => {
                queue.retain().ok();
                assert_eq!(info(*Owned::new(queue), OfQueue::DEVICE), t.device);
            }
        }
    }

    /// Returns the bytes on the heap and the driver's objects, once all is quiet again.
    unsafe fn run(&self, operations: u32) -> (i64, i64) {
        std::thread::scope(|scope| {
            for thread in 0..THREADS {
                let next = |it: &u64| Some(it.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1));
                let randoms = std::iter::successors(Some(u64::from(operations + thread)), next);
                let own = randoms.take((operations / THREADS) as usize);
                scope.spawn(move || own.for_each(|it| self.operate(it ^ it >> 29)));
            }
        });
        (0..CELLS).for_each(|cell| self.check(cell, self.t.queue));
        self.queues.iter().for_each(|queue| urQueueFinish(**queue).ok());
        eventually("all callbacks have run", || PENDING.load(Relaxed) == 0);
        let heap = libc::mallinfo2();
        ((heap.uordblks + heap.hblkhd) as i64, DRIVER.live())
    }
}

pub unsafe fn a_million_operations_are_right_and_leave_nothing() {
    // Up to its limit the pool may keep what it likes, and the default is far away.
    std::env::set_var("RUR_USM_POOL", "256K");
    let runtime = Runtime::start();
    {
        let t = &Rig::new(&runtime.devices()[..1]);
        let cell = |_| {
            let last = create(|out| urEnqueueEventsWait(t.queue, 0, null(), out));
            Mutex::new(Cell { memory: t.usm(&[1u32; 4]), expected: [1; 4], last, depth: 0 })
        };
        let (plain, free) = (QueueFlags::empty(), QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE);
        let shared = Shared {
            t,
            queues: [plain, plain, free].map(|flags| t.new_queue(flags)),
            kernel: t.kernel(c"scale"),
            cells: (0..CELLS).map(cell).collect(),
            name: info(t.device, OfDevice::NAME),
        };
        let (early, late) = (shared.run(FIRST_PART), shared.run(ALL - FIRST_PART));
        println!("heap bytes and driver objects: {early:?} at {FIRST_PART}, {late:?} at {ALL}");
        assert!(late.0 <= early.0 + SPARE_BYTES && late.1 <= early.1 + SPARE_OBJECTS);
    }
    eventually("the driver has no object left", || DRIVER.live() == 0);
}
