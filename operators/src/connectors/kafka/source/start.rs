//! Where each partition is read from: at the start, and after its offset has been lost.

use std::collections::HashMap;
use std::ops::Range;

use flott_runtime::{Error, Result};
use rdkafka::Offset;

use super::super::client::REQUEST_TIMEOUT;
use super::super::error::BrokerError;
use super::consumer::Consumer;
use super::settings::{LostOffset, Settings, StartOffset};
use super::{KafkaPosition, partition_name};

/// A partition that is about to be read.
pub(super) struct Start {
    pub(super) partition: i32,
    /// The offsets to read before the source is loaded. They are always concrete: "the latest" would mean
    /// something else after a restart.
    pub(super) backlog: Range<i64>,
    pub(super) bookmark: Option<Vec<u8>>,
}

/// Where to start in `partitions`, of the topic's `partition_count`.
pub(super) fn find(
    consumer: &Consumer,
    settings: &Settings,
    partitions: &[i32],
    partition_count: i32,
    restored: Vec<(String, KafkaPosition)>,
) -> Result<Vec<Start>> {
    let failed = |error: BrokerError| error.at(&settings.url);
    let name = |partition| partition_name(&settings.url.topic, partition);
    let mut restored: HashMap<_, _> = restored.into_iter().collect();
    let mut saved: Vec<_> = (0..partition_count).map(|partition| restored.remove(&name(partition))).collect();
    if let Some(unknown) = restored.keys().min() {
        let url = &settings.url;
        let cause =
            format!("the checkpoint has an offset in the partition {unknown}, which {url} does not have");
        return Err(Error::Restore(cause.into()));
    }

    // A partition that a checkpoint does not know is newer than it.
    let start = if saved.iter().any(Option::is_some) { StartOffset::Earliest } else { settings.start };
    // The group may move on meanwhile, but not past the ends that are read after it.
    let committed = match start {
        StartOffset::Committed => consumer.committed(partitions).map_err(failed)?,
        _ => Vec::new(),
    };
    let held = consumer.ranges(partitions, REQUEST_TIMEOUT).map_err(failed)?;
    let chosen: Vec<i64> = match start {
        StartOffset::Earliest => held.iter().map(|held| held.start).collect(),
        StartOffset::Latest => held.iter().map(|held| held.end).collect(),
        StartOffset::Committed => {
            committed.iter().zip(&held).map(|(found, held)| found.unwrap_or(held.start)).collect()
        }
        StartOffset::Time(time) => {
            let found =
                consumer.offsets(partitions, Offset::Offset(time.max(0)), REQUEST_TIMEOUT).map_err(failed)?;
            found.iter().zip(&held).map(|(found, held)| found.unwrap_or(held.end).min(held.end)).collect()
        }
    };

    let start = |((&partition, held), chosen): ((&i32, Range<i64>), i64)| {
        let saved = saved[partition as usize].take();
        let next = saved.as_ref().map_or(chosen, |saved| saved.next);
        let next = checked(settings, &name(partition), next, &held)?;
        Ok(Start { partition, backlog: next..held.end, bookmark: saved.map(|saved| saved.bookmark) })
    };
    partitions.iter().zip(held).zip(chosen).map(start).collect()
}

/// `next`, if a partition that holds the offsets `held` can be read from there. Otherwise the settings decide.
pub(super) fn checked(settings: &Settings, partition: &str, next: i64, held: &Range<i64>) -> Result<i64> {
    let gap = if next < held.start {
        format!("the offsets {next} to {} were deleted before they were read", held.start - 1)
    } else if next > held.end {
        format!(
            "the next offset is {next}, but the partition ends at {}, as if the topic had been made anew",
            held.end
        )
    } else {
        return Ok(next);
    };
    let resumed = match settings.on_lost_offset {
        LostOffset::Fail => {
            let cure = "to go on regardless, add on-lost-offset=earliest or on-lost-offset=latest to the URL";
            return Err(Error::input(partition, format!("{gap}; {cure}")));
        }
        LostOffset::Earliest => held.start,
        LostOffset::Latest => held.end,
    };
    tracing::warn!("{partition}: going on at offset {resumed}, since {gap}");
    Ok(resumed)
}
