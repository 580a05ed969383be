//! Joins of two keyed streams, by window or by interval.

mod buffers;
mod interval;

use flott_runtime::{Data, Result};

pub use self::buffers::JoinContext;
pub use self::interval::{IntervalJoin, IntervalJoined};
use crate::{Collector, DataStream, Either, KeyedStream, WindowContext, WindowedStream};

impl<'s, K: Data, L: Data> KeyedStream<'s, K, L> {
    /// Brings the records of both streams together by key. For a window join, go on with [`window`](Self::window),
    /// and then [`apply`](WindowedStream::apply) or [`co_group`](WindowedStream::co_group).
    pub fn join<R: Data>(self, other: KeyedStream<'s, K, R>) -> KeyedStream<'s, K, Either<L, R>> {
        let key = Either::key(move |left| (self.key)(left), move |right| (other.key)(right));
        let lefts = self.upstream.into_stream().map(Either::Left);
        lefts.union(other.upstream.into_stream().map(Either::Right)).key_by(key)
    }
}

impl<'s, K: Data, L: Data, R: Data> WindowedStream<'s, K, Either<L, R>> {
    /// Emits what `function` makes of each pair of records that share a key and a window.
    pub fn apply<U: 'static>(self, mut function: impl FnMut(&L, &R) -> U + 'static) -> DataStream<'s, U> {
        self.co_group(move |_, lefts, rights, out| {
            for left in &lefts {
                rights.iter().for_each(|right| out.collect(function(left, right)));
            }
            Ok(())
        })
    }

    /// Gives `function` each window's records from both streams. One of the two lists may be empty.
    pub fn co_group<U: 'static>(
        self,
        mut function: impl FnMut(&WindowContext<K>, Vec<L>, Vec<R>, &mut Collector<'_, U>) -> Result + 'static,
    ) -> DataStream<'s, U> {
        self.process(move |context, records, out| {
            let (mut lefts, mut rights) = (Vec::new(), Vec::new());
            for record in records {
                match record {
                    Either::Left(left) => lefts.push(left),
                    Either::Right(right) => rights.push(right),
                }
            }
            function(context, lefts, rights, out)
        })
    }
}
