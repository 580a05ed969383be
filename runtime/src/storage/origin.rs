//! Decides what an attempt starts from.

use serde::{Deserialize, Serialize};

use super::head::Head;

/// The savepoint that a lineage began from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Origin {
    /// The id of its manifest.
    pub id: String,
    /// Where it was then.
    pub location: String,
    /// If a whole checkpoint folder was given, that folder's lineage. It stands in for the id,
    /// because the folder's own job may have moved on by the time that this one restarts.
    pub lineage: Option<String>,
}

/// What `--from-savepoint` led to.
#[derive(Clone, Copy)]
pub(super) enum Given<'a> {
    Nothing,
    Found(&'a Origin),
    /// A location where nothing is.
    Absent(&'a str),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Choice {
    /// Restore the folder's newest checkpoint.
    Resume,
    /// Start as the last attempt did, in its lineage. It completed no checkpoint.
    Repeat,
    /// Start a new lineage, from the savepoint if there is one.
    Begin,
}

/// Why a job cannot start. All but `Absent` are the rest of a sentence about the folder.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Refusal {
    #[error("there is no savepoint or checkpoint at {0}")]
    Absent(String),
    #[error(
        "holds checkpoints that did not begin from {0}; leave out --from-savepoint to resume them, or give \
         an empty checkpoint folder to start from the savepoint"
    )]
    OtherProgress(String),
    #[error(
        "began from {0} and has no checkpoint of its own yet; give --from-savepoint again, or an empty \
         checkpoint folder to start without state"
    )]
    NeedsSavepoint(String),
}

pub(super) fn choose(head: Option<&Head>, given: Given) -> Result<Choice, Refusal> {
    let has_progress = head.is_some_and(|head| !head.checkpoints.is_empty());
    let origin = head.and_then(|head| head.origin.as_ref());
    match (given, origin) {
        (Given::Nothing, _) if has_progress => Ok(Choice::Resume),
        (Given::Nothing, Some(origin)) => Err(Refusal::NeedsSavepoint(origin.location.clone())),
        (Given::Nothing, None) => Ok(if head.is_some() { Choice::Repeat } else { Choice::Begin }),

        // A savepoint may be deleted once it has served, without the command being changed.
        (Given::Absent(at), Some(origin)) if has_progress && origin.location == at => Ok(Choice::Resume),
        (Given::Absent(at), _) => Err(Refusal::Absent(at.to_owned())),

        (Given::Found(given), Some(origin)) if given.id == origin.id => {
            Ok(if has_progress { Choice::Resume } else { Choice::Repeat })
        }
        (Given::Found(_), _) if !has_progress => Ok(Choice::Begin),
        (Given::Found(given), Some(origin)) if given.lineage.is_some() && given.lineage == origin.lineage => {
            Ok(Choice::Resume)
        }
        (Given::Found(given), _) => Err(Refusal::OtherProgress(given.location.clone())),
    }
}
