//! Reads a field that has no declared type as a key, a time or a flag.

pub(crate) mod calendar;
mod flag;
mod key;
mod time;

pub(crate) use self::flag::{NotAFlag, parse_flag, read_flag};
pub(crate) use self::key::{append_key, key};
pub(crate) use self::time::{TimeError, TimeReader};
