//! Reading files.
//!
//! An `intake` decodes any stream of bytes block by block. A `cursor` does so for a regular file, on the worker
//! itself, and can be rebuilt from a mark; a `pipe` is read by a thread. `events` and `table` are the two sources.

mod cursor;
mod dealer;
mod digest;
mod events;
mod intake;
mod listing;
mod pipe;
mod share;
mod stream;
mod table;
mod tracked;

use flott_runtime::time::NO_TIME;
use flott_runtime::{Data, Partition, Reader, Reject, Result};

pub use self::events::FileSource;
pub use self::table::FileTable;
use crate::formats::{Decoded, Unreadable};

/// Empties `decoded` into `out`. `place` turns a record's line into its offset in the partition.
#[inline]
fn emit<T: Data>(
    decoded: &mut Vec<Decoded<T>>,
    partition: Partition,
    mut place: impl FnMut(u64) -> u64,
    out: &mut Reader<T>,
) -> Result {
    for item in decoded.drain(..) {
        match item {
            Decoded::Record { offset, commit_time, record } => {
                out.emit_at(partition, place(offset), commit_time.unwrap_or(NO_TIME), record);
            }
            Decoded::Unreadable(unreadable) => {
                let Unreadable { origin, reason, raw } = *unreadable;
                out.reject(Reject { reason, source: origin.to_string(), raw })?;
            }
        }
    }
    Ok(())
}
