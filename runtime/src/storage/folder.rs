//! Blocking, durable access to the files directly inside one folder.

use std::error::Error as _;
use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::{fmt, io, iter};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::local::LocalFileSystem;
use object_store::memory::InMemory;
use object_store::path::Path as Key;
use object_store::{ObjectStore, ObjectStoreExt, PutMode, UpdateVersion};
use tokio::runtime::{self, Runtime};

use super::address::Address;
use crate::{Error, Result};

pub(super) struct Folder {
    /// `None` in memory.
    address: Option<Address>,
    store: Arc<dyn ObjectStore>,
    prefix: Key,
    runtime: Runtime,
}

impl Folder {
    /// Opens a folder, which is made if need be.
    pub(super) fn create(address: Address, options: &[(String, String)]) -> Result<Self> {
        if let Address::Local(path) = &address {
            create_durably(path).map_err(|cause| {
                let action = format!("create the folder {address}");
                match cause.kind() {
                    io::ErrorKind::AlreadyExists | io::ErrorKind::NotADirectory => {
                        Error::settings(format!("cannot {action}: a file is in the way"))
                    }
                    io::ErrorKind::PermissionDenied | io::ErrorKind::ReadOnlyFilesystem => {
                        Error::settings(format!("cannot {action}: {cause}"))
                    }
                    _ => Error::io(action, cause),
                }
            })?;
        }
        Self::connect(address, options)
    }

    /// Opens a folder, unless it is known not to exist.
    pub(super) fn open(address: &Address, options: &[(String, String)]) -> Result<Option<Self>> {
        match address {
            Address::Local(path) if !path.is_dir() => Ok(None),
            _ => Self::connect(address.clone(), options).map(Some),
        }
    }

    pub(super) fn in_memory() -> Result<Self> {
        Self::new(None, Arc::new(InMemory::new()), Key::default())
    }

    #[cfg_attr(not(feature = "s3"), expect(unused_variables))]
    fn connect(address: Address, options: &[(String, String)]) -> Result<Self> {
        let (store, prefix): (Arc<dyn ObjectStore>, _) = match &address {
            Address::Local(path) => {
                let store = LocalFileSystem::new_with_prefix(path)
                    .map_err(|cause| Error::io(format!("open {address}"), system_error(cause)))?;
                (Arc::new(store.with_fsync(true)), Key::default())
            }
            #[cfg(feature = "s3")]
            Address::S3 { bucket, key } => {
                (Arc::new(super::s3::connect(bucket, options)?), Key::parse(key).map_err(Error::settings)?)
            }
            #[cfg(not(feature = "s3"))]
            Address::S3 { .. } => {
                return Err(Error::settings(format!("{address} needs a build with the cargo feature `s3`")));
            }
        };
        Self::new(Some(address), store, prefix)
    }

    pub(super) fn new(address: Option<Address>, store: Arc<dyn ObjectStore>, prefix: Key) -> Result<Self> {
        let runtime = runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .thread_name("flott-storage")
            .enable_all()
            .build()
            .map_err(|cause| Error::io("start the storage threads", cause))?;
        Ok(Self { address, store, prefix, runtime })
    }

    pub(super) fn local_path(&self) -> Option<&Path> {
        match &self.address {
            Some(Address::Local(path)) => Some(path),
            _ => None,
        }
    }

    pub(super) fn is_remote(&self) -> bool {
        matches!(self.address, Some(Address::S3 { .. }))
    }

    /// Where a file is, for people to read.
    pub(super) fn locate(&self, name: &str) -> String {
        self.address.as_ref().map_or_else(|| format!("memory:{name}"), |folder| folder.join(name).to_string())
    }

    /// A file's content, if there is such a file.
    pub(super) fn get(&self, name: &str) -> Result<Option<Bytes>> {
        Ok(self.get_versioned(name)?.map(|(bytes, _)| bytes))
    }

    pub(super) fn get_versioned(&self, name: &str) -> Result<Option<(Bytes, UpdateVersion)>> {
        let found = self.runtime.block_on(async {
            let found = self.store.get(&self.key(name)).await?;
            let version =
                UpdateVersion { e_tag: found.meta.e_tag.clone(), version: found.meta.version.clone() };
            Ok((found.bytes().await?, version))
        });
        match found {
            Ok(found) => Ok(Some(found)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(self.failure("read", name, cause)),
        }
    }

    /// Writes a file. Readers see all of it or none, and it is durable on return.
    pub(super) fn put(&self, name: &str, bytes: Bytes) -> Result {
        let written = self.runtime.block_on(self.store.put(&self.key(name), bytes.into()));
        written.map(drop).map_err(|cause| self.failure("write", name, cause))
    }

    /// Writes a file only if it still has the `expected` version (or none), and says whether it did.
    pub(super) fn replace(&self, name: &str, expected: Option<UpdateVersion>, bytes: Bytes) -> Result<bool> {
        if self.local_path().is_some() {
            // A file system has no such operation. There, the caller's lock keeps others out.
            return self.put(name, bytes).map(|()| true);
        }
        let mode = expected.map_or(PutMode::Create, PutMode::Update);
        match self.runtime.block_on(self.store.put_opts(&self.key(name), bytes.into(), mode.into())) {
            Ok(_) => Ok(true),
            Err(object_store::Error::Precondition { .. } | object_store::Error::AlreadyExists { .. }) => {
                Ok(false)
            }
            Err(cause) => Err(self.failure("write", name, cause)),
        }
    }

    /// The names in the folder.
    pub(super) fn list(&self) -> Result<Vec<String>> {
        // object_store hides the temporary files that a crash leaves, and fails at a neighbour
        // whose name it dislikes.
        if let Some(path) = self.local_path() {
            let names = fs::read_dir(path).and_then(|entries| {
                entries
                    .filter_map(|entry| entry.map(|e| e.file_name().into_string().ok()).transpose())
                    .collect()
            });
            return names.map_err(|cause| Error::io(format!("list {self}"), cause));
        }
        let listing = self.runtime.block_on(self.store.list_with_delimiter(Some(&self.prefix)));
        let objects = listing.map_err(|cause| self.failure("list", "", cause))?.objects;
        Ok(objects.iter().filter_map(|object| object.location.filename()).map(str::to_owned).collect())
    }

    pub(super) fn delete(&self, names: &[String]) -> Result {
        // As in `list`, temporary files are out of object_store's reach.
        if let Some(path) = self.local_path() {
            return names.iter().try_for_each(|name| match fs::remove_file(path.join(name)) {
                Err(cause) if cause.kind() != io::ErrorKind::NotFound => {
                    Err(Error::io(format!("delete {}", self.locate(name)), cause))
                }
                _ => Ok(()),
            });
        }
        let keys: Vec<_> = names.iter().map(|name| Ok(self.key(name))).collect();
        let deleted = self.store.delete_stream(stream::iter(keys).boxed()).try_collect::<Vec<_>>();
        self.runtime.block_on(deleted).map(drop).map_err(|cause| self.failure("delete from", "", cause))
    }

    fn key(&self, name: &str) -> Key {
        self.prefix.clone().join(name)
    }

    fn failure(&self, verb: &str, name: &str, cause: object_store::Error) -> Error {
        use object_store::Error::{PermissionDenied, Unauthenticated};

        let action = format!("{verb} {}", self.locate(name));
        if !self.is_remote() {
            Error::io(action, system_error(cause))
        } else if cause.to_string().contains("<Code>NoSuchBucket</Code>") {
            Error::settings(format!("cannot {action}: the bucket does not exist"))
        } else if matches!(cause, PermissionDenied { .. } | Unauthenticated { .. }) {
            Error::settings(format!("cannot {action}: check the S3 keys and their rights: {cause}"))
        } else {
            Error::external("S3", format!("cannot {action}: {cause}"))
        }
    }
}

impl fmt::Display for Folder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.address {
            Some(address) => address.fmt(f),
            None => f.write_str("memory"),
        }
    }
}

/// Makes a folder and its parents so that they outlast a power cut.
fn create_durably(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(path)?;
    path.ancestors().skip(1).take(missing).try_for_each(|parent| File::open(parent)?.sync_all())
}

/// The operating system's own words, such as "No space left on device", without their wrapping.
fn system_error(error: object_store::Error) -> io::Error {
    let code = iter::successors(error.source(), |&cause| cause.source())
        .find_map(|cause| cause.downcast_ref::<io::Error>()?.raw_os_error());
    code.map_or_else(|| io::Error::other(error), io::Error::from_raw_os_error)
}
