//! Graphs that queues capture, and their executable copies. `capture.rs` has the rules of a
//! capture.
//!
//! Adapters see none of this: a graph's work is the [`Commands`] of a command buffer.
//! A graph's lock comes before that of an executable graph or a command buffer.
//!
//! An executable graph runs on any queue of its context, each time after its previous run. A dump
//! is in Graphviz's DOT, with a node for each call.

mod capture;
mod nodes;
mod session;

pub use capture::*;
pub use nodes::Content;

use self::nodes::Nodes;
use self::session::Session;
use super::args::{self, Releasing};
use super::outputs::{Events, Out};
use crate::adapter::{Adapter, Callback, Commands, Event, Queue};
use crate::object::{Kind, Tagged};
use crate::output::FileKind;
use crate::sys::{
    Backend, Bool, Command, ExpExecutableGraphHandle, ExpGraphDestructionCallback, ExpGraphHandle,
};
use crate::{Object, Ref, Result, ensure, error, lock};
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

pub struct Graph<A: Adapter> {
    state: Mutex<State<A>>,
    own: Arc<Farewell>,
    context: Ref<A::Context>,
    id: u64,
}

struct State<A: Adapter> {
    /// `None` until the first capture, which tells the device.
    nodes: Option<Nodes<A>>,
    session: Option<Session<A>>,
    /// A capture has ended badly, so the graph may lack commands.
    is_broken: bool,
    /// Those of the graphs whose commands it has taken.
    borrowed: Vec<Arc<Farewell>>,
}

pub struct Executable<A: Adapter> {
    /// `None` until it first runs, if its graph was never captured into.
    commands: Mutex<Option<A::Commands>>,
    farewells: Vec<Arc<Farewell>>,
    context: Ref<A::Context>,
}

/// A graph's destruction callbacks. They free its host tasks' data, so each copy of those waits.
#[derive(Default)]
struct Farewell(Mutex<Vec<Callback>>);

impl Drop for Farewell {
    fn drop(&mut self) {
        let callbacks = std::mem::take(&mut *lock(&self.0));
        callbacks.into_iter().for_each(|callback| callback());
    }
}

// SAFETY: a backend has one adapter.
unsafe impl<A: Adapter> Tagged for Graph<A> {
    const BACKEND: Backend = A::BACKEND;
    const KIND: Kind = Kind::Graph;
}

// SAFETY: a backend has one adapter.
unsafe impl<A: Adapter> Tagged for Executable<A> {
    const BACKEND: Backend = A::BACKEND;
    const KIND: Kind = Kind::ExecutableGraph;
}

impl<A: Adapter> Graph<A> {
    fn new(context: &Object<A::Context>) -> Ref<Self> {
        let state = State { nodes: None, session: None, is_broken: false, borrowed: Vec::new() };
        let id = NEXT_ID.fetch_add(1, Relaxed);
        Ref::new(Self { state: state.into(), own: Arc::default(), context: context.share(), id })
    }

    fn unbroken(&self) -> Result<MutexGuard<'_, State<A>>> {
        let state = lock(&self.state);
        ensure!(!state.is_broken, INVALID_GRAPH, "a capture into the graph has failed");
        Ok(state)
    }
}

static NEXT_ID: AtomicU64 = AtomicU64::new(1);

pub fn graph_create_exp<A: Adapter>(
    context: &Object<A::Context>,
    out: Out<ExpGraphHandle>,
) -> Result<()> {
    out.give(Graph::<A>::new(context))
}

/// Queues that still capture into it run their commands again.
pub fn graph_destroy_exp<A: Adapter>(graph: Releasing<Graph<A>>) -> Result<()> {
    if let Some(graph) = graph.release()? {
        lock(&graph.state).abandon();
    }
    Ok(())
}

pub fn graph_is_empty_exp<A: Adapter>(graph: &Object<Graph<A>>, out: Out<Bool>) -> Result<()> {
    out.set(graph.unbroken()?.nodes.as_ref().is_none_or(|it| it.commands.count() == 0).into())
}

pub fn graph_get_id_exp<A: Adapter>(graph: &Object<Graph<A>>, out: Out<u64>) -> Result<()> {
    out.set(graph.id)
}

pub unsafe fn graph_set_destruction_callback_exp<A: Adapter>(
    graph: &Object<Graph<A>>,
    callback: ExpGraphDestructionCallback,
    data: *mut c_void,
) -> Result<()> {
    let callback = callback.0.ok_or_else(|| args::null_pointer("pfnCallback"))?;
    let data = data.expose_provenance();
    // SAFETY: the ABI lets the runtime call it once with `data`.
    lock(&graph.own.0).push(Box::new(move || unsafe { callback(data as *mut c_void) }));
    Ok(())
}

pub fn graph_dump_contents_exp<A: Adapter>(graph: &Object<Graph<A>>, path: &CStr) -> Result<()> {
    const DOT: FileKind = FileKind { name: "a graph in DOT", start: "digraph", marker: "{" };
    let nodes = lock(&graph.state).nodes.as_ref().map(Nodes::in_dot).unwrap_or_default();
    let path = OsStr::from_bytes(path.to_bytes());
    DOT.write(path.as_ref(), &format!("digraph graph_{} {{\n{nodes}}}\n", graph.id))
        .map_err(|cause| error!(UNKNOWN, "cannot write {path:?}: {cause}"))
}

/// The copy stays as it is, whatever is captured later.
pub fn graph_instantiate_graph_exp<A: Adapter>(
    graph: &Object<Graph<A>>,
    out: Out<ExpExecutableGraphHandle>,
) -> Result<()> {
    let state = graph.unbroken()?;
    let copy = |nodes: &Nodes<A>| -> Result<_> {
        let mut commands = A::Commands::create(&graph.context, &nodes.device)?;
        commands.append_all(&nodes.commands, &[]);
        Ok(commands)
    };
    out.give(Ref::new(Executable::<A> {
        commands: state.nodes.as_ref().map(copy).transpose()?.into(),
        farewells: state.borrowed.iter().chain([&graph.own]).cloned().collect(),
        context: graph.context.clone(),
    }))
}

/// The ABI forbids it while the graph runs. libsycl does not wait, so this does.
pub fn graph_executable_graph_destroy_exp<A: Adapter>(
    graph: Releasing<Executable<A>>,
) -> Result<()> {
    let Some(graph) = graph.release()? else { return Ok(()) };
    let end = lock(&graph.commands).as_ref().and_then(Commands::end);
    if let Some(Err(error)) = end.map(|end| A::Event::wait(&[&end])) {
        // The handle is gone, and a caller who saw a failure would destroy it again.
        super::report::fail(A::BACKEND, "urGraphExecutableGraphDestroyExp", error);
    }
    Ok(())
}

pub unsafe fn enqueue_graph_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    graph: &Object<Executable<A>>,
    events: Events<A>,
) -> Result<()> {
    const COMMAND: Command = Command::ENQUEUE_GRAPH_EXP;
    let (context, device, _) = queue.home();
    ensure!(context.is(&graph.context), INVALID_QUEUE, "the queue is of another context");
    let with_commands = |act: &mut dyn FnMut(&mut A::Commands) -> Result<()>| {
        let mut commands = lock(&graph.commands);
        match &mut *commands {
            Some(commands) => act(commands),
            vacant => act(vacant.insert(A::Commands::create(context, device)?)),
        }
    };
    if events.are_captured(queue) {
        let lend = |take: &mut dyn FnMut(&A::Commands)| {
            with_commands(&mut |it| {
                take(it);
                Ok(())
            })
        };
        let into = events.capture(queue, COMMAND, Content::All(&lend))?;
        lock(&into.state).borrowed.extend(graph.farewells.iter().cloned());
        return Ok(());
    }
    let (order, mut event) = (events.order(COMMAND, false), None);
    // SAFETY: the ABI keeps the commands' memory valid until they end, and their kernels sound.
    with_commands(&mut |it| unsafe { it.submit(queue, &order) }.map(|end| event = end))?;
    events.give(event)
}
