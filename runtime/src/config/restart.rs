//! Flink's restart strategies, as settings.

use std::time::Duration;

use super::keys;
use super::properties::{Properties, duration, number, text};
use crate::Result;

/// Whether a failed job is started again, and after how long.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum RestartStrategy {
    None,
    FixedDelay {
        attempts: u32,
        delay: Duration,
    },
    FailureRate {
        max_failures: u32,
        interval: Duration,
        delay: Duration,
    },
    ExponentialDelay {
        initial: Duration,
        max: Duration,
        multiplier: f64,
        jitter: f64,
        reset_after: Duration,
        attempts: Option<u32>,
    },
}

impl RestartStrategy {
    /// As `restart-strategy.type` spells it.
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::None => "none",
            Self::FixedDelay { .. } => "fixed-delay",
            Self::FailureRate { .. } => "failure-rate",
            Self::ExponentialDelay { .. } => "exponential-delay",
        }
    }

    pub(super) fn resolve(properties: &Properties, checkpoints: bool) -> Result<Self> {
        let default = if checkpoints { "exponential-delay" } else { "none" };
        let name = properties.optional(keys::RESTART_STRATEGY, text)?.unwrap_or_else(|| default.to_owned());
        let count = || number(0, u32::MAX);
        Ok(match name.to_ascii_lowercase().as_str() {
            "none" | "off" | "disable" => Self::None,
            "fixed-delay" | "fixeddelay" => Self::FixedDelay {
                attempts: properties.get(keys::FIXED_ATTEMPTS, count())?,
                delay: properties.get(keys::FIXED_DELAY, duration)?,
            },
            "failure-rate" | "failurerate" => Self::FailureRate {
                max_failures: properties.get(keys::RATE_FAILURES, count())?,
                interval: properties.get(keys::RATE_INTERVAL, duration)?,
                delay: properties.get(keys::RATE_DELAY, duration)?,
            },
            "exponential-delay" | "exponentialdelay" => {
                let initial = properties.get(keys::INITIAL_BACKOFF, duration)?;
                let max = properties.get(keys::MAX_BACKOFF, duration)?;
                if max < initial {
                    let cause = format!("{max:?} is less than the initial backoff of {initial:?}");
                    return Err(properties.error(keys::MAX_BACKOFF, cause));
                }
                Self::ExponentialDelay {
                    initial,
                    max,
                    multiplier: properties.get(keys::BACKOFF_MULTIPLIER, number(1.0, 1000.0))?,
                    jitter: properties.get(keys::JITTER_FACTOR, number(0.0, 1.0))?,
                    reset_after: properties.get(keys::RESET_THRESHOLD, duration)?,
                    attempts: properties.optional(keys::BACKOFF_ATTEMPTS, count())?,
                }
            }
            _ => {
                let cause = format!("{name:?} is not none, fixed-delay, failure-rate or exponential-delay");
                return Err(properties.error(keys::RESTART_STRATEGY, cause));
            }
        })
    }
}
