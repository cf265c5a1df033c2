//! Reads what the general path must know of each key's stored rows, in memory that does not grow with its history.

use arrow_buffer::bit_util::set_bit;

use super::Plan;
use super::compare::Pairs;
use super::fold::{Calendar, Earliest, Known, StoredRow};
use crate::Result;
use crate::key::Keys;
use crate::table::storage::{Place, FileKind, Storage, parts_where, read_keys_in, read_spans};

const PARTS_AT_ONCE: usize = 8;

/// Each list has an entry for each key concerned.
pub struct Found {
    versions: Vec<Earliest>,
    notes: Vec<Earliest>,
    noted_snapshots: Vec<u8>,
    bytes_per_key: usize,
}

impl Found {
    pub fn read(plan: &Plan, calendar: &Calendar, keys: &Keys, storage: &impl Storage) -> Result<Self> {
        let snapshots = if calendar.has_ignored_columns { &calendar.later_snapshots[..] } else { &[] };
        let (nothing, bytes_per_key) = (|| vec![Earliest::default(); keys.len()], snapshots.len().div_ceil(8));
        let (mut versions, mut notes, mut noted_snapshots) =
            (nothing(), nothing(), vec![0; keys.len() * bytes_per_key]);
        each_reaching(FileKind::Versions, plan, keys, storage, |key, version| versions[key].offer(version))?;
        each_reaching(FileKind::Notes, plan, keys, storage, |key, note| {
            notes[key].offer(note);
            if let Ok(snapshot) = snapshots.binary_search(&note.span.start) {
                set_bit(&mut noted_snapshots[key * bytes_per_key..], snapshot);
            }
        })?;
        Ok(Self { versions, notes, noted_snapshots, bytes_per_key })
    }

    pub fn of(&self, key: usize) -> Known<'_> {
        let noted_snapshots = &self.noted_snapshots[key * self.bytes_per_key..][..self.bytes_per_key];
        Known { versions: self.versions[key], notes: self.notes[key], noted_snapshots }
    }
}

/// Hands over the keys' rows on one kind that reach the merged day, each with its key's position.
fn each_reaching(
    kind: FileKind,
    plan: &Plan,
    keys: &Keys,
    storage: &impl Storage,
    mut take: impl FnMut(usize, StoredRow),
) -> Result<()> {
    let day = plan.merge.day;
    let reaches = |StoredRow { span, .. }: &StoredRow| match kind {
        FileKind::Versions => span.close.is_none_or(|close| close >= day),
        FileKind::Notes => span.start >= day,
    };
    let parts = parts_where(storage, |part| part.statistics.kind == kind && plan.may_read(part) && part.may_hold(keys));
    for wave in parts.chunks(PARTS_AT_ONCE) {
        let found = storage.each(wave, |&part| {
            let (within, stored) = read_keys_in(storage, part, &keys.extent())?;
            let pairs = Pairs::joining(keys, part, within.start, &stored);
            Ok((read_spans(storage, part, Some(&pairs.stored))?, pairs))
        })?;
        for (spans, pairs) in found {
            let place = |row| Place { part: pairs.part as u32, row };
            let rows = pairs.iter().zip(spans).map(|((key, row), span)| (key, StoredRow { place: place(row), span }));
            rows.filter(|(_, row)| reaches(row)).for_each(|(key, row)| take(key as usize, row));
        }
    }
    Ok(())
}
