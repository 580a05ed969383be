//! Packs a worker's sections into state files, and unpacks them.
//!
//! A state file is one LZ4 frame of sections laid end to end; only the manifest knows their bounds.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};

use bytes::Bytes;
use lz4_flex::frame::{BlockSize, FrameDecoder, FrameEncoder, FrameInfo};
use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::sealed::checksum;
use super::{Section, Shard, StateId, refuse};
use crate::{Error, Result};

/// A segment this long gets a file of its own, which lives exactly as long as the segment does.
const LARGE_SEGMENT: usize = 256 << 10;
/// Other sections share a file up to this length, which bounds what a restore reads in vain.
const SHARED_FILE: usize = 64 << 20;

/// What is known about a state file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct StateFile {
    pub name: String,
    pub size: u64,
    /// Its size once decompressed.
    pub length: u64,
    pub checksum: String,
}

/// Where a section is among a state file's decompressed bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Placed {
    /// An index into [`Stored::states`].
    pub state: usize,
    pub shard: Shard,
    pub offset: u64,
    pub length: u64,
}

/// Where one worker's sections are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Stored {
    /// Its states with their schemas, spelt out once for what may be thousands of sections.
    pub states: Vec<(StateId, String)>,
    /// Its files, each with the sections in it that are still current.
    pub files: Vec<(StateFile, Vec<Placed>)>,
}

/// A section with its bytes at hand.
struct Loose {
    state: usize,
    shard: Shard,
    bytes: Vec<u8>,
}

/// Writes the sections that changed. Gives where all of them now are, and the size of the new files.
pub(super) fn write(
    folder: &Folder,
    sections: Vec<Section>,
    previous: Stored,
    name: &dyn Fn(usize) -> String,
) -> Result<(Stored, u64)> {
    let mut stored = Stored { states: previous.states, files: Vec::new() };
    let mut loose = Vec::new();
    let mut unchanged = BTreeSet::new();
    for Section { state, schema, shard, bytes } in sections {
        let described = (state, schema);
        let state = stored.states.iter().position(|known| *known == described).unwrap_or_else(|| {
            stored.states.push(described);
            stored.states.len() - 1
        });
        match bytes {
            Some(bytes) => loose.push(Loose { state, shard, bytes }),
            None => _ = unchanged.insert((state, shard)),
        }
    }

    for (file, mut placed) in previous.files {
        placed.retain(|at| unchanged.remove(&(at.state, at.shard)));
        if placed.is_empty() {
            continue;
        }
        if placed.iter().map(|at| at.length).sum::<u64>() * 2 >= file.length {
            stored.files.push((file, placed));
            continue;
        }
        // A few quiet sections must not keep a file of outdated ones alive: they move out.
        let content = file.unpack(folder)?;
        for Placed { state, shard, offset, length } in placed {
            loose.push(Loose { state, shard, bytes: file.cut(folder, &content, offset, length)? });
        }
    }
    if let Some(&(state, shard)) = unchanged.first() {
        let (state, _) = &stored.states[state];
        return Err(Error::settings(format!(
            "{shard:?} of {state} is called unchanged, but was not written"
        )));
    }

    let mut written = 0;
    for (index, group) in group(loose).into_iter().enumerate() {
        let name = name(index);
        let (bytes, placed) =
            compress(group).map_err(|cause| Error::io(format!("compress {name}"), cause))?;
        let length = placed.iter().map(|at| at.length).sum();
        let file = StateFile { name, size: bytes.len() as u64, length, checksum: checksum(&bytes) };
        folder.put(&file.name, bytes.into())?;
        written += file.size;
        stored.files.push((file, placed));
    }
    Ok((stored, written))
}

/// Decides which sections share a file.
fn group(sections: Vec<Loose>) -> Vec<Vec<Loose>> {
    let mut groups = Vec::new();
    let (mut shared, mut shared_length) = (Vec::new(), 0);
    for section in sections {
        if matches!(section.shard, Shard::Segment(_)) && section.bytes.len() >= LARGE_SEGMENT {
            groups.push(vec![section]);
            continue;
        }
        if shared_length + section.bytes.len() > SHARED_FILE {
            groups.push(std::mem::take(&mut shared));
            shared_length = 0;
        }
        shared_length += section.bytes.len();
        shared.push(section);
    }
    groups.push(shared);
    groups.retain(|group| !group.is_empty());
    groups
}

fn compress(sections: Vec<Loose>) -> io::Result<(Vec<u8>, Vec<Placed>)> {
    let mut encoder =
        FrameEncoder::with_frame_info(FrameInfo::new().block_size(BlockSize::Max256KB), Vec::new());
    let mut placed = Vec::with_capacity(sections.len());
    let mut offset = 0;
    for Loose { state, shard, bytes } in sections {
        encoder.write_all(&bytes)?;
        let length = bytes.len() as u64;
        placed.push(Placed { state, shard, offset, length });
        offset += length;
    }
    Ok((encoder.finish()?, placed))
}

impl StateFile {
    /// The file as it is stored, verified.
    pub(super) fn fetch(&self, folder: &Folder) -> Result<Bytes> {
        let why = match folder.get(&self.name)? {
            None => "is missing".to_owned(),
            Some(bytes) if bytes.len() as u64 != self.size => {
                format!("is damaged: it has {} bytes instead of {}", bytes.len(), self.size)
            }
            Some(bytes) if checksum(&bytes) != self.checksum => {
                "is damaged: its checksum does not match".into()
            }
            Some(bytes) => return Ok(bytes),
        };
        Err(refuse(folder.locate(&self.name), why))
    }

    /// The file's verified, decompressed bytes.
    pub(super) fn unpack(&self, folder: &Folder) -> Result<Vec<u8>> {
        let bytes = self.fetch(folder)?;
        let mut content = Vec::new();
        match FrameDecoder::new(&bytes[..]).take(self.length).read_to_end(&mut content) {
            Ok(_) => Ok(content),
            Err(cause) => Err(refuse(folder.locate(&self.name), format_args!("is damaged: {cause}"))),
        }
    }

    /// One section of what [`Self::unpack`] gave.
    pub(super) fn cut(&self, folder: &Folder, content: &[u8], offset: u64, length: u64) -> Result<Vec<u8>> {
        let section = || content.get(usize::try_from(offset).ok()?..)?.get(..usize::try_from(length).ok()?);
        let section = section().map(<[u8]>::to_vec);
        section.ok_or_else(|| refuse(folder.locate(&self.name), "is shorter than its manifest says"))
    }
}
