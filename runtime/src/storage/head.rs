//! The head of a checkpoint folder, and the sole right to change it.
//!
//! In a local folder that right is a file lock, which the system frees when its holder dies. S3 has
//! no locks, so there the head is also a lease: its holder rewrites it every second, and a newcomer
//! takes over once it has stayed the same for a few. Safety does not rest on that timing. Every
//! write is conditional on the version that was read, so a holder that was merely frozen finds
//! that it has been replaced before it can complete another checkpoint.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use object_store::UpdateVersion;
use serde::{Deserialize, Serialize};

use super::address::Address;
use super::folder::Folder;
use super::names::{Attempt, HEAD, LOCK};
use super::origin::Origin;
use super::{lock, refuse, sealed};
use crate::{Error, Result};

/// How long to wait for a process that is on its way out, or for a network file system's cache.
const PATIENCE: Duration = Duration::from_secs(3);
const RENEWAL: Duration = Duration::from_secs(1);
const LEASE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Head {
    pub lineage: String,
    /// The savepoint that the lineage began from.
    pub origin: Option<Origin>,
    /// The manifests of the retained checkpoints, oldest first.
    pub checkpoints: Vec<String>,
    /// The latest attempt.
    pub attempt: Attempt,
    /// On S3, the number of times that attempt has renewed its lease; `None` once it has let go.
    pub lease: Option<u64>,
}

/// A folder that no running job holds.
pub(super) struct Vacancy {
    folder: Arc<Folder>,
    found: Option<(Head, UpdateVersion)>,
    file_lock: Option<File>,
}

impl Vacancy {
    /// Waits briefly for the folder's last holder to end.
    pub(super) fn wait(folder: Arc<Folder>) -> Result<Self> {
        let file_lock = folder.local_path().map(|path| lock_file(&folder, path)).transpose()?;
        let mut found = read(&folder)?;
        let started = Instant::now();
        let mut changed = started;
        let is_leased = |head: &Head| folder.is_remote() && head.lease.is_some();
        while found.as_ref().is_some_and(|(head, _)| is_leased(head)) && changed.elapsed() < LEASE {
            if changed - started > PATIENCE {
                return Err(in_use(&folder));
            }
            thread::sleep(POLL);
            let again = read(&folder)?;
            if again != found {
                (found, changed) = (again, Instant::now());
            }
        }
        Ok(Self { folder, found, file_lock })
    }

    pub(super) fn head(&self) -> Option<&Head> {
        self.found.as_ref().map(|(head, _)| head)
    }

    /// Takes the folder by writing a new attempt's head.
    pub(super) fn take(self, mut head: Head) -> Result<Tenure> {
        let Self { folder, found, file_lock } = self;
        head.lease = folder.is_remote().then_some(0);
        if !swap(&folder, found.map(|(_, version)| version), &head)? {
            return Err(in_use(&folder));
        }
        let holder = Arc::new(Holder { folder, head: Mutex::new(head) });
        let renewer = holder.folder.is_remote().then(|| keep_renewing(Arc::clone(&holder))).transpose()?;
        Ok(Tenure { holder, renewer, _file_lock: file_lock })
    }
}

/// The right to change a folder's head, until dropped.
pub(super) struct Tenure {
    holder: Arc<Holder>,
    renewer: Option<(mpsc::Sender<()>, JoinHandle<()>)>,
    _file_lock: Option<File>,
}

impl Tenure {
    /// Makes these the folder's checkpoints, atomically and durably.
    pub(super) fn publish(&self, checkpoints: Vec<String>) -> Result {
        self.holder.update(|head| head.checkpoints = checkpoints)
    }
}

impl Drop for Tenure {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.renewer.take() {
            drop(stop);
            // If either fails, the next job merely waits for the lease to run out.
            _ = thread.join();
            _ = self.holder.update(|head| head.lease = None);
        }
    }
}

struct Holder {
    folder: Arc<Folder>,
    head: Mutex<Head>,
}

impl Holder {
    fn update(&self, change: impl FnOnce(&mut Head)) -> Result {
        let mut head = lock(&self.head);
        let replaced = || refuse(&self.folder, "has been taken over by another job");
        let version = match read(&self.folder)? {
            Some((found, version)) if found.attempt == head.attempt => version,
            Some(_) => return Err(replaced()),
            None => return Err(refuse(self.folder.locate(HEAD), "was deleted while the job ran")),
        };
        // Counted even if the write fails, since it may still arrive: no two versions are alike.
        head.lease = head.lease.map(|renewals| renewals + 1);
        let mut next = head.clone();
        change(&mut next);
        if !swap(&self.folder, Some(version), &next)? {
            return Err(Error::external(&self.folder, "the folder changed while this job wrote to it"));
        }
        *head = next;
        Ok(())
    }
}

/// Opens the folder in which process 0 has begun `attempt`.
pub(super) fn open_shared(
    address: &Address,
    options: &[(String, String)],
    attempt: &Attempt,
) -> Result<Folder> {
    let started = Instant::now();
    loop {
        if let Some(folder) = Folder::open(address, options)?
            && let Some((head, _)) = read(&folder)?
        {
            if head.attempt == *attempt {
                return Ok(folder);
            }
            if head.attempt.folder == attempt.folder && head.attempt.number > attempt.number {
                return Err(Error::Peer { process: 0, cause: "has restarted".to_owned(), fatal: false });
            }
        }
        if started.elapsed() > PATIENCE {
            return Err(Error::settings(format!(
                "{address} is not the folder that process 0 writes to: all processes must share one \
                 checkpoint folder, on a network file system or on S3"
            )));
        }
        thread::sleep(POLL);
    }
}

fn read(folder: &Folder) -> Result<Option<(Head, UpdateVersion)>> {
    let Some((bytes, version)) = folder.get_versioned(HEAD)? else { return Ok(None) };
    let head = sealed::unseal(&bytes).map_err(|why| refuse(folder.locate(HEAD), why))?;
    Ok(Some((head, version)))
}

/// Writes the head unless someone else has since `expected` was read, and says whether it did.
fn swap(folder: &Folder, expected: Option<UpdateVersion>, head: &Head) -> Result<bool> {
    // A request whose answer was lost is sent again, and then fails against its own first copy.
    Ok(folder.replace(HEAD, expected, sealed::seal(head)?)?
        || read(folder)?.is_some_and(|(now, _)| now == *head))
}

fn lock_file(folder: &Folder, path: &Path) -> Result<File> {
    let failed = |cause| Error::io(format!("lock {}", folder.locate(LOCK)), cause);
    let file = File::options().append(true).create(true).open(path.join(LOCK)).map_err(failed)?;
    let started = Instant::now();
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) if started.elapsed() < PATIENCE => thread::sleep(POLL),
            Err(TryLockError::WouldBlock) => return Err(in_use(folder)),
            Err(TryLockError::Error(cause)) => return Err(failed(cause)),
        }
    }
}

/// Renews the lease until the sender is dropped.
fn keep_renewing(holder: Arc<Holder>) -> Result<(mpsc::Sender<()>, JoinHandle<()>)> {
    let (stop, stopped) = mpsc::channel();
    let renew = move || {
        while stopped.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
            // The next checkpoint meets the same error if it lasts, and reports it.
            if let Err(error) = holder.update(|_| ()) {
                tracing::debug!("cannot renew the lease on the checkpoint folder: {error}");
            }
        }
    };
    let thread = thread::Builder::new().name("flott-lease".to_owned()).spawn(renew);
    Ok((stop, thread.map_err(|cause| Error::io("start the lease thread", cause))?))
}

fn in_use(folder: &Folder) -> Error {
    refuse(
        folder,
        "is in use by a running job; stop that job, or give this one a checkpoint folder of its own",
    )
}
