//! Step 2: each key's stored rows in and next to the window, in memory that does not grow with the
//! history after it.

use arrow_buffer::bit_util::{get_bit, set_bit};

use super::Scope;
use crate::Result;
use crate::key::Keys;
use crate::merge::compare::Pairs;
use crate::table::storage::{FileKind, Place, Storage, parts_where, read_keys_in, read_spans};
use crate::table::versions::Span;

/// Parts are read in waves, each of so many rows at most, unless one part has more.
const ROWS_AT_ONCE: usize = 1 << 18;

/// A stored version or note.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoredRow {
    pub place: Place,
    pub span: Span,
}

pub struct Nearby {
    versions: RowsByKey,
    notes: RowsByKey,
    /// In a table with ignored columns, a bit for each key and each of the calendar's old
    /// snapshots: whether the key has a note on that day.
    noted_snapshots: Vec<u8>,
    bits_per_key: usize,
}

struct RowsByKey {
    rows: Vec<StoredRow>,
    /// Where each key's rows begin, and where the last end.
    offsets: Vec<u32>,
}

impl Nearby {
    pub(super) fn read(scope: &Scope, keys: &Keys, storage: &impl Storage) -> Result<Self> {
        let snapshots = if scope.has_ignored_columns() {
            &scope.calendar.old_snapshots[..]
        } else {
            &[]
        };
        let bits_per_key = snapshots.len();
        let mut noted_snapshots = vec![0; (keys.len() * bits_per_key).div_ceil(8)];
        let versions = RowsByKey::read(FileKind::Versions, scope, keys, storage, |_, _| {})?;
        let notes = RowsByKey::read(FileKind::Notes, scope, keys, storage, |key, note| {
            if let Ok(snapshot) = snapshots.binary_search(&note.start.day()) {
                set_bit(&mut noted_snapshots, key * bits_per_key + snapshot);
            }
        })?;
        Ok(Self {
            versions,
            notes,
            noted_snapshots,
            bits_per_key,
        })
    }

    /// In order: the one that holds as the window begins, those that start in it, and the next.
    pub fn versions(&self, key: usize) -> &[StoredRow] {
        self.versions.of(key)
    }

    /// In order: those in the window, and the next.
    pub fn notes(&self, key: usize) -> &[StoredRow] {
        self.notes.of(key)
    }

    pub fn has_note_on(&self, key: usize, snapshot: usize) -> bool {
        get_bit(&self.noted_snapshots, key * self.bits_per_key + snapshot)
    }
}

impl RowsByKey {
    /// `see` is shown every row that reaches the window, with its key's position.
    fn read(
        kind: FileKind,
        scope: &Scope,
        keys: &Keys,
        storage: &impl Storage,
        mut see: impl FnMut(usize, Span),
    ) -> Result<Self> {
        let window = &scope.window;
        let mut found = Vec::new();
        let mut next = vec![None::<StoredRow>; keys.len()];
        let parts = parts_to_read(kind, scope, keys, storage);
        let rows = parts
            .iter()
            .map(|&part| Ok(storage.rows_around(part, &keys.extent())?.len()));
        let most_rows = rows
            .collect::<Result<Vec<_>>>()?
            .into_iter()
            .fold(1, usize::max);
        for wave in parts.chunks((ROWS_AT_ONCE / most_rows).max(1)) {
            let matches = storage.each(wave, |&part| {
                let (within, stored) = read_keys_in(storage, part, &keys.extent())?;
                let pairs = Pairs::joining(keys, part, within.start, &stored);
                Ok((read_spans(storage, part, Some(&pairs.stored))?, pairs))
            })?;
            for (spans, pairs) in matches {
                let part = pairs.part as u32;
                for ((key, row), span) in pairs.iter().zip(spans) {
                    let reaches = match kind {
                        FileKind::Versions => span.reaches(window.start),
                        FileKind::Notes => span.start >= window.start,
                    };
                    if !reaches {
                        continue;
                    }
                    see(key as usize, span);
                    let row = StoredRow {
                        place: Place { part, row },
                        span,
                    };
                    let next = &mut next[key as usize];
                    if span.start < window.end {
                        found.push((key, row));
                    } else if next.is_none_or(|next| span.start < next.span.start) {
                        *next = Some(row);
                    }
                }
            }
        }
        found.extend((0..).zip(next).filter_map(|(key, row)| Some((key, row?))));
        // A sorted run from each part, which this sort only merges.
        found.sort_by_key(|(key, row)| (*key, row.span.start));

        let mut offsets = Vec::with_capacity(keys.len() + 1);
        for (offset, (key, _)) in (0..).zip(&found) {
            offsets.resize(*key as usize + 1, offset);
        }
        offsets.resize(keys.len() + 1, found.len() as u32);
        Ok(Self {
            rows: found.into_iter().map(|(_, row)| row).collect(),
            offsets,
        })
    }

    fn of(&self, key: usize) -> &[StoredRow] {
        &self.rows[self.offsets[key] as usize..self.offsets[key + 1] as usize]
    }
}

fn parts_to_read(kind: FileKind, scope: &Scope, keys: &Keys, storage: &impl Storage) -> Vec<usize> {
    let mut parts = parts_where(storage, |part| {
        let statistics = &part.statistics;
        statistics.kind == kind
            && statistics.matters_from(scope.window.start)
            && part.may_hold(keys)
    });
    // Each of a heavy key's windows would otherwise read all those after it.
    if let Some(heavy) = scope.heavy
        && !scope.ends_the_period()
    {
        let first_start = |part: &usize| storage.parts()[*part].statistics.starts.0;
        let own = parts
            .iter()
            .filter(|&&part| storage.parts()[part].is_all_of(heavy.key()));
        let later = own.map(first_start).filter(|&at| at >= scope.window.end);
        if let Some(nearest) = later.min() {
            parts.retain(|part| first_start(part) <= nearest);
        }
    }
    parts
}
