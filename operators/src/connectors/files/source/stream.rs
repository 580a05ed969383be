//! The bytes of a regular file, decompressed if need be.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use crate::connectors::files::is_compressed;

pub(super) struct Stream {
    content: Content,
    /// Whether the file may still be being written, so that its end is only a pause.
    may_grow: bool,
    /// Whether compressed data has stopped short. The decoder cannot go on from there.
    is_cut: bool,
}

enum Content {
    Plain(Stored),
    Compressed(Box<MultiGzDecoder<Stored>>),
}

/// The file as it is on disk. It can be closed between reads.
struct Stored {
    path: PathBuf,
    inode: u64,
    file: Option<File>,
    at: u64,
}

impl Stream {
    pub(super) fn open(path: &Path, may_grow: bool) -> io::Result<Self> {
        let file = File::open(path)?;
        let stored = Stored { path: path.to_owned(), inode: file.metadata()?.ino(), file: Some(file), at: 0 };
        let content = if is_compressed(path) {
            Content::Compressed(Box::new(MultiGzDecoder::new(stored)))
        } else {
            Content::Plain(stored)
        };
        Ok(Self { content, may_grow, is_cut: false })
    }

    pub(super) fn is_compressed(&self) -> bool {
        matches!(self.content, Content::Compressed(_))
    }

    /// How far the file on disk has been read.
    pub(super) fn stored_offset(&self) -> u64 {
        match &self.content {
            Content::Plain(stored) => stored.at,
            Content::Compressed(decoder) => decoder.get_ref().at,
        }
    }

    /// Lets go of the file's descriptor until the next read.
    pub(super) fn close(&mut self) {
        match &mut self.content {
            Content::Plain(stored) => stored.file = None,
            Content::Compressed(decoder) => decoder.get_mut().file = None,
        }
    }

    pub(super) fn skip(&mut self, bytes: u64) -> io::Result<()> {
        match &mut self.content {
            Content::Plain(stored) => stored.at += bytes,
            Content::Compressed(_) => _ = io::copy(&mut self.take(bytes), &mut io::sink())?,
        }
        Ok(())
    }

    /// Whether this is still the plain file `inode`, and still has `bytes` just before `end`.
    pub(super) fn still_has(&mut self, inode: u64, bytes: &[u8], end: u64) -> bool {
        let Content::Plain(stored) = &mut self.content else { return false };
        let mut found = vec![0; bytes.len()];
        stored.inode == inode
            && stored.file().and_then(|file| file.read_exact_at(&mut found, end - bytes.len() as u64)).is_ok()
            && found == bytes
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.content {
            Content::Plain(stored) => match stored.read(buffer)? {
                0 if self.may_grow => Err(ErrorKind::WouldBlock.into()),
                bytes => Ok(bytes),
            },
            Content::Compressed(_) if self.is_cut => Err(ErrorKind::WouldBlock.into()),
            Content::Compressed(decoder) => match decoder.read(buffer) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof && self.may_grow => {
                    self.is_cut = true;
                    Err(ErrorKind::WouldBlock.into())
                }
                outcome => outcome,
            },
        }
    }
}

impl Stored {
    fn file(&mut self) -> io::Result<&File> {
        let file = self.file.take().map_or_else(|| self.reopen(), Ok)?;
        Ok(self.file.insert(file))
    }

    fn reopen(&self) -> io::Result<File> {
        let file = File::open(&self.path)?;
        if file.metadata()?.ino() != self.inode {
            return Err(io::Error::new(
                ErrorKind::InvalidData,
                "the file was replaced while it was being read",
            ));
        }
        Ok(file)
    }
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let at = self.at;
        let bytes = self.file()?.read_at(buffer, at)?;
        self.at += bytes as u64;
        Ok(bytes)
    }
}
