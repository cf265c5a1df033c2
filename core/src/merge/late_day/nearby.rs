//! Step 2: each key's stored rows near the merged day, in memory that does not grow with history.

use arrow_buffer::bit_util::set_bit;

use super::Calendar;
use crate::Result;
use crate::key::Keys;
use crate::merge::Plan;
use crate::merge::compare::Pairs;
use crate::table::storage::{FileKind, Place, Storage, parts_where, read_keys_in, read_spans};
use crate::table::versions::Span;

const PARTS_AT_ONCE: usize = 8;

/// A stored version or note.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoredRow {
    pub place: Place,
    pub span: Span,
}

/// A key's first three versions, or notes, among those that reach the merged day. Three are enough
/// for the version before the day, the one on it, and the one at the next observation.
#[derive(Debug, Clone, Copy, Default)]
pub struct Earliest([Option<StoredRow>; 3]);

impl Earliest {
    fn offer(&mut self, row: StoredRow) {
        let goes_before =
            |held: &Option<StoredRow>| held.is_none_or(|held| row.span.start < held.span.start);
        if let Some(at) = self.0.iter().position(goes_before) {
            self.0[at..].rotate_right(1);
            self.0[at] = Some(row);
        }
    }

    /// In the order of their starts.
    pub fn iter(&self) -> impl Iterator<Item = StoredRow> {
        self.0.iter().copied().flatten()
    }
}

/// What is stored of one key near the merged day.
pub struct Nearby<'a> {
    pub versions: Earliest,
    pub notes: Earliest,
    /// In a table with ignored columns, a bit for each later snapshot: whether the key has a note
    /// on that day.
    pub noted_snapshots: &'a [u8],
}

impl Nearby<'_> {
    pub fn rows(&self) -> impl Iterator<Item = StoredRow> {
        self.versions.iter().chain(self.notes.iter())
    }
}

/// A [`Nearby`] for each key concerned.
pub struct NearbyIndex {
    versions: Vec<Earliest>,
    notes: Vec<Earliest>,
    noted_snapshots: Vec<u8>,
    bytes_per_key: usize,
}

impl NearbyIndex {
    pub(super) fn read(
        plan: &Plan,
        calendar: &Calendar,
        keys: &Keys,
        storage: &impl Storage,
    ) -> Result<Self> {
        let mut versions = vec![Earliest::default(); keys.len()];
        each_reaching(FileKind::Versions, plan, keys, storage, |key, version| {
            versions[key].offer(version)
        })?;

        let snapshots = if calendar.has_ignored_columns {
            &calendar.later_snapshots[..]
        } else {
            &[]
        };
        let bytes_per_key = snapshots.len().div_ceil(8);
        let mut noted_snapshots = vec![0; keys.len() * bytes_per_key];
        let mut notes = vec![Earliest::default(); keys.len()];
        each_reaching(FileKind::Notes, plan, keys, storage, |key, note| {
            notes[key].offer(note);
            if let Ok(snapshot) = snapshots.binary_search(&note.span.start) {
                set_bit(&mut noted_snapshots[key * bytes_per_key..], snapshot);
            }
        })?;
        Ok(Self {
            versions,
            notes,
            noted_snapshots,
            bytes_per_key,
        })
    }

    pub fn of(&self, key: usize) -> Nearby<'_> {
        let noted_snapshots =
            &self.noted_snapshots[key * self.bytes_per_key..][..self.bytes_per_key];
        Nearby {
            versions: self.versions[key],
            notes: self.notes[key],
            noted_snapshots,
        }
    }
}

/// Hands over the keys' rows of one kind that reach the merged day, each with its key's position.
fn each_reaching(
    kind: FileKind,
    plan: &Plan,
    keys: &Keys,
    storage: &impl Storage,
    mut take: impl FnMut(usize, StoredRow),
) -> Result<()> {
    let day = plan.merge.day.start();
    let reaches = |span: Span| match kind {
        FileKind::Versions => span.close.is_none_or(|close| close >= day),
        FileKind::Notes => span.start >= day,
    };
    let parts = parts_where(storage, |part| {
        part.statistics.kind == kind && plan.may_read(part) && part.may_hold(keys)
    });
    for wave in parts.chunks(PARTS_AT_ONCE) {
        let matches = storage.each(wave, |&part| {
            let (within, stored) = read_keys_in(storage, part, &keys.extent())?;
            let pairs = Pairs::joining(keys, part, within.start, &stored);
            Ok((read_spans(storage, part, Some(&pairs.stored))?, pairs))
        })?;
        for (spans, pairs) in matches {
            for ((key, row), span) in pairs.iter().zip(spans) {
                if reaches(span) {
                    let place = Place {
                        part: pairs.part as u32,
                        row,
                    };
                    take(key as usize, StoredRow { place, span });
                }
            }
        }
    }
    Ok(())
}
