//! What the operating system says of this process. Where there is no `/proc`, those figures are absent.

use std::fs;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Time, time};

/// The unit of the times in `/proc`, which Linux fixes whatever its own clock rate is.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct System {
    /// By the process's own clock.
    pub(crate) time: Time,
    pub(crate) pid: u32,
    pub(crate) cores: usize,
    pub(crate) cpu_time: Option<Duration>,
    pub(crate) resident_memory: Option<u64>,
    pub(crate) physical_memory: Option<u64>,
}

pub(super) fn read() -> System {
    System {
        time: time::now(),
        pid: std::process::id(),
        cores: std::thread::available_parallelism().map_or(1, usize::from),
        cpu_time: cpu_time(),
        resident_memory: bytes("/proc/self/status", "VmRSS:"),
        physical_memory: bytes("/proc/meminfo", "MemTotal:"),
    }
}

fn cpu_time() -> Option<Duration> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    // User and system time are fields 14 and 15. The second field is a name, which may hold spaces.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    times.map(|ticks| Some(CLOCK_TICK * ticks.parse::<u32>().ok()?)).sum()
}

fn bytes(file: &str, field: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let line = text.lines().find_map(|line| line.strip_prefix(field))?;
    Some(line.strip_suffix("kB")?.trim().parse::<u64>().ok()? << 10)
}
