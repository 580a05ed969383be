//! The checkpoint that a job starts from, as one process holds it while its workers restore.

use std::collections::{BTreeMap, BTreeSet};

use crate::storage::{Restore, Shard, StateId, Storage};
use crate::{Error, Result, schema};

pub(crate) struct Restored {
    location: String,
    states: BTreeMap<StateId, Saved>,
}

struct Saved {
    schema: String,
    shards: Vec<(Shard, Vec<u8>)>,
}

/// Why saved state does not fit the job.
#[derive(Debug, thiserror::Error)]
enum Misfit {
    #[error(
        "{location} holds state that no operator of this job owns: {states}. Give the operator its old uid, or \
         drop that state with --allow-non-restored-state"
    )]
    Ownerless { location: String, states: String },
    #[error("in {location}, state {state} has the type {saved}, but the job now keeps {current} there")]
    ChangedType { location: String, state: String, saved: String, current: String },
    #[error("in {location}, state {state} cannot be read: {cause}")]
    Unreadable { location: String, state: String, cause: crate::Cause },
}

impl From<Misfit> for Error {
    fn from(misfit: Misfit) -> Self {
        Self::Restore(misfit.into())
    }
}

fn label(state: &StateId) -> String {
    format!("`{}` of operator `{}`", state.name, state.operator)
}

impl Restored {
    /// Reads all that this process can need: everything but the key groups that `owns` refuses.
    pub(crate) fn read(storage: &Storage, restore: &Restore, owns: impl Fn(u16) -> bool) -> Result<Self> {
        let empty = |schema: &str| Saved { schema: schema.to_owned(), shards: Vec::new() };
        let mut states: BTreeMap<_, _> =
            restore.states().map(|(id, schema)| (id.clone(), empty(schema))).collect();
        let wanted = |_: &StateId, shard| !matches!(shard, Shard::KeyGroup(group) if !owns(group));
        for section in storage.read(restore, &wanted)? {
            let saved = states.entry(section.state).or_insert_with(|| empty(&section.schema));
            saved.shards.extend(section.bytes.map(|bytes| (section.shard, bytes)));
        }
        Ok(Self { location: restore.location().to_owned(), states })
    }

    /// The saved shards of `state`, provided that it still has the type that it was saved with.
    pub(super) fn shards(&self, state: &StateId, current: &str) -> Result<&[(Shard, Vec<u8>)]> {
        match self.states.get(state) {
            None => Ok(&[]),
            Some(saved) if schema::compatible(&saved.schema, current) => Ok(&saved.shards),
            Some(saved) => Err(Misfit::ChangedType {
                location: self.location.clone(),
                state: label(state),
                saved: saved.schema.clone(),
                current: current.to_owned(),
            }
            .into()),
        }
    }

    pub(super) fn unreadable(&self, state: &StateId, cause: impl Into<crate::Cause>) -> Error {
        Misfit::Unreadable { location: self.location.clone(), state: label(state), cause: cause.into() }
            .into()
    }

    /// Refuses the checkpoint if it holds more than the `claimed` states.
    pub(crate) fn check_owners(&self, claimed: &BTreeSet<StateId>) -> Result {
        let ownerless: Vec<_> =
            self.states.keys().filter(|state| !claimed.contains(state)).map(label).collect();
        if ownerless.is_empty() {
            return Ok(());
        }
        Err(Misfit::Ownerless { location: self.location.clone(), states: ownerless.join(", ") }.into())
    }
}
