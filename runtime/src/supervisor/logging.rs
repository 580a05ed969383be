//! The log of a program that has not set up its own.

use std::io::{self, IsTerminal};

use tracing::level_filters::LevelFilter;
use tracing::subscriber::set_global_default;
use tracing_subscriber::EnvFilter;

/// Logs to standard error, filtered by `FLOTT_LOG`, unless a subscriber is installed already.
pub(crate) fn init_logging() {
    let filter = EnvFilter::builder()
        .with_env_var("FLOTT_LOG")
        .with_default_directive(LevelFilter::INFO.into())
        .from_env_lossy();
    let log = tracing_subscriber::fmt()
        .compact()
        .with_env_filter(filter)
        .with_writer(io::stderr)
        .with_target(false)
        // Complaining of a closed standard error, on standard error, would panic.
        .log_internal_errors(false);
    // Someone who watches a terminal knows what time it is.
    let _ = if io::stderr().is_terminal() {
        set_global_default(log.without_time().finish())
    } else {
        set_global_default(log.finish())
    };
}
