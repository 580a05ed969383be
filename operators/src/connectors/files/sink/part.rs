//! One file of a folder sink. It is written under its name with a dot in front, and renamed when it is complete.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

pub(super) struct Part {
    pub(super) name: String,
    pub(super) begun: Instant,
    /// The length of its whole lines. A write that failed may have left more.
    pub(super) len: u64,
    file: File,
    synced_len: u64,
}

impl Part {
    pub(super) fn create(folder: &Path, name: String) -> io::Result<Self> {
        let file = File::create_new(hidden(folder, &name))?;
        Ok(Self { name, begun: Instant::now(), len: 0, file, synced_len: 0 })
    }

    pub(super) fn write(&mut self, lines: &[u8]) -> io::Result<()> {
        self.file.write_all(lines)?;
        self.len += lines.len() as u64;
        Ok(())
    }

    pub(super) fn sync(&mut self) -> io::Result<()> {
        if self.synced_len < self.len {
            self.file.sync_data()?;
            self.synced_len = self.len;
        }
        Ok(())
    }
}

pub(super) fn hidden(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!(".{name}"))
}

pub(super) fn publish(folder: &Path, name: &str) -> io::Result<()> {
    fs::rename(hidden(folder, name), folder.join(name))
}

/// Publishes the first `len` bytes of a part that its writer did not complete.
pub(super) fn salvage(folder: &Path, name: &str, len: u64) -> io::Result<()> {
    let file = File::options().write(true).open(hidden(folder, name))?;
    if file.metadata()?.len() < len {
        return Err(io::Error::new(
            io::ErrorKind::InvalidData,
            format!(".{name} has lost some of its {len} bytes"),
        ));
    }
    file.set_len(len)?;
    file.sync_all()?;
    publish(folder, name)
}

/// Makes the folder's list of names durable.
pub(super) fn sync_names(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}
