//! The settings of async I/O.

use std::time::Duration;

/// How an [async operator](crate::DataStream::async_io) makes its requests.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct AsyncOptions {
    pub(super) is_ordered: bool,
    pub(super) timeout: Duration,
    pub(super) capacity: usize,
    pub(super) retry: RetryStrategy,
}

impl AsyncOptions {
    /// Results leave in the order of their records, as with Flink's `orderedWait`. `timeout` runs from a request's
    /// first attempt, and covers all its retries.
    pub fn ordered(timeout: Duration) -> Self {
        Self {
            is_ordered: true,
            timeout,
            capacity: 100,
            retry: RetryStrategy::fixed_delay(0, Duration::ZERO),
        }
    }

    /// Results leave as they are ready, but never pass a watermark, as with Flink's `unorderedWait`.
    pub fn unordered(timeout: Duration) -> Self {
        Self { is_ordered: false, ..Self::ordered(timeout) }
    }

    /// How many records each worker may have in requests, or done and waiting for their turn. The default is 100.
    /// Further records queue up, and soon pause the sources.
    pub fn capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// When to ask again. The default is never.
    pub fn retry(self, retry: RetryStrategy) -> Self {
        Self { retry, ..self }
    }
}

/// How often, and how soon, a request is made again.
#[derive(Clone, Copy, Debug)]
pub struct RetryStrategy {
    retries: u32,
    first_delay: Duration,
    max_delay: Duration,
}

impl RetryStrategy {
    /// Up to `retries` attempts after the first, each `delay` after the one before has ended.
    pub fn fixed_delay(retries: u32, delay: Duration) -> Self {
        Self::exponential_backoff(retries, delay, delay)
    }

    /// Up to `retries` attempts after the first, with a delay that doubles from `first_delay` up to `max_delay`.
    pub fn exponential_backoff(retries: u32, first_delay: Duration, max_delay: Duration) -> Self {
        Self { retries, first_delay, max_delay }
    }

    /// The delay between `attempt`, counted from 1, and the next, if there is to be one.
    pub(super) fn delay_after(self, attempt: u32) -> Option<Duration> {
        let factor = 2_u32.saturating_pow(attempt - 1);
        (attempt <= self.retries).then(|| self.first_delay.saturating_mul(factor).min(self.max_delay))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_the_limit() {
        let retry = RetryStrategy::exponential_backoff(50, Duration::from_secs(1), Duration::from_secs(5));
        let delays =
            [1, 2, 3, 4, 50, 51].map(|attempt| retry.delay_after(attempt).map(|delay| delay.as_secs()));
        assert_eq!(delays, [Some(1), Some(2), Some(4), Some(5), Some(5), None]);
    }
}
