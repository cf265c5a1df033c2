//! What the core answers with: edits to stored rows, and rows to add. It never builds a new table.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use crate::moment::Moment;
use crate::sort::{pick_rows, rows_where};
use crate::table::bounds::Bounds;
use crate::table::ledger::{Counts, Ledger};
use crate::table::spec::TableSpec;
use crate::table::storage::{FileKind, Place, Storage};
use crate::table::versions::closes;
use crate::{Day, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Edit {
    /// The row closes at this moment, or is open again.
    Close(Option<Moment>),
    Remove,
}

/// Edits to the rows of one part, at most one a row, in any order.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Edits(pub Vec<(u32, Edit)>);

impl FromIterator<(u32, Edit)> for Edits {
    fn from_iter<I: IntoIterator<Item = (u32, Edit)>>(edits: I) -> Self {
        Self(Vec::from_iter(edits))
    }
}

impl Edits {
    pub fn removed(&self) -> usize {
        self.0
            .iter()
            .filter(|(_, edit)| *edit == Edit::Remove)
            .count()
    }

    /// A part's closes after the edits, with the removed rows still in place.
    pub fn apply_to_closes(&self, closes: &Bounds) -> Bounds {
        let (_, micros, nulls) = closes.clone().into_parts();
        let mut micros = micros.to_vec();
        let mut closed = arrow_buffer::BooleanBufferBuilder::new(micros.len());
        match nulls {
            Some(nulls) => closed.append_buffer(nulls.inner()),
            None => closed.append_n(micros.len(), true),
        }
        for &(row, edit) in &self.0 {
            if let Edit::Close(close) = edit {
                micros[row as usize] = close.map_or(0, |close| close.0);
                closed.set_bit(row as usize, close.is_some());
            }
        }
        Bounds::new(micros.into(), Some(closed.finish().into()))
    }

    /// A part's rows after the edits.
    pub fn apply(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let mut columns = rows.columns().to_vec();
        columns[rows.num_columns() - 1] = Arc::new(self.apply_to_closes(closes(rows)));
        let mut kept = vec![true; rows.num_rows()];
        self.0
            .iter()
            .for_each(|&(row, edit)| kept[row as usize] = edit != Edit::Remove);
        pick_rows(
            &RecordBatch::try_new(rows.schema(), columns)?,
            &rows_where(kept.len(), |row| kept[row]),
        )
    }
}

/// Edits by the position of their part.
#[derive(Debug, Clone, Default)]
pub struct EditsByPart(pub BTreeMap<usize, Edits>);

impl EditsByPart {
    pub(crate) fn push(&mut self, place: Place, edit: Edit) {
        self.0
            .entry(place.part as usize)
            .or_default()
            .0
            .push((place.row, edit));
    }

    pub fn add(&mut self, part: usize, edits: Edits) {
        self.0.entry(part).or_default().0.extend(edits.0);
    }

    pub fn absorb(&mut self, other: Self) {
        other
            .0
            .into_iter()
            .for_each(|(part, edits)| self.add(part, edits));
    }

    pub fn take(&mut self, part: usize) -> Edits {
        self.0.remove(&part).unwrap_or_default()
    }
}

pub struct Changes {
    pub edits: EditsByPart,
    /// New versions, sorted.
    pub versions: RecordBatch,
    /// New notes, sorted.
    pub notes: RecordBatch,
    pub counts: MergeCounts,
}

impl Changes {
    pub fn none(spec: &TableSpec) -> Self {
        let no_rows = RecordBatch::new_empty(spec.version_order().schema);
        Self {
            edits: EditsByPart::default(),
            versions: no_rows.clone(),
            notes: no_rows,
            counts: MergeCounts::default(),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.edits.0.is_empty() && self.versions.num_rows() + self.notes.num_rows() == 0
    }
}

/// What one observation of a key did to it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Effect {
    New,
    Changed,
    Unchanged,
    Deleted,
    /// The delete of a key that had no row.
    Nothing,
}

impl Effect {
    /// `repeats` says whether the observation has the tracked values of the key's row.
    pub fn of(has_row: bool, is_gone: bool, repeats: bool) -> Self {
        match (has_row, is_gone) {
            (false, true) => Self::Nothing,
            (false, false) => Self::New,
            (true, true) => Self::Deleted,
            (true, false) if repeats => Self::Unchanged,
            (true, false) => Self::Changed,
        }
    }

    /// Whether a version starts or closes. Otherwise only a note can tell of the observation.
    pub fn changes_rows(self) -> bool {
        !matches!(self, Self::Unchanged | Self::Nothing)
    }
}

/// What the guards against mass deletes and second batches ask of one day.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct GuardCounts {
    /// The keys against which a snapshot is judged, and those of them that it leaves out.
    pub live: u64,
    pub left_out: u64,
    /// The keys of the load that is replaced, and those of them that the new one lacks.
    pub had: u64,
    pub lost: u64,
}

/// The counts of one key range, which add up to the load's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct MergeCounts {
    /// By how much each day's number of each [`Effect`] moves.
    pub(crate) effects: BTreeMap<Day, [i64; 5]>,
    pub(crate) guards: BTreeMap<Day, GuardCounts>,
    /// Changed keys by column, in a dry run.
    pub(crate) by_column: BTreeMap<usize, u64>,
    pub(crate) rows_added: u64,
    pub(crate) rows_ended: u64,
    pub(crate) rows_removed: u64,
}

impl MergeCounts {
    pub(crate) fn count(&mut self, day: Day, effect: Effect, keys: i64) {
        self.effects.entry(day).or_default()[effect as usize] += keys;
    }

    /// Counts each, a run of equals at a time.
    pub(crate) fn count_all(&mut self, effects: impl Iterator<Item = (Day, Effect)>) {
        let mut effects = effects.peekable();
        while let Some(first @ (day, effect)) = effects.next() {
            let more = std::iter::from_fn(|| effects.next_if_eq(&first)).count();
            self.count(day, effect, 1 + more as i64);
        }
    }

    pub(crate) fn guard(&mut self, day: Day) -> &mut GuardCounts {
        self.guards.entry(day).or_default()
    }

    /// Moves the counts in a table's log.
    pub(crate) fn move_in(&self, ledger: &mut Ledger) {
        for (day, moves) in &self.effects {
            let Some(load) = ledger.loads.get_mut(day) else {
                continue;
            };
            let Counts {
                new,
                changed,
                unchanged,
                deleted,
            } = &mut load.counts;
            for (count, &moved) in [new, changed, unchanged, deleted].into_iter().zip(moves) {
                *count = count.saturating_add_signed(moved);
            }
        }
    }

    pub fn absorb(&mut self, other: Self) {
        for (day, moves) in other.effects {
            self.effects
                .entry(day)
                .or_default()
                .iter_mut()
                .zip(moves)
                .for_each(|(sum, moved)| *sum += moved);
        }
        other
            .by_column
            .into_iter()
            .for_each(|(column, keys)| *self.by_column.entry(column).or_default() += keys);
        for (day, other) in other.guards {
            let guard = self.guard(day);
            guard.live += other.live;
            guard.left_out += other.left_out;
            guard.had += other.had;
            guard.lost += other.lost;
        }
        self.rows_added += other.rows_added;
        self.rows_ended += other.rows_ended;
        self.rows_removed += other.rows_removed;
    }
}

/// A change that edits each part by itself, with no key to match, and counts what it does.
pub trait Sweep: Sync {
    /// The parts that change.
    fn parts(&self, storage: &impl Storage) -> Vec<usize>;

    /// The edits to one of those parts.
    fn edits(&self, storage: &impl Storage, part: usize) -> Result<Edits>;

    fn count(&mut self, kind: FileKind, edits: &Edits);
}
