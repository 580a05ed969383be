//! What the monitor and an attempt say to each other, and the pipes that carry it.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, BufWriter, Write};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};

use rustix::io::{FdFlags, fcntl_setfd};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Plan, Reply, Request};
use crate::metrics::Figures;
use crate::{Error, Time};

/// From the monitor to the attempt.
#[derive(Serialize, Deserialize)]
pub(super) enum Down {
    Ask(u64, Question),
    Savepoint(Order),
    Cancel,
}

/// From the attempt to the monitor.
#[derive(Serialize, Deserialize)]
pub(super) enum Up {
    Answer(u64, Answer),
    Event(Event),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Question {
    Figures,
    Route(Request),
}

#[derive(Serialize, Deserialize)]
pub(super) enum Answer {
    Figures(Figures),
    Route(Reply),
}

/// A request for a savepoint.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order {
    pub(crate) trigger: String,
    pub(crate) folder: String,
    pub(crate) then: Then,
}

/// What the job does around a savepoint.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Then {
    Continue,
    Stop,
    /// Like `Stop`, but the job counts as cancelled.
    Cancel,
    /// Ends every source first, so that all timers and windows fire.
    Drain,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Event {
    /// The attempt cannot start before this has happened.
    Awaiting(String),
    Running {
        plan: Plan,
        panels: Vec<String>,
        restored: Option<Restored>,
    },
    CheckpointBegan {
        id: u64,
        time: Time,
        is_savepoint: bool,
    },
    CheckpointCompleted(CheckpointFacts),
    /// The savepoint's location, or why there is none.
    Savepoint {
        trigger: String,
        outcome: Result<String, String>,
    },
    Ended(Ending),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Restored {
    pub(crate) id: u64,
    pub(crate) restore_timestamp: Time,
    pub(crate) is_savepoint: bool,
    pub(crate) external_path: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct CheckpointFacts {
    pub(crate) time: Time,
    pub(crate) location: String,
    pub(crate) total_bytes: u64,
    pub(crate) written_bytes: u64,
    /// The size of each operator's state on each worker, before compression.
    pub(crate) states: BTreeMap<String, Vec<u64>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Ending {
    Finished,
    Cancelled,
    Failed { kind: String, message: String },
}

impl Ending {
    pub(super) fn of(outcome: &crate::Result) -> Self {
        match outcome {
            Ok(()) | Err(Error::OutputClosed) => Self::Finished,
            Err(Error::Cancelled) => Self::Cancelled,
            Err(error) => {
                let variant: String =
                    format!("{error:?}").chars().take_while(char::is_ascii_alphabetic).collect();
                Self::Failed { kind: format!("flott.{variant}"), message: error.to_string() }
            }
        }
    }
}

/// One side's ends of the two pipes.
pub(crate) struct Ends {
    incoming: File,
    outgoing: File,
}

impl Ends {
    pub(super) fn pair() -> io::Result<(Self, Self)> {
        let file = |end: OwnedFd| File::from(end);
        let ((down_in, down_out), (up_in, up_out)) = (io::pipe()?, io::pipe()?);
        Ok((
            Self { incoming: file(up_in.into()), outgoing: file(down_out.into()) },
            Self { incoming: file(down_in.into()), outgoing: file(up_out.into()) },
        ))
    }

    /// Lets the next child process inherit these ends, and gives the numbers by which it [finds](Self::inherit) them.
    pub(crate) fn bequeath(&self) -> io::Result<[RawFd; 2]> {
        fcntl_setfd(&self.incoming, FdFlags::empty())?;
        fcntl_setfd(&self.outgoing, FdFlags::empty())?;
        Ok([self.incoming.as_raw_fd(), self.outgoing.as_raw_fd()])
    }

    pub(super) fn inherit(numbers: [RawFd; 2]) -> io::Result<Self> {
        let [incoming, outgoing] = numbers.map(|number| format!("/dev/fd/{number}"));
        Ok(Self { incoming: File::open(incoming)?, outgoing: OpenOptions::new().write(true).open(outgoing)? })
    }

    /// Tends the pipes on two threads, so that a sender never waits. `hear` gets each message that comes. The thread
    /// that is returned ends once every sender is dropped and all that they sent is written.
    pub(super) fn tend<In: DeserializeOwned, Out: Serialize + Send + 'static>(
        self,
        mut hear: impl FnMut(In) + Send + 'static,
    ) -> io::Result<(Sender<Out>, JoinHandle<()>)> {
        let (mut incoming, mut outgoing) = (BufReader::new(self.incoming), BufWriter::new(self.outgoing));
        let (sender, queued) = mpsc::channel::<Out>();
        let speak = move || {
            for message in queued {
                if bincode::serialize_into(&mut outgoing, &message).is_err() || outgoing.flush().is_err() {
                    break;
                }
            }
        };
        let listen = move || {
            while let Ok(message) = bincode::deserialize_from(&mut incoming) {
                hear(message);
            }
        };
        let speaker = thread::Builder::new().name("flott-line-out".to_owned()).spawn(speak)?;
        thread::Builder::new().name("flott-line-in".to_owned()).spawn(listen)?;
        Ok((sender, speaker))
    }
}
