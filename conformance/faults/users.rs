//! Counted init and teardown, and the order of releases.

use crate::driver::DRIVER;
use crate::prelude::*;

/// One reference to an object of each kind, as the call that gives it up.
pub type Releases = Vec<Box<dyn FnOnce() + Send>>;

/// Starts the runtime, and leaves work queued that uses each object.
pub unsafe fn busy_objects() -> Releases {
    fn release<H: Counted>(owned: Owned<H>) -> Box<dyn FnOnce() + Send> {
        let address = std::mem::ManuallyDrop::new(owned).as_ptr() as usize;
        // SAFETY: the closure owns the reference.
        Box::new(move || unsafe { H::from_ptr(address as _).release().ok() })
    }
    urLoaderInit(DeviceInitFlags::empty(), LoaderConfigHandle::NULL).ok();
    let runtime = Runtime::start();
    let t = Rig::new(&runtime.devices()[..1]);
    let (context, queue) = (t.context, t.new_queue(QueueFlags::empty()));
    let (program, buffer) = (t.built(spirv!("small")), t.buffer(&[0u32; 4096]));
    let kernel = kernel_of(*program, c"odds");
    let (image, sampler) = (t.image(RGBA8, image_2d(2, 2), &[0u32; 4]), t.any_sampler());
    let usm = output(|out| t.try_alloc(UsmType::DEVICE, null(), 4 * 4096, out)) as usize;
    // PoCL compiles at the first launch, and crashes if the process exits meanwhile.
    t.launch(*kernel, &[4096], args![*buffer]).run();
    t.launch(*kernel, &[4096], args![usm as *mut c_void]).on(*queue).status().ok();
    let event = t.launch(*kernel, &[4096], args![*buffer]).on(*queue).submit();
    let commands = t.commands(IN_ORDER);
    (0..2).for_each(|_| _ = commands.launch(*kernel, &[4096], args![*buffer], Place::default()));
    commands.finalize();
    commands.status(*queue).ok();
    urQueueFlush(*queue).ok();
    // A free takes the context's handle, so it has a reference of its own.
    let [context, of_usm] = [(); 2].map(|()| {
        context.retain().ok();
        Owned::new(context)
    });
    let (address, of_usm) = (of_usm.0 as usize, release(of_usm));
    vec![
        release(context),
        release(queue),
        release(program),
        release(kernel),
        release(buffer),
        release(image),
        release(sampler),
        release(event),
        release(commands.buffer),
        Box::new(move || {
            urUSMFree(ContextHandle(address as _), usm as _).ok();
            of_usm()
        }),
        Box::new(|| urLoaderTearDown().ok()),
    ]
}

/// Each seed gives another order.
pub fn shuffled(releases: Releases, seed: u32) -> Releases {
    let mut keyed: Vec<_> = noise(releases.len(), seed).into_iter().zip(releases).collect();
    keyed.sort_by_key(|(key, _)| *key);
    keyed.into_iter().map(|(_, release)| release).collect()
}

pub unsafe fn objects_go_in_any_order() {
    for seed in 0..if DRIVER.is_opencl { 12 } else { 200 } {
        shuffled(busy_objects(), seed).into_iter().for_each(|release| release());
        eventually("the driver has no object left", || DRIVER.live() == 0);
    }
}

unsafe fn use_briefly(t: &Rig) {
    let usm = t.usm(&[0u32]);
    assert_eq!(info((t.context, usm.start), OfPointer::TYPE), UsmType::DEVICE);
    let event = create(|out| urEnqueueEventsWait(t.queue, 0, null(), out));
    wait(&[*event]);
    assert!(is_complete(*event));
}

/// The count of users passes through zero again and again, with one of them about to init.
pub unsafe fn two_come_and_go_on_their_own() {
    std::env::set_var("UR_ENABLE_LAYERS", "UR_LAYER_FULL_VALIDATION");
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                for _ in 0..300 {
                    let runtime = Runtime::start();
                    use_briefly(&Rig::new(&runtime.devices()));
                }
            });
        }
    });
    urLoaderTearDown().is(Code::UNINITIALIZED);
    assert_eq!(DRIVER.live(), 0);
}

pub unsafe fn objects_outlive_the_last_teardown_and_init_works_again() {
    let devices = Runtime::start().devices();
    urAdapterGet(0, null_mut(), unused()).is(Code::UNINITIALIZED);
    let old = Rig::new(&devices);
    use_briefly(&old);
    let runtime = Runtime::start();
    assert_eq!(runtime.devices(), devices);
    use_briefly(&Rig::new(&devices));
    use_briefly(&old);
    drop((runtime, old));
    assert_eq!(DRIVER.live(), 0);
}
