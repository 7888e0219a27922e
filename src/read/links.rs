//! Finds the thread that each post belongs to, where posts point to their parents: at any depth, in any order, and
//! across inputs. Many inputs count their ids from 1, so a post's own input comes first, and then its neighbours.

use std::collections::HashMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Links {
    /// The keys by which others may point to it.
    pub own: Vec<String>,
    pub parent: Option<(String, Tie)>,
    pub is_titled: bool,
    /// Its table has a column for parents.
    pub is_in_tree: bool,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(super) enum Tie {
    /// To a post of another kind, as from a comment to its issue.
    Owner,
    /// To a post that may be of the same kind.
    Parent,
    /// The value may be no post's id at all.
    Maybe,
    /// The value most likely stands for no parent.
    Faint,
    /// To a ticket with the same opening, if there is one.
    Echo,
    /// To an earlier copy of the same thread, if there is one.
    Again,
}

struct Node {
    input: u32,
    /// A hash of the key that it points to, which counts only with a tie.
    parent: u64,
    tie: Option<Tie>,
    is_titled: bool,
    is_in_tree: bool,
}

#[derive(Default)]
pub(super) struct Forest {
    nodes: Vec<Node>,
    keys: Vec<(u64, u32)>,
    inputs: Vec<Input>,
}

struct Input {
    name: String,
    nodes: Range<u32>,
    has_roots: bool,
}

/// Nodes are numbered in the order in which they were added.
pub(super) struct Trees {
    /// Tree by tree: its root, then each node after its parent and otherwise in the input's order.
    order: Vec<u32>,
    roots: Vec<u32>,
    /// Whether a node's parent is nowhere, though it has one.
    is_orphan: Vec<bool>,
    inputs: Vec<Input>,
}

impl Forest {
    pub fn add(&mut self, input: &str, links: &Links) {
        let node = self.nodes.len() as u32;
        if self.inputs.last().is_none_or(|last| last.name != input) {
            self.inputs.push(Input { name: input.to_owned(), nodes: node..node, has_roots: false });
        }
        let input = self.inputs.len() - 1;
        self.inputs[input].nodes.end += 1;
        self.inputs[input].has_roots |= links.parent.as_ref().is_none_or(|(_, tie)| *tie == Tie::Faint);
        self.keys.extend(links.own.iter().map(|own| (xxh3_64(own.as_bytes()), node)));
        let (parent, tie) = links.parent.as_ref().map_or((0, None), |(key, tie)| (xxh3_64(key.as_bytes()), Some(*tie)));
        self.nodes.push(Node {
            input: input as u32,
            parent,
            tie,
            is_titled: links.is_titled,
            is_in_tree: links.is_in_tree,
        });
    }

    fn parent(&self, at: u32) -> Option<u32> {
        let node = &self.nodes[at as usize];
        let (key, tie, input) = (node.parent, node.tie?, &self.inputs[node.input as usize]);
        // The nearest nodes with that key, before a place and from there on.
        let around = |place: u32| {
            let split = self.keys.partition_point(|entry| *entry < (key, place));
            [split.checked_sub(1), Some(split)]
                .map(|index| Some(self.keys.get(index?).filter(|entry| entry.0 == key)?.1))
        };
        let own = around(at).into_iter().flatten().find(|found| input.nodes.contains(found));
        let other = |fits: &dyn Fn(&Node) -> bool| {
            let found = [around(input.nodes.start)[0], around(input.nodes.end)[1]].into_iter().flatten();
            let folder = |input: &Input| std::path::Path::new(&input.name).parent().map(ToOwned::to_owned);
            let is_far =
                |found: &u32| folder(&self.inputs[self.nodes[*found as usize].input as usize]) != folder(input);
            found.filter(|found| fits(&self.nodes[*found as usize])).min_by_key(is_far)
        };
        match tie {
            Tie::Owner | Tie::Echo => own.or_else(|| other(&|_| true)),
            // A file of answers alone may count its ids apart from the questions'.
            Tie::Parent if !input.has_roots => other(&|found| found.is_titled).or(own).or_else(|| other(&|_| true)),
            Tie::Parent => own.or_else(|| other(&|found| found.is_in_tree)),
            Tie::Maybe => own.or_else(|| other(&|found| found.is_titled || found.is_in_tree && node.is_in_tree)),
            Tie::Faint => own,
            Tie::Again => around(at)[0],
        }
    }

    pub fn grow(mut self) -> Trees {
        self.keys.sort_unstable();
        let count = self.nodes.len();
        let found: Vec<Option<u32>> = (0..count as u32).map(|node| self.parent(node)).collect();
        // Once some of an input's values have proved to be ids, its others are too.
        let mut has_links = vec![false; self.inputs.len()];
        self.nodes.iter().zip(&found).for_each(|(node, found)| has_links[node.input as usize] |= found.is_some());
        let (mut parents, mut is_orphan, mut siblings) = (Vec::new(), vec![false; count], HashMap::new());
        for ((node, found), at) in self.nodes.iter().zip(found).zip(0..) {
            let lost = node.tie.is_some_and(|tie| match tie {
                Tie::Owner | Tie::Parent => found.is_none(),
                Tie::Maybe => found.is_none() && has_links[node.input as usize],
                Tie::Faint | Tie::Echo | Tie::Again => false,
            });
            is_orphan[at as usize] = lost;
            parents.push(if lost {
                *siblings.entry((node.input, node.parent)).or_insert(at)
            } else {
                found.unwrap_or(at)
            });
        }
        drop((self.nodes, self.keys, siblings));
        let places = places(parents);
        let mut order: Vec<u32> = (0..count as u32).collect();
        order.sort_by_key(|&node| places[node as usize]);
        Trees { order, roots: places.into_iter().map(|place| place.root).collect(), is_orphan, inputs: self.inputs }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    root: u32,
    /// The last in the input of the node and its ancestors below the root.
    after: u32,
    depth: u32,
}

/// A root is its own parent. A circle is broken at its first node.
fn places(mut parents: Vec<u32>) -> Vec<Place> {
    let mut places: Vec<Option<Place>> = vec![None; parents.len()];
    let (mut is_on_trail, mut trail) = (vec![false; parents.len()], Vec::new());
    for start in 0..parents.len() {
        let mut node = start;
        while places[node].is_none() {
            if std::mem::replace(&mut is_on_trail[node], true) {
                let root = trail.iter().rev().take_while(|&&own| own != node).fold(node, |first, &own| first.min(own));
                parents[root] = root as u32;
                places[root] = Some(Place { root: root as u32, after: 0, depth: 0 });
                trail.drain(..).for_each(|own| is_on_trail[own] = false);
                node = start;
            } else {
                trail.push(node);
                node = parents[node] as usize;
            }
        }
        while let Some(node) = trail.pop() {
            let below =
                |parent: Place| Place { after: parent.after.max(node as u32), depth: parent.depth + 1, ..parent };
            places[node] = places[parents[node] as usize].map(below);
        }
    }
    places.into_iter().flatten().collect()
}

impl Trees {
    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.order.chunk_by(|a, b| self.roots[*a as usize] == self.roots[*b as usize])
    }

    pub fn is_orphan(&self, node: u32) -> bool {
        self.is_orphan[node as usize]
    }

    pub fn input_of(&self, node: u32) -> &str {
        &self.inputs[self.inputs.partition_point(|input| input.nodes.end <= node)].name
    }
}
