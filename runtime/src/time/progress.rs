//! How far a stream has come in event time.

use serde::{Deserialize, Serialize};

use super::{END_OF_TIME, NO_TIME, Time};

/// How far a stream, or a part of one, has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// Any further record with this time or an earlier one is late.
    pub watermark: Time,
    /// The greatest event time seen.
    pub latest: Time,
    /// Whether the stream is so quiet that it should not hold other streams back.
    pub idle: bool,
    /// Whether everything has come that was there when the job started.
    pub loaded: bool,
    /// Whether the stream has ended.
    pub finished: bool,
}

impl Default for Progress {
    fn default() -> Self {
        Self { watermark: NO_TIME, latest: NO_TIME, idle: false, loaded: false, finished: false }
    }
}

impl Progress {
    /// The progress of a stream made of `parts`. It follows the slowest part that is neither idle nor finished.
    /// When there is none, it moves to the greatest time seen, so that pending results come out.
    pub fn of_all(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut all = Self { idle: true, loaded: true, finished: true, ..Self::default() };
        let (mut slowest, mut furthest_idle) = (END_OF_TIME, NO_TIME);
        for part in parts {
            all.latest = all.latest.max(part.latest);
            all.loaded &= part.loaded;
            all.finished &= part.finished;
            match (part.finished, part.idle) {
                (true, _) => {}
                (false, true) => furthest_idle = furthest_idle.max(part.watermark),
                (false, false) => (slowest, all.idle) = (slowest.min(part.watermark), false),
            }
        }
        all.idle &= !all.finished;
        all.watermark = if all.idle { all.latest.max(furthest_idle) } else { slowest };
        all
    }

    /// This progress as seen behind an operator that still holds records, the earliest dated `earliest`.
    pub fn held_at(self, earliest: Option<Time>) -> Self {
        let Some(earliest) = earliest else { return self };
        Self {
            watermark: self.watermark.min(earliest.saturating_sub(1)),
            idle: false,
            finished: false,
            ..self
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(watermark: Time) -> Progress {
        Progress { watermark, latest: watermark + 5, ..Progress::default() }
    }

    fn idle(watermark: Time) -> Progress {
        Progress { idle: true, ..at(watermark) }
    }

    fn finished(watermark: Time) -> Progress {
        Progress { finished: true, ..at(watermark) }
    }

    #[test]
    fn the_slowest_active_part_decides() {
        assert_eq!(Progress::of_all([at(30), idle(10), finished(0), at(20)]).watermark, 20);
    }

    #[test]
    fn when_all_are_idle_time_moves_to_the_greatest_seen() {
        let all = Progress::of_all([idle(10), idle(20)]);
        assert_eq!((all.watermark, all.idle), (25, true));
    }

    #[test]
    fn time_ends_only_when_every_part_has() {
        assert_eq!(Progress::of_all([finished(0), idle(10)]).watermark, 15);
        assert_eq!(Progress::of_all([finished(0), finished(10)]).watermark, END_OF_TIME);
    }
}
