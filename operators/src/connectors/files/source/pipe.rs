//! Input that can keep its reader waiting, and is therefore read by a thread.

use std::fs::File;
use std::io::{self, Cursor, ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::thread;

use flate2::read::MultiGzDecoder;
use flott_runtime::{Error, Result, Waker};

use super::intake::{BLOCK_BYTES, Intake, Supply};
use super::listing::name_of;
use crate::connectors::files::{is_compressed, is_standard_stream};
use crate::formats::{BoxFormat, Decoded, Format};

const CHUNKS_AHEAD: usize = 8;

type Chunk = io::Result<Vec<u8>>;

pub(super) struct Pipe<T> {
    pub(super) name: String,
    path: PathBuf,
    chunks: Chunks,
    intake: Intake<T>,
}

impl<T: 'static> Pipe<T> {
    pub(super) fn open(path: &Path, format: &BoxFormat<T>, waker: Waker) -> Result<Self> {
        let name = if is_standard_stream(path) { "stdin".to_owned() } else { name_of(path) };
        let ((sender, receiver), own_path) = (mpsc::sync_channel(CHUNKS_AHEAD), path.to_owned());
        // Nothing can interrupt the thread's read, so it is never joined.
        let spawned = thread::Builder::new().name("pipe".to_owned()).spawn(move || {
            if let Err(error) = pump(&own_path, &sender, &waker) {
                let _job_has_ended = sender.send(Err(error));
            }
            drop(sender);
            waker.wake();
        });
        spawned.map_err(|cause| Error::io(format!("start a thread to read {name}"), cause))?;
        Ok(Self {
            path: if is_standard_stream(path) { PathBuf::from(&name) } else { path.to_owned() },
            chunks: Chunks { receiver, current: Cursor::default() },
            intake: Intake::new(format.decoder(&name)),
            name,
        })
    }

    /// Decodes what has come, up to `limit` records. Returns how many bytes they took.
    pub(super) fn step(&mut self, limit: usize, out: &mut Vec<Decoded<T>>) -> Result<(u64, Supply)> {
        let (taken, supply) = self.intake.step(&mut self.chunks, &self.path, limit, out)?;
        Ok((taken.len() as u64, supply))
    }
}

fn pump(path: &Path, sender: &SyncSender<Chunk>, waker: &Waker) -> io::Result<()> {
    let mut stream: Box<dyn Read> = if is_standard_stream(path) {
        Box::new(io::stdin())
    } else if is_compressed(path) {
        Box::new(MultiGzDecoder::new(File::open(path)?))
    } else {
        Box::new(File::open(path)?)
    };
    let mut buffer = vec![0; BLOCK_BYTES];
    loop {
        match stream.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(bytes) if sender.send(Ok(buffer[..bytes].to_vec())).is_ok() => waker.wake(),
            Ok(_) => return Ok(()),
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            // Passed on as it is, this would say that more is to come.
            Err(error) if error.kind() == ErrorKind::WouldBlock => return Err(io::Error::other(error)),
            Err(error) => return Err(error),
        }
    }
}

/// The thread's chunks, as a stream that never blocks.
struct Chunks {
    receiver: Receiver<Chunk>,
    current: Cursor<Vec<u8>>,
}

impl Read for Chunks {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = match self.receiver.try_recv() {
                Ok(chunk) => Cursor::new(chunk?),
                Err(TryRecvError::Empty) => return Err(ErrorKind::WouldBlock.into()),
                Err(TryRecvError::Disconnected) => return Ok(0),
            };
        }
        self.current.read(buffer)
    }
}
