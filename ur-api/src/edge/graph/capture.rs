//! A queue's capture: its beginning, the calls that go into the graph, and its end.
//!
//! Launches, copies, fills, hints, markers, barriers and host tasks are captured, and so are copies
//! of the commands of other graphs. These calls are refused, and the capture goes on without them:
//!
//! - one that blocks, a map or an unmap, since the host would need what has not run;
//! - a native command or a request for the queue's native handle, since the driver would run native
//!   work at once;
//! - an allocation or a free in queue order, since a graph owns no memory;
//! - a timestamp, since its event would never have a time.
//!
//! The event of a captured call orders later calls of the same capture, and nothing else. Its
//! status stays `QUEUED`, and the host cannot wait for it. Another queue of the same device that
//! waits for it becomes a fork, which the first queue must join before it ends the capture. A
//! captured call may also wait for an ordinary event, and then every run does.
//!
//! An end with an unjoined fork, or the last release of the first queue, spoils the graph, which
//! can then only be dumped or destroyed. Before oneAPI 2026.2, each refusal's code is
//! `INVALID_OPERATION`.

use super::session::{Member, Role, Session};
use super::{Content, Graph, Nodes};
use crate::adapter::{Adapter, Awaited, CommandEvent, Event, Queue, Work};
use crate::edge::args::FromRaw;
use crate::edge::outputs::{Events, Out};
use crate::object::WeakRef;
use crate::sys::{Bool, Code, Command, EventInfo, EventStatus, ExpGraphHandle};
use crate::{Error, Object, Ref, Result, ensure, error, lock};
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

/// Whether the program's release has the codes for a capture's refusals, which came with 2026.2.
pub static HAS_CAPTURE_CODES: AtomicBool = AtomicBool::new(false);

/// What the event of a captured call stands for.
pub struct CapturedCall<A: Adapter> {
    graph: WeakRef<Graph<A>>,
    node: u32,
    pub(crate) queue: Ref<A::Queue>,
}

#[cold]
fn refusal(code: Code, message: impl Into<String>) -> Error {
    let code = if HAS_CAPTURE_CODES.load(Relaxed) { code } else { Code::INVALID_OPERATION };
    Error::new(code, message.into())
}

/// For what a capturing queue cannot do.
#[cold]
pub(crate) fn not_captured(what: &str) -> Error {
    refusal(Code::GRAPH_CAPTURE_UNSUPPORTED, format!("{what} cannot be captured into a graph"))
}

#[cold]
pub(crate) fn not_an_event() -> Error {
    let message = "the event is of a captured command, and only orders others of its capture";
    refusal(Code::GRAPH_INTERNAL_EVENT, message)
}

fn two_captures() -> Error {
    refusal(Code::GRAPH_CAPTURE_MERGE_ATTEMPT, "the call would merge two captures")
}

fn begin<A: Adapter>(
    queue: &Object<A::Queue>,
    graph: &Object<Graph<A>>,
    owns_graph: bool,
) -> Result<()> {
    let (context, device, _) = queue.home();
    ensure!(context.is(&graph.context), INVALID_CONTEXT, "the graph is of another context");
    let state = &mut *graph.unbroken()?;
    ensure!(state.session.is_none(), INVALID_OPERATION, "a queue captures into the graph already");
    let is_new = state.nodes.is_none();
    let nodes = match &mut state.nodes {
        Some(nodes) => nodes,
        vacant => vacant.insert(Nodes::new(context, device)?),
    };
    ensure!(nodes.device.is(device), INVALID_DEVICE, "the graph was captured on another device");
    if !queue.capture().start(graph) {
        // The graph stays free for another device.
        state.nodes.take_if(|_| is_new);
        return Err(error!(INVALID_OPERATION, "the queue captures already"));
    }
    // A further capture comes after all that the graph has.
    let ends = (0..nodes.next()).filter(|node| !nodes.is_followed(*node)).collect();
    let members = vec![Member::new(queue, ends)];
    state.session = Some(Session { members, first_node: nodes.next(), owns_graph });
    Ok(())
}

pub fn queue_begin_graph_capture_exp<A: Adapter>(queue: &Object<A::Queue>) -> Result<()> {
    begin::<A>(queue, &Graph::new(queue.home().0), true)
}

pub fn queue_begin_capture_into_graph_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    graph: &Object<Graph<A>>,
) -> Result<()> {
    begin(queue, graph, false)
}

pub fn queue_end_graph_capture_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    GraphOutput(out): GraphOutput,
) -> Result<()> {
    let not_capturing = || refusal(Code::COMMAND_LIST_NOT_CAPTURING, "the queue does not capture");
    let graph = queue.capture().graph().ok_or_else(not_capturing)?;
    let mut state = lock(&graph.state);
    let has_begun = state.session.as_ref().ok_or_else(not_capturing)?.members[0].queue.is(queue);
    ensure!(has_begun, INVALID_OPERATION, "only the queue that has begun a capture can end it");
    let session = state.close().ok_or_else(not_capturing)?;
    // If every node of a fork is followed, each leads to one of the first queue.
    let mut forked = session.members[1..].iter().flat_map(|member| &member.open);
    if !forked.all(|node| state.nodes.as_ref().is_some_and(|it| it.is_followed(*node))) {
        state.is_broken = true;
        let message = "the queue has not waited for the last command of each fork";
        return Err(refusal(Code::GRAPH_UNJOINED_FORKS, message));
    }
    match session.owns_graph {
        true => out.give(graph.clone()),
        false => out.set(ExpGraphHandle(graph.as_ptr())),
    }
}

/// Room for a graph's handle, which is null until the call succeeds.
pub struct GraphOutput(Out<ExpGraphHandle>);

crate::edge::args::conversions! {
    [] raw, name = *mut ExpGraphHandle => GraphOutput {
        // SAFETY: passed on from the caller.
        unsafe {
            NonNull::new(raw).inspect(|place| place.write(ExpGraphHandle::NULL));
            Out::from_raw(raw, name).map(GraphOutput)
        }
    }
}

pub fn queue_get_graph_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    GraphOutput(out): GraphOutput,
) -> Result<()> {
    let graph = queue.capture().graph();
    let graph = graph.ok_or_else(|| error!(INVALID_OPERATION, "the queue does not capture"))?;
    out.set(ExpGraphHandle(graph.as_ptr()))
}

#[inline]
pub fn queue_is_graph_capture_enabled_exp<A: Adapter>(
    queue: &Object<A::Queue>,
    out: Out<Bool>,
) -> Result<()> {
    out.set(queue.capture().is_on().into())
}

/// Nobody can end a capture once the application has let go of the queue that has begun it.
pub(crate) fn abandon_capture<A: Adapter>(queue: &Object<A::Queue>) {
    let Some(graph) = queue.capture().graph() else { return };
    let mut state = lock(&graph.state);
    if state.session.as_ref().is_some_and(|it| it.members[0].queue.is(queue)) {
        state.abandon();
    }
}

/// The ordinary events of a wait list that have not ended. Every run waits for them.
fn pending<A: Adapter>(
    events: &[&Object<A::Event>],
    context: &Object<A::Context>,
) -> Result<Vec<Awaited<A>>> {
    let mut pending = Vec::new();
    for event in events {
        let its = event.info(EventInfo::CONTEXT)?;
        // SAFETY: a handle is as good as a size.
        let is_own = unsafe { its.sizes() }.eq([context.as_ptr().addr()]);
        ensure!(is_own, INVALID_EVENT_WAIT_LIST, "an event is of another context");
        if event.status()? != EventStatus::COMPLETE {
            pending.push(Awaited::Event(event.share()));
        }
    }
    Ok(pending)
}

impl<A: Adapter> Events<'_, A> {
    #[cold]
    #[inline(never)]
    pub(in crate::edge) fn capture_work(
        self,
        queue: &Object<A::Queue>,
        command: Command,
        blocking: bool,
        work: Work<A>,
    ) -> Result<()> {
        match work {
            _ if blocking => Err(self.refuse(queue, "a call that blocks")),
            Work::Unmap { .. } => Err(self.refuse(queue, "a mapping")),
            Work::Timestamp => Err(self.refuse(queue, "a timestamp")),
            _ => self.capture(queue, command, Content::Work(work)).map(drop),
        }
    }

    /// The error of a call that [is captured](Self::are_captured) and cannot be.
    #[cold]
    pub(in crate::edge) fn refuse(&self, queue: &Object<A::Queue>, what: &str) -> Error {
        if queue.capture().is_on() { not_captured(what) } else { not_an_event() }
    }

    /// Adds a node to the graph of the queue or of the wait list, and returns that graph.
    pub(in crate::edge) fn capture(
        self,
        queue: &Object<A::Queue>,
        command: Command,
        content: Content<A>,
    ) -> Result<Ref<Graph<A>>> {
        let (graph, node) = self.add_node(queue, command, content)?;
        if let Some(out) = self.out {
            out.give(event_of(&graph, node, queue, command))?;
        }
        Ok(graph)
    }

    /// Captures a barrier, whose event is not for the caller.
    pub(in crate::edge) fn capture_barrier(
        &self,
        queue: &Object<A::Queue>,
    ) -> Result<Ref<CommandEvent<A>>> {
        let command = Command::EVENTS_WAIT_WITH_BARRIER;
        let (graph, node) = self.add_node(queue, command, Content::Work(Work::Barrier))?;
        Ok(event_of(&graph, node, queue, command))
    }

    fn add_node(
        &self,
        queue: &Object<A::Queue>,
        command: Command,
        content: Content<A>,
    ) -> Result<(Ref<Graph<A>>, u32)> {
        let ended =
            || refusal(Code::GRAPH_CAPTURE_INVALIDATED, "the capture ended during the call");
        let calls = Vec::from_iter(self.captured().iter().flat_map(|event| &event.captured));
        let graph = match (queue.capture().graph(), calls.first()) {
            (Some(graph), _) => graph,
            (None, Some(call)) => call.graph.upgrade().ok_or_else(not_an_event)?,
            (None, None) => return Err(ended()),
        };
        if let Some(other) = calls.iter().find(|call| !call.graph.is(&graph)) {
            let is_open = other.graph.upgrade().is_some_and(|it| lock(&it.state).session.is_some());
            return Err(if is_open { two_captures() } else { not_an_event() });
        }
        let (context, device, _) = queue.home();
        let waits = pending::<A>(self.after, context)?;
        let role = Role::of(&content, !calls.is_empty() || !self.after.is_empty());

        let mut locked = lock(&graph.state);
        let state = &mut *locked;
        let Some((session, nodes)) = state.session.as_mut().zip(state.nodes.as_mut()) else {
            return Err(if calls.is_empty() { ended() } else { not_an_event() });
        };
        if calls.iter().any(|call| call.node < session.first_node) {
            return Err(not_an_event());
        }
        let known = session.members.iter().position(|member| member.queue.is(queue));
        let is_at_home = context.is(&graph.context) && device.is(&nodes.device);
        match known {
            Some(_) => {}
            None if calls.is_empty() => return Err(ended()),
            None if !is_at_home => return Err(not_captured("work of another device or context")),
            None if !queue.capture().start(&graph) => return Err(two_captures()),
            None => session.members.push(Member::new(queue, Vec::new())),
        }
        let (member, node) = (known.unwrap_or(session.members.len() - 1), nodes.next());
        let after = session.members[member].before(role).chain(calls.iter().map(|call| call.node));
        if let Err(error) = nodes.add(command, content, after.collect(), waits) {
            // A call that fails makes no fork.
            if known.is_none() {
                session.members.pop();
                queue.capture().stop();
            }
            return Err(error);
        }
        session.members[member].note(node, role);
        drop(locked);
        Ok((graph, node))
    }
}

fn event_of<A: Adapter>(
    graph: &Object<Graph<A>>,
    node: u32,
    queue: &Object<A::Queue>,
    command: Command,
) -> Ref<CommandEvent<A>> {
    let call = CapturedCall { graph: graph.downgrade(), node, queue: queue.share() };
    CommandEvent::of_call(queue.home().0.share(), command, call)
}
