//! The calls that a graph has captured, and the commands that they have become.

use crate::adapter::{Adapter, Awaited, Commands, Kernel, Links, Work};
use crate::sys::{Command, KernelInfo};
use crate::{Object, Ref, Result, text};

/// A marker is no command, unless what follows it would have to wait for more than this many.
const WIDEST_JOIN: usize = 8;

pub struct Nodes<A: Adapter> {
    pub commands: A::Commands,
    pub device: Ref<A::Device>,
    nodes: Vec<Node>,
}

struct Node {
    label: String,
    /// Earlier nodes.
    after: Vec<u32>,
    /// The positions of the commands with which it ends.
    ends: Vec<u32>,
    is_followed: bool,
}

/// Shows its argument the commands of a graph or a command buffer, under their lock.
type Lend<'a, A> = &'a dyn Fn(&mut dyn FnMut(&<A as Adapter>::Commands)) -> Result<()>;

/// What a call would have had the queue do.
pub enum Content<'a, A: Adapter> {
    Work(Work<'a, A>),
    All(Lend<'a, A>),
}

fn distinct(numbers: impl IntoIterator<Item = u32>) -> Vec<u32> {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

fn label<A: Adapter>(command: Command, content: &Content<A>) -> String {
    let detail = match content {
        Content::Work(Work::Launch { kernel, range, .. }) => {
            // SAFETY: a name is text.
            let name = kernel.info(KernelInfo::FUNCTION_NAME).map(|it| unsafe { it.to_text() });
            format!(" {} {:?}", name.unwrap_or_default(), &range.global[..range.dimensions])
        }
        Content::Work(
            Work::BufferRead { size, .. }
            | Work::BufferWrite { size, .. }
            | Work::BufferCopy { size, .. }
            | Work::BufferFill { size, .. }
            | Work::UsmCopy { size, .. }
            | Work::UsmFill { size, .. },
        ) => format!(" of {size} bytes"),
        _ => String::new(),
    };
    format!("{command:?}").trim_start_matches("UR_COMMAND_").to_ascii_lowercase() + &detail
}

impl<A: Adapter> Nodes<A> {
    pub fn new(context: &Object<A::Context>, device: &Object<A::Device>) -> Result<Self> {
        let commands = A::Commands::create(context, device)?;
        Ok(Self { commands, device: device.share(), nodes: Vec::new() })
    }

    /// The number that the next node gets.
    pub fn next(&self) -> u32 {
        self.nodes.len() as u32
    }

    pub fn is_followed(&self, node: u32) -> bool {
        self.nodes[node as usize].is_followed
    }

    /// Adds a node that comes after the nodes `after` and the events `waits`.
    pub fn add(
        &mut self,
        command: Command,
        content: Content<A>,
        after: Vec<u32>,
        waits: Vec<Awaited<A>>,
    ) -> Result<()> {
        let (label, after) = (label(command, &content), distinct(after));
        let earlier = distinct(after.iter().flat_map(|it| self.nodes[*it as usize].ends.clone()));
        let links = Links { waits, ..Links::new(command, earlier) };
        let position = self.commands.count();
        let ends = match content {
            Content::Work(Work::Marker | Work::Barrier) => self.join(links)?,
            Content::Work(Work::Launch { kernel, range, args }) => {
                // They stay with the kernel, as after a launch that runs.
                args.each(|index, arg| kernel.set_arg(index, arg))?;
                self.commands.append_launch(kernel, *range, args, links).map(|()| vec![position])?
            }
            Content::Work(work) => self.commands.append(work, links).map(|()| vec![position])?,
            Content::All(lend) => {
                // A refusal must come before the marker that `join` may add.
                lend(&mut |_| ())?;
                let mut ends = self.join(links)?;
                lend(&mut |all| ends = self.commands.append_all(all, &ends))?;
                self.join(Links::new(command, ends))?
            }
        };
        after.iter().for_each(|earlier| self.nodes[*earlier as usize].is_followed = true);
        self.nodes.push(Node { label, after, ends, is_followed: false });
        Ok(())
    }

    fn join(&mut self, links: Links<A>) -> Result<Vec<u32>> {
        if links.waits.is_empty() && links.after.len() <= WIDEST_JOIN {
            return Ok(links.after);
        }
        let position = self.commands.count();
        self.commands.append(Work::Marker, links).map(|()| vec![position])
    }

    /// The statements of a Graphviz graph.
    pub fn in_dot(&self) -> String {
        let mut dot = String::new();
        for (number, node) in self.nodes.iter().enumerate() {
            let label = text::line(&node.label).replace('\\', "\\\\").replace('"', "\\\"");
            dot += &format!("    {number} [label=\"{}\"];\n", label.replace('&', "&amp;"));
            node.after.iter().for_each(|earlier| dot += &format!("    {earlier} -> {number};\n"));
        }
        dot
    }
}
