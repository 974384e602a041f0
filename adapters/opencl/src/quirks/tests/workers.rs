//! The rows about the threads of Intel's CPU driver.

use super::*;
use crate::quirks::{Company, Completion, spares};
use rur_adapter_common::sync::{Fence, timeout};
use std::sync::mpsc::{Sender, channel};
use std::time::Duration;
use ur_api::Object;
use ur_api::adapter::Event as _;

const OUT_OF_ORDER: QueueFlags = QueueFlags::OUT_OF_ORDER_EXEC_MODE_ENABLE;

fn fill(queue: &Object<Queue>, buffer: &Object<Mem>) -> Ref<crate::Event> {
    let work = Work::BufferFill { dst: At { buffer, offset: 0 }, pattern: &[1], size: 64 };
    let order =
        Order { after: &[], blocking: false, wants_event: true, command: Command::MEM_BUFFER_FILL };
    // SAFETY: the work has no addresses.
    unsafe { Queue::enqueue(queue, work, &order) }.unwrap().unwrap()
}

/// The hang comes only by chance. It needs a waiting thread that works, so that is watched.
#[test]
fn lost_waiters() {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
    static WORKER: AtomicU64 = AtomicU64::new(0);
    fn this_thread() -> u64 {
        // SAFETY: it has no conditions.
        unsafe { libc::pthread_self() }
    }
    extern "C" fn note_thread(_: *mut c_void) {
        WORKER.store(this_thread(), Relaxed);
    }
    if !has(Quirk::LostWaiters) {
        return;
    }
    assert!(survives("alone", &[], || {
        let buffer = buffer(64);
        let use_own_queue = || {
            fill(&Queue::create(buffer.context(), device(), OUT_OF_ORDER, None).unwrap(), &buffer)
        };
        let enters = |company: Company| company.wait_inside(|| ()).is_some();
        let beside = |first: Company, second| first.wait_inside(|| enters(second)).unwrap();
        assert!(beside(Company::InOrderWaiters, Company::InOrderWaiters));
        assert!(!beside(Company::InOrderWaiters, Company::Nobody));
        assert!(!beside(Company::Nobody, Company::InOrderWaiters));
        use_own_queue();
        crate::quirks::note_native_waiters();
        assert!(enters(Company::Nobody));
        std::thread::scope(|scope| _ = scope.spawn(use_own_queue));
        assert!(!enters(Company::Nobody));
    }));
    assert!(survives("beside another", &[], || {
        let queue = Bare::new().queue(device(), CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE).unwrap();
        for _ in 0..200 {
            // SAFETY: the function has no arguments.
            let event = command(&queue, |next| unsafe {
                let (run, none) = (Some(note_thread as unsafe extern "C" fn(_)), null_mut());
                enqueue!(api(), next, clEnqueueNativeKernel(run, none, 0, 0, null(), null_mut()))
            });
            let second = Completion { event, company: Company::Nobody };
            let wait = || queue.flush().and_then(|()| second.wait()).unwrap();
            Company::InOrderWaiters.wait_inside(wait).unwrap();
            assert!(![0, this_thread()].contains(&WORKER.swap(0, Relaxed)));
        }
        std::mem::forget(queue);
    }));
    assert!(survives("after another", &[], || {
        let gate = crate::driver::UserEvent::new(&buffer(64).context().driver.handle).unwrap();
        let later =
            Completion { event: gate.event().try_clone().unwrap(), company: Company::Nobody };
        std::thread::scope(|scope| {
            Company::Nobody.wait_inside(|| {
                scope.spawn(|| later.wait().unwrap());
                std::thread::sleep(Duration::from_millis(100));
            });
            // The place that this thread has left is taken again.
            let is_taken = || Company::InOrderWaiters.wait_inside(|| ()).is_none();
            let was_taken = timeout::poll_for(|| Duration::from_secs(20), is_taken);
            drop(gate);
            assert!(was_taken);
        });
    }));
}

#[test]
fn lost_workers() {
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| release_queues_of(device())))
    });
}

#[test]
fn lost_workers_of_a_sub_device() {
    let Ok(mut parts) = crate::Device::partition(device(), &Partition::Equally(1)) else { return };
    release_queues_of(&parts.swap_remove(0));
}

/// The bare driver would keep the lost worker for the other tests, so only rur is tried.
fn release_queues_of(device: &Object<crate::Device>) {
    // More than the driver has workers. Nothing here lends it this thread.
    for round in 0..20 + 2 * std::thread::available_parallelism().unwrap().get() {
        let context = Context::create(&[device]).unwrap();
        // SAFETY: there is no host memory.
        let buffer =
            unsafe { Mem::buffer(&context, MemFlags::READ_WRITE, 64, null_mut()) }.unwrap();
        let queue = Queue::create(&context, device, OUT_OF_ORDER, None).unwrap();
        // One that native code has known ends in another way.
        if round % 4 >= 2 {
            queue.native().unwrap();
        }
        let (event, (ends, has_ended)) = (fill(&queue, &buffer), channel());
        let has_ended =
            || has_ended.recv_timeout(Duration::from_secs(20)).expect("a worker is left");
        // The worker still has the command while it calls back.
        let linger = |ends: Sender<()>, _| {
            _ = ends.send(());
            std::thread::sleep(Duration::from_millis(3));
        };
        assert!(event.start().is_ok() && event.handle().notify(CL_COMPLETE, ends, linger).is_ok());
        let is_busy = round % 2 == 0;
        if !is_busy {
            has_ended();
            event.status().unwrap();
        }
        drop((event, queue, buffer, context));
        if is_busy {
            has_ended();
        }
    }
}

#[test]
fn spare_queues_and_contexts_serve_again_and_do_not_pile_up() {
    if !has(Quirk::LostWorkers) {
        return;
    }
    assert!(survives("alone", &[], || {
        let handles = |device: &Object<crate::Device>| {
            let context = Context::create(&[device]).unwrap();
            (
                context.raw(),
                Queue::create(&context, device, OUT_OF_ORDER, None).unwrap().handle().raw(),
            )
        };
        assert_eq!(handles(device()), handles(device()));
        let use_a_part = || {
            let part =
                crate::Device::partition(device(), &Partition::Equally(1)).unwrap().swap_remove(0);
            handles(&part);
            part.downgrade()
        };
        let first = use_a_part();
        assert!(first.is_alive());
        (0..spares::MOST_CONTEXTS).for_each(|_| _ = use_a_part());
        assert!(!first.is_alive());
    }));
}
