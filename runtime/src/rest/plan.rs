//! The shape of a job, as Flink would describe it.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Plan {
    /// Each comes after its inputs.
    pub(crate) vertices: Vec<Vertex>,
}

/// A source, a stage or a sink, together with the stateless steps that follow it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Vertex {
    pub(crate) node: usize,
    pub(crate) uid: String,
    pub(crate) name: String,
    pub(crate) kind: String,
    /// The nodes that feed it.
    pub(crate) inputs: Vec<(usize, Ship)>,
}

/// How records travel along an edge.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum Ship {
    Forward,
    Hash,
    Broadcast,
}

impl Vertex {
    /// Flink's form of an id. It is the same in every run.
    pub(super) fn id(&self) -> String {
        format!("{:032x}", xxh3_128(self.uid.as_bytes()))
    }
}

impl Plan {
    pub(super) fn inputs_of<'a>(&'a self, vertex: &'a Vertex) -> impl Iterator<Item = (&'a Vertex, Ship)> {
        let find = |&(node, ship)| Some((self.vertices.iter().find(|input| input.node == node)?, ship));
        vertex.inputs.iter().filter_map(find)
    }
}
