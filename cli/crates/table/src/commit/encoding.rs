//! A commit as a file, and which commits this release may read and build on.

use std::fmt::Display;

use lalian_core::engine::table::{Approximation, Layout, Ledger};
use lalian_core::{Error, Result, error, refuse};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Commit, format1};
use crate::folder::Folder;

/// The version of everything under a table's folder. A release reads every version up to its own.
const FORMAT: u32 = 2;

/// The features that this release knows. Whatever a table gains within format 2 gets a name here.
const KNOWN_FEATURES: &[&str] = &[CHANGED_AT, LAKE, UNLOGGED_DAYS];
const CHANGED_AT: &str = "changed_at";
const LAKE: &str = "lake";
const UNLOGGED_DAYS: &str = "unlogged_days";

/// What a table uses that not every release of its format knows.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Features {
    /// Without these, a release would misread the table.
    readers: Vec<String>,
    /// Without these, it reads the table rightly, but its next commit would lose or break
    /// something.
    writers: Vec<String>,
}

impl Features {
    pub fn of(ledger: &Ledger) -> Self {
        let mut features = Self::default();
        if ledger.spec.changed_at.is_some() {
            features.readers.push(CHANGED_AT.to_owned());
        }
        if ledger.spec.layout == Layout::Lake {
            features.readers.push(LAKE.to_owned());
        }
        let mut loads = ledger.loads.values();
        if loads.any(|load| load.approximate.contains(&Approximation::Unlogged)) {
            features.readers.push(UNLOGGED_DAYS.to_owned());
        }
        features
    }

    pub fn admit_writer(&self, folder: &Folder) -> Result<()> {
        admit(&self.writers, "change", folder)
    }
}

fn admit(features: &[String], verb: &str, folder: &Folder) -> Result<()> {
    match features
        .iter()
        .find(|name| !KNOWN_FEATURES.contains(&name.as_str()))
    {
        Some(feature) => refuse!(
            Damaged,
            "{folder} uses the feature {feature}, and this lalian cannot {verb} a table that does",
            hints = ["upgrade to a newer lalian"],
            folder,
            feature,
            verb
        ),
        None => Ok(()),
    }
}

#[derive(Serialize, Deserialize)]
struct Envelope<'a> {
    format: u32,
    /// CRC-32 of the text of `commit`.
    checksum: u32,
    #[serde(borrow)]
    commit: &'a RawValue,
}

/// All that is read of a file before its format is known.
#[derive(Deserialize)]
struct Version {
    format: u32,
}

/// All that is read of a commit before its features are known.
#[derive(Deserialize)]
struct Protocol {
    features: Features,
}

impl Commit {
    pub fn encode(&self) -> Result<Vec<u8>> {
        let failed = |why| error!(Internal, "cannot write a commit: {why}", why);
        let commit = serde_json::value::to_raw_value(self).map_err(failed)?;
        let checksum = crc32fast::hash(commit.get().as_bytes());
        serde_json::to_vec(&Envelope {
            format: FORMAT,
            checksum,
            commit: &commit,
        })
        .map_err(failed)
    }

    pub fn read(folder: &Folder, number: u64) -> Result<Self> {
        let location = folder.commit(number);
        let damaged = |why: Error| {
            error!(
                Damaged,
                "the record {location} is damaged",
                hints = ["restore the table's folder from a backup"],
                location
            )
            .caused_by(why)
        };
        let because = |why: &dyn Display| damaged(error!(Damaged, "{why}", why));

        let bytes = location.read()?;
        let Version { format } = serde_json::from_slice(&bytes).map_err(|why| because(&why))?;
        if format > FORMAT {
            refuse!(
                Damaged,
                "{folder} has format version {format}, and this lalian reads up to {known}",
                hints = ["upgrade to a newer lalian"],
                folder,
                format,
                known = FORMAT
            );
        }
        let envelope: Envelope = serde_json::from_slice(&bytes).map_err(|why| because(&why))?;
        let text = envelope.commit.get();
        if crc32fast::hash(text.as_bytes()) != envelope.checksum {
            return Err(because(&"its checksum differs"));
        }
        let commit: serde_json::Result<Self> = match format {
            0 => return Err(because(&"it has no format version")),
            1 => format1::read_commit(text),
            _ => {
                let Protocol { features } =
                    serde_json::from_str(text).map_err(|why| because(&why))?;
                admit(&features.readers, "read", folder)?;
                serde_json::from_str(text)
            }
        };
        let commit = commit.map_err(|why| because(&why))?;
        if commit.number != number {
            return Err(because(&format_args!(
                "it is the record of commit {}",
                commit.number
            )));
        }
        commit.check().map_err(damaged)?;
        Ok(commit)
    }
}
