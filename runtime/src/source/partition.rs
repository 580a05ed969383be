//! Event time in one source partition.

use std::time::{Duration, Instant};

use crate::time::NO_TIME;
use crate::{Progress, Time};

/// One of a source's partitions on this worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Partition(pub(super) usize);

pub(super) struct PartitionState {
    pub(super) name: String,
    pub(super) id: u64,
    pub(super) watermark: Time,
    pub(super) latest: Time,
    pub(super) phase: Phase,
    /// Whether the source has ever set the watermark itself.
    pub(super) has_own_clock: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Reading,
    /// `confirmed` if the source has said so in the current poll.
    CaughtUp {
        since: Instant,
        confirmed: bool,
    },
    Idle,
    Finished,
}

/// What time does in a partition that is caught up.
#[derive(Clone, Copy)]
pub(super) enum WhenQuiet {
    Nothing,
    GoIdle { after: Duration },
    FollowClock { to: Time },
}

/// How often a quiet partition's watermark follows the wall clock.
const CLOCK_STEP: Duration = Duration::from_millis(100);

impl PartitionState {
    pub(super) fn new(name: String, id: u64) -> Self {
        Self { name, id, watermark: NO_TIME, latest: NO_TIME, phase: Phase::Reading, has_own_clock: false }
    }

    pub(super) fn progress(&self) -> Progress {
        let (idle, finished) = (self.phase == Phase::Idle, self.phase == Phase::Finished);
        Progress { watermark: self.watermark, latest: self.latest, idle, loaded: true, finished }
    }

    /// Lets time pass if the partition is caught up, and says when to do so again.
    ///
    /// Only a poll that found nothing more, or that spoke of this partition, shows that it is still caught up.
    /// Otherwise a busy reader's unread records could be declared late.
    pub(super) fn pass_time(
        &mut self,
        when_quiet: WhenQuiet,
        source_is_drained: bool,
        now: Instant,
    ) -> Option<Instant> {
        let Phase::CaughtUp { since, confirmed } = self.phase else { return None };
        self.phase = Phase::CaughtUp { since, confirmed: false };
        let is_quiet = confirmed || source_is_drained;
        match when_quiet {
            WhenQuiet::GoIdle { after } => {
                let deadline = since.checked_add(after)?;
                if deadline <= now && is_quiet {
                    self.phase = Phase::Idle;
                }
                Some(deadline).filter(|deadline| *deadline > now)
            }
            WhenQuiet::FollowClock { to } if !self.has_own_clock => {
                if is_quiet {
                    self.watermark = self.watermark.max(to);
                }
                Some(now + CLOCK_STEP)
            }
            WhenQuiet::FollowClock { .. } | WhenQuiet::Nothing => None,
        }
    }
}
