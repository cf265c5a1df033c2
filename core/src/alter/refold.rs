//! Reads observations back off versions and notes, and folds them again under a table's new columns
//! and roles.

use std::ops::Range;

use arrow_array::{ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow_select::take::take;

use super::{Rewrite, Rewritten};
use crate::column::equal::{equal_in_all, equal_pairs};
use crate::merge::changes::{Effect, MergeCounts};
use crate::moment::Moment;
use crate::table::ledger::Kind;
use crate::table::spec::TableSpec;
use crate::table::versions::{Span, with_spans};
use crate::{Day, Result};

/// A row that a load had, by the stored rows that hold its values.
#[derive(Clone)]
struct Observation {
    at: Moment,
    version: u32,
    /// Holds the values that were ignored: a note, or else the version.
    note: u32,
    /// The key had a row until then, which is the observation before this one.
    follows: bool,
    /// It is all that the day says of the key, and is at its midnight.
    is_alone: bool,
    /// Further snapshots that saw the same, as positions in the list of them.
    repeated_by: Range<usize>,
}

/// `stored` is sorted versions and then, from row `versions` on, sorted notes. `columns` are its
/// new values.
pub fn refold(
    rewrite: &Rewrite,
    stored: &RecordBatch,
    versions: usize,
    columns: &[ArrayRef],
) -> Result<Rewritten> {
    let ledger = &rewrite.before;
    let mut snapshots = Vec::new();
    // Without ignored columns, what a snapshot saw follows from the versions before and after.
    if !ledger.spec.ignore.is_empty() || !rewrite.spec.ignore.is_empty() {
        let open_loads = ledger
            .loads
            .iter()
            .filter(|(day, _)| !ledger.is_fixed(**day));
        snapshots.extend(
            open_loads
                .filter(|(_, load)| load.kind == Kind::Snapshot)
                .map(|(&day, _)| day),
        );
    }
    let refold = Refold {
        rewrite,
        columns,
        spans: Span::of(stored),
        snapshots,
    };
    let History {
        observations,
        deletes,
        first_rows,
    } = refold.read_back(stored, versions)?;
    let Folded {
        versions,
        repeats,
        counts,
    } = refold.fold(&observations)?;

    let spec = &rewrite.spec;
    let mut notes = Vec::new();
    // Under another key the days so far are fixed, and need no notes.
    if !rewrite.is_rekeyed() {
        notes = refold.notes(&repeats)?;
        notes.extend(
            deletes
                .iter()
                .map(|delete| (delete, Span::of_note(delete.at, true))),
        );
    }
    let mut keys = None;
    if rewrite.changes_order() && !rewrite.is_rekeyed() {
        let rows = Vec::from_iter(
            first_rows
                .iter()
                .map(|row| (row, Span::of_note(row.at, false))),
        );
        keys = Some(refold.rows(&spec.key_only(), &rows, |column| Some(spec.key[column]))?);
    }
    let noted = spec.noted();
    Ok(Rewritten {
        versions: refold.rows(spec, &versions, Some)?,
        notes: refold.rows(spec, &notes, |column| {
            noted.contains(&column).then_some(column)
        })?,
        keys,
        counts,
    })
}

struct Refold<'a> {
    rewrite: &'a Rewrite,
    columns: &'a [ArrayRef],
    spans: Vec<Span>,
    snapshots: Vec<Day>,
}

#[derive(Default)]
struct History {
    /// By key and moment.
    observations: Vec<Observation>,
    /// Notes of deletes that found no row. No change of values can give them an effect.
    deletes: Vec<Observation>,
    /// One for each key.
    first_rows: Vec<Observation>,
}

struct Folded<'a> {
    versions: Vec<(&'a Observation, Span)>,
    /// Each observation that makes no version, with the one that made the version that it repeats.
    repeats: Vec<(&'a Observation, &'a Observation)>,
    counts: MergeCounts,
}

/// Stored rows. Most rewrites keep every version in its place, and those are not copied.
struct Picked {
    rows: UInt32Array,
    is_beginning: bool,
}

impl Picked {
    fn of(rows: impl Iterator<Item = u32>) -> Self {
        let rows = UInt32Array::from_iter_values(rows);
        let is_beginning = rows.values().iter().copied().eq(0..rows.len() as u32);
        Self { rows, is_beginning }
    }

    fn values(&self, values: &ArrayRef) -> Result<ArrayRef> {
        // A few rows that wait for others must not keep all the rest in memory.
        if self.is_beginning && self.rows.len() * 2 >= values.len() {
            return Ok(values.slice(0, self.rows.len()));
        }
        Ok(take(values, &self.rows, None)?)
    }
}

impl Refold<'_> {
    fn read_back(&self, stored: &RecordBatch, versions: usize) -> Result<History> {
        let keys = self.rewrite.keys_of(stored)?;
        // Two sorted runs, which this sort only merges.
        let mut order = Vec::from_iter(0..keys.len());
        order.sort_by_key(|&row| (keys.get(row), self.spans[row].start));

        let mut history = History::default();
        for rows in order.chunk_by(|&a, &b| keys.get(a) == keys.get(b)) {
            let of_row = |row: usize| Observation {
                at: self.spans[row].start,
                version: row as u32,
                note: row as u32,
                follows: false,
                is_alone: true,
                repeated_by: 0..0,
            };
            history.first_rows.push(of_row(rows[0]));
            let mut held: Option<usize> = None;
            for (at, &row) in rows.iter().enumerate() {
                let span = self.spans[row];
                if span.is_empty() {
                    history.deletes.push(of_row(row));
                    continue;
                }
                let follows = held.is_some_and(|held| self.spans[held].reaches(span.start));
                if row < versions {
                    held = Some(row);
                }
                let Some(version) = held else { continue };
                let day = span.start.day();
                let next = rows.get(at + 1).map(|&next| self.spans[next].start);
                let until = next.into_iter().chain(self.spans[version].close).min();
                let until = until.map(Moment::day);
                history.observations.push(Observation {
                    version: version as u32,
                    follows,
                    is_alone: span.start.is_midnight() && until != Some(day),
                    ..of_row(row)
                });

                // A snapshot that left no trace saw the version's own values.
                let first = self.snapshots.partition_point(|&snapshot| snapshot <= day);
                let end = self
                    .snapshots
                    .partition_point(|&snapshot| until.is_none_or(|until| snapshot < until));
                if first < end {
                    history.observations.push(Observation {
                        at: self.snapshots[first].start(),
                        follows: true,
                        repeated_by: first + 1..end,
                        ..of_row(version)
                    });
                }
            }
        }
        Ok(history)
    }

    fn was_ignored(&self, column: usize) -> bool {
        self.rewrite
            .before
            .spec
            .ignore
            .contains(&self.rewrite.sources[column])
    }

    /// The stored row that has an observation's value in one of the new columns.
    fn row_of(&self, column: usize) -> impl Fn(&Observation) -> u32 + use<> {
        let was_ignored = self.was_ignored(column);
        move |observation| {
            if was_ignored {
                observation.note
            } else {
                observation.version
            }
        }
    }

    /// Whether each pair is equal in all of these columns.
    fn equal_among(
        &self,
        pairs: &[(&Observation, &Observation)],
        columns: &[usize],
    ) -> Result<Vec<bool>> {
        equal_in_all(pairs.len(), columns, |column, undecided| {
            let row_of = self.row_of(column);
            let rows = undecided
                .iter()
                .map(|&at| (row_of(pairs[at].0) as usize, row_of(pairs[at].1) as usize));
            equal_pairs(&self.columns[column], &self.columns[column], rows)
        })
    }

    fn fold<'a>(&self, observations: &'a [Observation]) -> Result<Folded<'a>> {
        let spec = &self.rewrite.spec;
        let followers = observations.windows(2).filter(|pair| pair[1].follows);
        let followers = Vec::from_iter(followers.map(|pair| (&pair[0], &pair[1])));
        // A new key's columns count too, since a change in them ends one key's version.
        let compared =
            Vec::from_iter((0..spec.columns.len()).filter(|column| !spec.ignore.contains(column)));
        let mut are_repeats = self.equal_among(&followers, &compared)?.into_iter();

        let mut folded = Folded {
            versions: Vec::new(),
            repeats: Vec::new(),
            counts: MergeCounts::default(),
        };
        for observation in observations {
            let stored = self.spans[observation.version as usize];
            let repeats = observation.follows && are_repeats.next() == Some(true);
            if observation.follows
                && let Some((first, span)) = folded.versions.last_mut()
            {
                let effect = |is_repeat| Effect::of(true, false, is_repeat);
                let was_repeat = observation.at != stored.start;
                if was_repeat != repeats {
                    folded
                        .counts
                        .count(observation.at.day(), effect(was_repeat), -1);
                    folded
                        .counts
                        .count(observation.at.day(), effect(repeats), 1);
                }
                span.close = if repeats {
                    stored.close
                } else {
                    Some(observation.at)
                };
                if repeats {
                    folded.repeats.push((observation, first));
                }
            }
            if !repeats {
                folded.versions.push((
                    observation,
                    Span {
                        start: observation.at,
                        close: stored.close,
                    },
                ));
            }
        }
        Ok(folded)
    }

    /// A delta's repeat needs a note, and a snapshot's only if it is not alone, or saw other
    /// ignored values than the version has.
    fn notes<'a>(
        &self,
        repeats: &[(&'a Observation, &Observation)],
    ) -> Result<Vec<(&'a Observation, Span)>> {
        let ledger = &self.rewrite.before;
        let are_implied = self.equal_among(repeats, &self.rewrite.spec.ignore)?;
        let mut notes = Vec::new();
        for (&(observation, _), is_implied) in repeats.iter().zip(are_implied) {
            let day = observation.at.day();
            let is_snapshot = ledger
                .loads
                .get(&day)
                .is_some_and(|load| load.kind == Kind::Snapshot);
            if ledger.is_fixed(day) || (is_snapshot && observation.is_alone && is_implied) {
                continue;
            }
            let later = &self.snapshots[observation.repeated_by.clone()];
            let moments =
                std::iter::once(observation.at).chain(later.iter().map(|day| day.start()));
            notes.extend(moments.map(|at| (observation, Span::of_note(at, false))));
        }
        Ok(notes)
    }

    /// Sorted rows in the columns of `spec`. `source` gives the new column for each, or none for
    /// NULL.
    fn rows(
        &self,
        spec: &TableSpec,
        rows: &[(&Observation, Span)],
        source: impl Fn(usize) -> Option<usize>,
    ) -> Result<RecordBatch> {
        let versions = Picked::of(rows.iter().map(|(observation, _)| observation.version));
        let notes = Picked::of(rows.iter().map(|(observation, _)| observation.note));
        let values = |column: usize| {
            let Some(source) = source(column) else {
                return Ok(new_null_array(&spec.columns[column].ty.arrow(), rows.len()));
            };
            let picked = if self.was_ignored(source) {
                &notes
            } else {
                &versions
            };
            picked.values(&self.columns[source])
        };
        let columns = (0..spec.columns.len()).map(values).collect::<Result<_>>()?;
        let spans = Vec::from_iter(rows.iter().map(|(_, span)| *span));
        spec.version_order()
            .sort(vec![with_spans(spec, columns, &spans)?])
    }
}
