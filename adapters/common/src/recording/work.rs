//! The owned form of a [`Work`].

use super::Recorder;
use super::launch::{Home, Launch, listed};
use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::sync::Arc;
use ur_api::adapter::{
    Adapter, Args, At, Global, Mem, NdRange, Order, Pixel, Queue, Rect, Update, Work,
};
use ur_api::{Object, Ref, Result, ensure, error};

/// It keeps the work's objects alive, but not the memory at its addresses. Clones share all.
pub struct Recorded<A: Adapter>(Kind<A>);

enum Kind<A: Adapter> {
    Launch(Arc<Launch<A>>),
    Plain(Arc<Plain<A>>),
    Other(Arc<Enqueue<A>>),
}

type Enqueue<A> = dyn Fn(&Object<<A as Adapter>::Queue>, &Order<A>) -> Result<Option<Ref<<A as Adapter>::Event>>>
    + Send
    + Sync;

/// Work that has only numbers, addresses and references, with the owners of what those refer to.
struct Plain<A: Adapter> {
    work: ManuallyDrop<Work<'static, A>>,
    _mems: Vec<Ref<A::Mem>>,
    _pattern: Option<Arc<[u8]>>,
    _global: Option<(Ref<A::Program>, Arc<CStr>)>,
}

// SAFETY: the work is only read, and its addresses go to the driver alone.
unsafe impl<A: Adapter> Send for Plain<A> {}
// SAFETY: as for `Send`.
unsafe impl<A: Adapter> Sync for Plain<A> {}

impl<A: Adapter> Plain<A> {
    fn new(context: &Object<A::Context>, work: Work<A>) -> Result<Self> {
        // SAFETY: each reference below gets an owner in `self`, and leaves only with its lifetime.
        let mut work = unsafe { std::mem::transmute::<Work<A>, Work<'static, A>>(work) };
        let mems = match &work {
            Work::Marker
            | Work::Barrier
            | Work::Timestamp
            | Work::HostTask(_)
            | Work::UsmCopy { .. }
            | Work::UsmCopy2D { .. }
            | Work::UsmFill { .. }
            | Work::UsmFill2D { .. }
            | Work::UsmPrefetch { .. }
            | Work::UsmAdvise { .. }
            | Work::GlobalRead { .. }
            | Work::GlobalWrite { .. } => vec![],
            Work::BufferRead { src: At { buffer: mem, .. }, .. }
            | Work::BufferWrite { dst: At { buffer: mem, .. }, .. }
            | Work::BufferFill { dst: At { buffer: mem, .. }, .. }
            | Work::RectRead { src: Rect { memory: mem, .. }, .. }
            | Work::RectWrite { dst: Rect { memory: mem, .. }, .. }
            | Work::ImageRead { src: Pixel { image: mem, .. }, .. }
            | Work::ImageWrite { dst: Pixel { image: mem, .. }, .. } => vec![mem.share()],
            Work::BufferCopy { src, dst, .. } => vec![src.buffer.share(), dst.buffer.share()],
            Work::RectCopy { src, dst, .. } => vec![src.memory.share(), dst.memory.share()],
            Work::ImageCopy { src, dst, .. } => vec![src.image.share(), dst.image.share()],
            _ => return Err(error!(INVALID_OPERATION, "this kind of command cannot be recorded")),
        };
        let are_own = mems.iter().all(|mem| mem.context().is(context));
        ensure!(are_own, INVALID_MEM_OBJECT, "the buffer or image is of another context");
        let (mut own_pattern, mut global) = (None, None);
        match &mut work {
            Work::BufferFill { pattern, .. }
            | Work::UsmFill { pattern, .. }
            | Work::UsmFill2D { pattern, .. } => {
                // SAFETY: as above.
                *pattern = unsafe { &*Arc::as_ptr(own_pattern.insert(Arc::from(*pattern))) };
            }
            Work::GlobalRead { src: Global { program, name, .. }, .. }
            | Work::GlobalWrite { dst: Global { program, name, .. }, .. } => {
                let (_, own) = global.insert((program.share(), Arc::from(*name)));
                // SAFETY: as above.
                *name = unsafe { &*Arc::as_ptr(own) };
            }
            _ => {}
        }
        Ok(Self {
            work: ManuallyDrop::new(work),
            _mems: mems,
            _pattern: own_pattern,
            _global: global,
        })
    }

    fn work(&self) -> Work<'_, A> {
        // SAFETY: `new` takes only work that owns nothing, of which a copy is as good.
        unsafe { std::ptr::from_ref::<Work<A>>(&self.work).cast::<Work<A>>().read() }
    }
}

impl<A: Recorder> Recorded<A> {
    /// Refuses work that can run only once, such as the end of a mapping.
    pub fn new(home: Home<A>, work: Work<A>) -> Result<Self> {
        match work {
            Work::Launch { kernel, range, args } => Self::launch(home, kernel, *range, args),
            _ => Ok(Self(Kind::Plain(Arc::new(Plain::new(home.0, work)?)))),
        }
    }

    /// The kernel's present arguments stand in for those that `args` lacks. The range may be empty.
    pub fn launch(
        home: Home<A>,
        kernel: &Object<A::Kernel>,
        range: NdRange,
        args: Args<A>,
    ) -> Result<Self> {
        Ok(Self(Kind::Launch(Arc::new(Launch::new(home, kernel, range, &listed(args)?)?))))
    }

    /// Anything else. Each run calls `enqueue`, which keeps the rules of [`Queue::enqueue`].
    pub fn other(
        enqueue: impl Fn(&Object<A::Queue>, &Order<A>) -> Result<Option<Ref<A::Event>>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self(Kind::Other(Arc::new(enqueue)))
    }

    pub(super) fn updated(&self, home: Home<A>, update: Update<A>) -> Result<Self> {
        let Kind::Launch(launch) = &self.0 else { unreachable!("the edge updates only launches") };
        Ok(Self(Kind::Launch(Arc::new(launch.updated(home, update)?))))
    }

    /// The addresses of a launch's pointer arguments that are not null. Other work has none.
    pub fn launch_pointers(&self) -> impl Iterator<Item = usize> {
        let launch = if let Kind::Launch(launch) = &self.0 { Some(launch) } else { None };
        launch.into_iter().flat_map(|launch| launch.pointers())
    }

    /// `None` if it may do something else at each run.
    pub fn work(&self) -> Option<Work<'_, A>> {
        match &self.0 {
            Kind::Launch(launch) => launch.is_fixed().then(|| launch.work()),
            Kind::Plain(plain) => Some(plain.work()),
            Kind::Other(_) => None,
        }
    }

    /// # Safety
    /// As for [`Queue::enqueue`].
    #[inline]
    pub unsafe fn enqueue(
        &self,
        queue: &Object<A::Queue>,
        order: &Order<A>,
    ) -> Result<Option<Ref<A::Event>>> {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.0 {
                Kind::Launch(launch) => A::Queue::enqueue(queue, launch.work(), order),
                Kind::Plain(plain) => A::Queue::enqueue(queue, plain.work(), order),
                Kind::Other(enqueue) => enqueue(queue, order),
            }
        }
    }
}

impl<A: Adapter> Clone for Recorded<A> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Kind::Launch(launch) => Kind::Launch(launch.clone()),
            Kind::Plain(plain) => Kind::Plain(plain.clone()),
            Kind::Other(enqueue) => Kind::Other(enqueue.clone()),
        })
    }
}
