//! A zipper table in memory: the same merge as on disk, with batches for parts.

mod alter;

use arrow_array::{ArrayRef, RecordBatch};

use crate::merge::changes::{EditsByPart, Sweep};
use crate::merge::intake::{InputStatistics, Origin};
use crate::merge::rollback::{DroppedLoad, Rollback};
use crate::merge::undo::{Operation, Undo, count_versions};
use crate::merge::{Merge, Plan, Summary};
use crate::moment::Moment;
use crate::read::audit::{Problem, audit};
use crate::read::diff::{Diff, diff};
use crate::read::select::{DayFilter, Selection};
use crate::rows::Rows;
use crate::sort::pick;
use crate::table::ledger::{Ledger, Log};
use crate::table::options::Options;
use crate::table::spec::TableSpec;
use crate::table::storage::{FileKind, FileStatistics, Part, Storage, read_rows};
use crate::table::versions::conform;
use crate::terms::Terms;
use crate::{Day, Result, error, refuse};

/// A zipper table that lives in memory. Cloning one is cheap, and a refused call leaves it as it
/// was.
#[derive(Debug, Clone)]
pub struct MemoryTable {
    options: Options,
    state: State,
    /// The last change, and the table before it. Most of its rows are shared with the present one.
    before: Option<(Operation, State)>,
    /// The words for a rollback's warnings.
    #[doc(hidden)]
    pub terms: Terms,
}

#[derive(Debug, Clone, Default)]
struct State {
    ledger: Option<Ledger>,
    /// Each has the columns of the ledger's spec.
    parts: Vec<(FileStatistics, RecordBatch)>,
}

impl State {
    fn rows(&self) -> usize {
        count_versions(self.parts.iter().map(|(statistics, _)| statistics))
    }
}

impl MemoryTable {
    /// A table with no loads. Its first merge gives it its columns, and judges the options against
    /// them.
    pub fn new(options: Options) -> Self {
        Self {
            options,
            state: State::default(),
            before: None,
            terms: Terms::default(),
        }
    }

    /// Merges one day's load, in whatever order the days come.
    pub fn merge(&mut self, rows: &Rows, merge: &Merge) -> Result<Summary> {
        self.merge_with(rows, merge, &Options::default())
    }

    /// Merges a load with options of its own, which may widen a type, or type or ignore a new
    /// column.
    pub fn merge_with(&mut self, rows: &Rows, merge: &Merge, options: &Options) -> Result<Summary> {
        let plan = Plan::new(
            self.state.ledger.as_ref(),
            &options.over(&self.options),
            merge,
            &rows.headers,
        )?;
        let (admitted, input_statistics) = admit_all(&plan, &rows.batches)?;
        let plan = plan.with_input(input_statistics)?;
        let sorted = plan.load_order().sort(admitted)?;
        let storage = self.storage(plan.spec())?;
        #[cfg(not(test))]
        let changes = plan.detect(&sorted, &crate::key::KeyRange::ALL, &storage)?;
        #[cfg(test)]
        let changes = crate::law::detect(&plan, &sorted, &storage)?;
        let (ledger, mut summary) = plan.conclude(&changes.counts)?;
        summary.warnings.extend(rows.warnings.iter().cloned());
        let is_unchanged = changes.is_empty() && self.state.ledger.as_ref() == Some(&ledger);
        if !merge.dry_run && !is_unchanged {
            let added = [
                (FileKind::Versions, changes.versions),
                (FileKind::Notes, changes.notes),
            ];
            let parts = storage.after(&changes.edits, added)?;
            let operation = if merge.drops_load {
                Operation::Rollback
            } else {
                Operation::Merge
            };
            self.change(
                operation,
                State {
                    ledger: Some(ledger),
                    parts,
                },
            );
        }
        Ok(summary)
    }

    /// Drops the loads after a day.
    pub fn rollback(&mut self, to: Day) -> Result<Rollback> {
        let (ledger, mut report) = Rollback::plan(self.ledger()?, to, self.terms)?;
        self.sweep(Operation::Rollback, ledger, &mut report)?;
        Ok(report)
    }

    fn sweep(
        &mut self,
        operation: Operation,
        ledger: Ledger,
        sweep: &mut impl Sweep,
    ) -> Result<()> {
        let storage = self.storage(&ledger.spec)?;
        let mut edits = EditsByPart::default();
        for part in sweep.parts(&storage) {
            let of_part = sweep.edits(&storage, part)?;
            sweep.count(storage.parts[part].statistics.kind, &of_part);
            edits.0.insert(part, of_part);
        }
        if !edits.0.is_empty() || ledger != *self.ledger()? {
            let parts = storage.after(&edits, [])?;
            self.change(
                operation,
                State {
                    ledger: Some(ledger),
                    parts,
                },
            );
        }
        Ok(())
    }

    #[doc(hidden)]
    pub fn rollback_only(&mut self, day: Day) -> Result<DroppedLoad> {
        self.ledger()?;
        self.merge(&Rows::default(), &Merge::dropping(day, self.terms))
            .map(DroppedLoad::of)
    }

    /// Takes the last change back.
    #[doc(hidden)]
    pub fn undo(&mut self) -> Result<Undo> {
        let Some((undone, earlier)) = self.before.take() else {
            refuse!(
                NotFound,
                "nothing has changed the table yet, or values were last erased or masked, so \
                 there is nothing to undo"
            );
        };
        let no_loads = Ledger::without_loads(TableSpec::default());
        let [before, after] = [&self.state, &earlier]
            .map(|state| (state.ledger.as_ref().unwrap_or(&no_loads), state.rows()));
        let report = Undo::between(undone, before, after);
        self.change(Operation::Undo, earlier);
        Ok(report)
    }

    fn change(&mut self, operation: Operation, state: State) {
        self.before = Some((operation, std::mem::replace(&mut self.state, state)));
    }

    /// The open rows, in key order.
    pub fn current(&self) -> Result<RecordBatch> {
        self.show(&Selection::of(DayFilter::Open))
    }

    /// The rows that held on a day, in key order.
    pub fn as_of(&self, day: Day) -> Result<RecordBatch> {
        self.show(&Selection::of(DayFilter::AsOf(day.end())))
    }

    /// Every version, ordered by key and start.
    pub fn all(&self) -> Result<RecordBatch> {
        self.show(&Selection::of(DayFilter::All))
    }

    /// Every version of one key, given as the text of each key column.
    pub fn history(&self, key: &[String]) -> Result<RecordBatch> {
        self.show(&Selection {
            days: DayFilter::All,
            key: Some(self.ledger()?.spec.parse_key(key)?),
        })
    }

    /// The keys that differ between the slices of two days.
    pub fn diff(&self, from: Day, to: Day) -> Result<Diff> {
        self.diff_between(from.end(), to.end())
    }

    #[doc(hidden)]
    pub fn diff_between(&self, from: Moment, to: Moment) -> Result<Diff> {
        diff(
            &self.ledger()?.spec,
            &self.versions(&Selection::of(DayFilter::Differing(from, to)))?,
            from,
            to,
        )
    }

    /// Overlaps, doubled open rows and reversed intervals. A table that only lalian wrote has none.
    pub fn check(&self) -> Result<Vec<Problem>> {
        let Some(ledger) = &self.state.ledger else {
            return Ok(Vec::new());
        };
        let problems = audit(
            &ledger.spec,
            &self.versions(&Selection::of(DayFilter::All))?,
        )?;
        Ok(problems.into_iter().map(|(problem, _)| problem).collect())
    }

    /// The loads, in day order.
    pub fn log(&self) -> Log {
        self.state
            .ledger
            .as_ref()
            .map(Ledger::log)
            .unwrap_or_default()
    }

    /// The key's columns, by which a header is told from a title.
    #[doc(hidden)]
    pub fn key_with(&self, options: &Options) -> Vec<String> {
        options
            .over(&self.options)
            .key_in(self.state.ledger.as_ref().map(|ledger| &ledger.spec))
    }

    #[doc(hidden)]
    pub fn ledger(&self) -> Result<&Ledger> {
        self.state.ledger.as_ref().ok_or_else(|| {
            error!(
                NotFound,
                "the table has no columns yet",
                hints = ["merge a load first"]
            )
        })
    }

    #[doc(hidden)]
    pub fn versions(&self, selection: &Selection) -> Result<RecordBatch> {
        self.ledger()?.admit_reading(selection.days)?;
        selection.read_all(&self.storage(&self.ledger()?.spec)?)
    }

    fn show(&self, selection: &Selection) -> Result<RecordBatch> {
        self.ledger()?.spec.show(&self.versions(selection)?)
    }

    fn storage<'a>(&'a self, spec: &'a TableSpec) -> Result<MemoryStorage<'a>> {
        let parts = self
            .state
            .parts
            .iter()
            .map(|(statistics, _)| Part::new(spec, statistics.clone()))
            .collect::<Result<_>>()?;
        let stored_positions = self
            .state
            .ledger
            .as_ref()
            .map(|ledger| spec.positions_in(&ledger.spec));
        Ok(MemoryStorage {
            spec,
            parts,
            stored: &self.state.parts,
            stored_positions: stored_positions.unwrap_or_default(),
        })
    }
}

/// All the batches as rows of the table, with their statistics.
pub(crate) fn admit_all(
    plan: &Plan,
    batches: &[(RecordBatch, Origin)],
) -> Result<(Vec<RecordBatch>, InputStatistics)> {
    let mut input_statistics = InputStatistics::default();
    let admitted = batches.iter().map(|(batch, origin)| {
        let (rows, more) = plan.admit(batch, origin)?;
        input_statistics.absorb(more);
        Ok(rows)
    });
    Ok((admitted.collect::<Result<_>>()?, input_statistics))
}

struct MemoryStorage<'a> {
    spec: &'a TableSpec,
    parts: Vec<Part>,
    stored: &'a [(FileStatistics, RecordBatch)],
    /// Where the stored rows have each of the spec's columns.
    stored_positions: Vec<Option<usize>>,
}

impl MemoryStorage<'_> {
    /// The parts once they are edited, have the spec's columns, and are joined by the added rows.
    fn after(
        &self,
        edits: &EditsByPart,
        added: impl IntoIterator<Item = (FileKind, RecordBatch)>,
    ) -> Result<Vec<(FileStatistics, RecordBatch)>> {
        let mut parts = Vec::new();
        let mut changed = Vec::new();
        for (part, (statistics, _)) in self.stored.iter().enumerate() {
            let rows = read_rows(self, part, None)?;
            match edits.0.get(&part) {
                Some(edits) => changed.push((statistics.kind, edits.apply(&rows)?)),
                None => parts.push((statistics.clone(), rows)),
            }
        }
        for (kind, rows) in changed.into_iter().chain(added) {
            parts.extend(
                FileStatistics::of(self.spec, kind, &rows)?.map(|statistics| (statistics, rows)),
            );
        }
        Ok(parts)
    }
}

impl Storage for MemoryStorage<'_> {
    fn spec(&self) -> &TableSpec {
        self.spec
    }

    fn parts(&self) -> &[Part] {
        &self.parts
    }

    fn read(&self, part: usize, column: usize, rows: Option<&[u32]>) -> Result<ArrayRef> {
        let stored = &self.stored[part].1;
        let (values, interval) = stored.columns().split_at(stored.num_columns() - 2);
        let whole = match column.checked_sub(self.spec.start_position()) {
            Some(end) => interval[end].clone(),
            None => conform(
                self.spec,
                column,
                self.stored_positions[column].map(|at| &values[at]),
                stored.num_rows(),
            )?,
        };
        rows.map_or_else(|| Ok(whole.clone()), |rows| pick(&whole, rows))
    }
}
