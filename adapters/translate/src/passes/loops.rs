//! Finds a function's outermost loops: the strongly connected components of its blocks.

use crate::ir::{Function, Id};
use rustc_hash::{FxHashMap, FxHashSet};

/// The first block of each loop that lies in no other, by Kosaraju's two searches.
pub fn outermost_loop_headers(function: &Function) -> FxHashSet<Id> {
    // A terminator's other operands are no keys here, so they lead nowhere.
    let successors: FxHashMap<Id, &[Id]> = (function.blocks.iter())
        .filter_map(|block| Some((block.label, &block.instructions.last()?.values[..])))
        .collect();
    let mut predecessors = FxHashMap::<Id, Vec<Id>>::default();
    let mut order = Vec::new();
    let mut path = Vec::from_iter(function.blocks.first().map(|entry| (entry.label, 0)));
    let mut seen: FxHashSet<_> = path.iter().map(|(entry, _)| *entry).collect();
    while let Some((block, edge)) = path.pop() {
        let Some(&next) = successors.get(&block).and_then(|targets| targets.get(edge)) else {
            order.push(block);
            continue;
        };
        path.push((block, edge + 1));
        predecessors.entry(next).or_default().push(block);
        if seen.insert(next) {
            path.push((next, 0));
        }
    }
    let (mut headers, mut roots) = (FxHashSet::default(), FxHashMap::default());
    for &root in order.iter().rev() {
        let mut pending = vec![root];
        while let Some(block) = pending.pop() {
            match roots.get(&block) {
                Some(&found) if found == root && block == root => _ = headers.insert(root),
                Some(_) => {}
                None => {
                    roots.insert(block, root);
                    pending.extend(predecessors.get(&block).into_iter().flatten());
                }
            }
        }
    }
    headers
}
