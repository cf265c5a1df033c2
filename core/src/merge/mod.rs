//! One load, from raw batches to changes.
//!
//! A caller makes a [`Plan`], passes every batch through [`Plan::admit`], and sorts what comes
//! back. It then takes the sorted rows in any cut into key ranges, asks [`Plan::detect`] for each
//! range's changes, and stores them only if [`Plan::conclude`] accepts the sum. Ranges are
//! independent, so they can run in parallel and in bounded memory.

mod backfill;
pub mod changes;
mod compare;
mod conclude;
pub mod intake;
mod late_day;
mod load;
mod next_day;
pub mod reconcile;
pub mod rollback;
pub mod undo;

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use self::changes::Changes;
pub use self::conclude::{Summary, is_mass_delete};
use self::intake::{InputStatistics, Intake, Origin};
use self::load::Load;
use crate::alter::request::set_mask;
use crate::column::mask::{Mask, Secret};
use crate::key::KeyRange;
use crate::table::evolve::evolve;
use crate::table::header::Header;
use crate::table::ledger::{Approximation, Kind, Ledger, LoadRecord};
use crate::table::options::Options;
use crate::table::spec::TableSpec;
use crate::table::storage::{FileKind, Part, Storage};
use crate::terms::{Control, Terms};
use crate::{Day, Result, error, refuse};

/// Which day a load is for, and how to take it.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Merge {
    /// The load's day.
    pub day: Day,
    /// Keys that the load leaves out are deleted.
    pub snapshot: bool,
    /// The rows join the day's load, and win for their keys, instead of replacing it.
    pub append: bool,
    /// Go on even if the load removes most keys.
    pub allow_mass_delete: bool,
    /// A column that earlier loads had and this one lacks counts as NULL.
    pub allow_missing_columns: bool,
    /// Rows with NULL in a key column are dropped and counted, instead of refused.
    pub drop_null_keys: bool,
    /// Change nothing, and count the changes by column too.
    pub dry_run: bool,
    /// Mark the day in the log as approximate, for these reasons.
    #[doc(hidden)]
    pub approximate: BTreeSet<Approximation>,
    /// Mark the day in the log: it was not over when its rows were read.
    #[doc(hidden)]
    pub partial: bool,
    /// For the log: when the rows were read.
    #[doc(hidden)]
    pub read_at: Option<String>,
    /// The share of the live keys that a snapshot may delete, in place of the usual guard.
    #[doc(hidden)]
    pub max_delete: Option<f64>,
    /// For plain values of a column that is masked by a hash.
    #[doc(hidden)]
    pub secret: Option<Secret>,
    /// The masks that the rows have been through, by column. A column that they bring keeps its
    /// mask.
    #[doc(hidden)]
    pub masks: BTreeMap<String, Mask>,
    /// The words for warnings.
    #[doc(hidden)]
    pub terms: Terms,
    /// The day is left with no load at all.
    #[doc(hidden)]
    pub drops_load: bool,
}

impl Merge {
    /// A delta for the day.
    pub fn delta(day: Day) -> Self {
        Self {
            day,
            snapshot: false,
            append: false,
            allow_mass_delete: false,
            allow_missing_columns: false,
            drop_null_keys: false,
            dry_run: false,
            approximate: BTreeSet::new(),
            partial: false,
            read_at: None,
            max_delete: None,
            secret: None,
            masks: BTreeMap::new(),
            terms: Terms::default(),
            drops_load: false,
        }
    }

    /// A snapshot for the day.
    pub fn snapshot(day: Day) -> Self {
        Self {
            snapshot: true,
            ..Self::delta(day)
        }
    }

    /// Drops the day's load. A day with an empty delta has the rows of a day with no load, so this
    /// merges no rows.
    #[doc(hidden)]
    pub fn dropping(day: Day, terms: Terms) -> Self {
        Self {
            drops_load: true,
            terms,
            ..Self::delta(day)
        }
    }
}

/// Lets a [`Plan`] travel to other processes without making a [`Merge`]'s stored form public.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Merge")]
struct SentMerge {
    day: Day,
    snapshot: bool,
    append: bool,
    allow_mass_delete: bool,
    allow_missing_columns: bool,
    drop_null_keys: bool,
    dry_run: bool,
    approximate: BTreeSet<Approximation>,
    partial: bool,
    read_at: Option<String>,
    max_delete: Option<f64>,
    #[serde(skip)]
    secret: Option<Secret>,
    masks: BTreeMap<String, Mask>,
    terms: Terms,
    drops_load: bool,
}

/// All that is decided about a merge before a row is read.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    /// The spec after the merge, with the loads before it.
    ledger: Ledger,
    #[serde(with = "SentMerge")]
    merge: Merge,
    /// The kind that the day will have.
    kind: Kind,
    /// The table's columns that the load has.
    present: BTreeSet<usize>,
    intake: Intake,
    warnings: Vec<String>,
}

impl Plan {
    /// Judges the day, the options and the columns against the table, if there is one yet.
    pub fn new(
        stored: Option<&Ledger>,
        options: &Options,
        merge: &Merge,
        headers: &[Header],
    ) -> Result<Self> {
        if merge.drops_load {
            rollback::admit_only(stored, merge.day)?;
        }
        let mut spec = evolve(stored.map(|ledger| &ledger.spec), options, headers)?;
        let stored_columns = stored.map_or(0, |ledger| ledger.spec.columns.len());
        for (name, mask) in &merge.masks {
            match spec.position(name) {
                Some(column) if column < stored_columns && spec.columns[column].mask.is_none() => {
                    refuse!(
                        Columns,
                        "the load has {name} masked, and the table has it plain",
                        hints = ["mask the table too, with {alter}"],
                        name,
                        alter = Control::Alter
                    )
                }
                Some(column) => set_mask(&mut spec, column, mask)?,
                None => {}
            }
        }
        let ledger = match stored {
            Some(stored) => Ledger {
                spec,
                ..stored.clone()
            },
            None => Ledger::without_loads(spec),
        };
        ledger.spec.convention.admit(merge.day)?;
        ledger.admit_merge(merge.day)?;
        let was = ledger.loads.get(&merge.day).map(|load| load.kind);
        let is_snapshot = merge.snapshot || merge.append && was == Some(Kind::Snapshot);
        let mut plan = Self {
            kind: if is_snapshot {
                Kind::Snapshot
            } else {
                Kind::Delta
            },
            merge: merge.clone(),
            present: BTreeSet::new(),
            intake: Intake::new(&ledger.spec, merge.drop_null_keys),
            warnings: Vec::new(),
            ledger,
        };
        plan.intake.secret.clone_from(&merge.secret);
        for header in headers.iter().filter(|header| !header.columns.is_empty()) {
            plan.take_header(header)?;
        }
        plan.warnings = plan.doubts(stored_columns);
        Ok(plan)
    }

    /// What is allowed but may be a mistake, given how many columns the table had.
    fn doubts(&self, stored_columns: usize) -> Vec<String> {
        let spec = self.spec();
        let day = self.merge.day;
        let other_kind = self
            .earlier_load()
            .map(|load| load.kind)
            .filter(|&was| was != self.kind);
        let mut doubts = Vec::from_iter(
            other_kind.map(|was| format!("{day} was a {was} and is now a {}", self.kind)),
        );
        let added = Vec::from_iter(stored_columns..spec.columns.len());
        if !added.is_empty() && self.ledger.last_day() > Some(day) {
            doubts.push(format!(
                "the late load of {day} brings {}, which is NULL in the loads after it",
                spec.names(&added).join(", ")
            ));
        }
        let tracked = spec.names(&Vec::from_iter(
            spec.tracked()
                .into_iter()
                .filter(|&column| column >= stored_columns),
        ));
        doubts.extend(
            tracked
                .iter()
                .filter(|name| name.starts_with("__index_level_"))
                .map(|name| {
                    error!(
                        Columns,
                        "{name} is pandas' row number, which makes a version whenever a row moves",
                        hints = [
                            "save with index=False",
                            "create the table with {ignore} {name}"
                        ],
                        name,
                        ignore = Control::Ignore
                    )
                    .worded(self.merge.terms)
                }),
        );
        doubts
    }

    fn take_header(&mut self, header: &Header) -> Result<()> {
        let present = self.intake.positions(header)?;
        if !self.merge.allow_missing_columns {
            self.refuse_missing_columns(header, &present)?;
        }
        self.present.extend(present);
        Ok(())
    }

    fn refuse_missing_columns(&self, header: &Header, present: &BTreeSet<usize>) -> Result<()> {
        let day = self.merge.day;
        let before = if self.merge.append { day.next() } else { day };
        let Some((earlier_day, missing)) = self.ledger.missing_columns(present, before) else {
            return Ok(());
        };
        refuse!(
            Columns,
            "{source} lacks {names}, which the load of {earlier_day} has",
            hints = [
                "add it",
                "rename or retire it with {alter}",
                "count it as NULL with {allow}",
                "do so always with {always}"
            ],
            source = header.source,
            names = self.spec().names(&missing).join(", "),
            earlier_day,
            alter = Control::Alter,
            allow = Control::AllowMissingColumns,
            always = Control::AlwaysAllowMissingColumns
        )
    }

    /// The table's spec once the load is in.
    pub fn spec(&self) -> &TableSpec {
        &self.ledger.spec
    }

    pub fn is_dry_run(&self) -> bool {
        self.merge.dry_run
    }

    /// Whether most of the load's rows are likely to be in the table already.
    pub fn mostly_repeats(&self) -> bool {
        self.merge.snapshot && !self.ledger.loads.is_empty()
    }

    /// A batch from one of the headers' sources, as rows of the table.
    pub fn admit(
        &self,
        batch: &RecordBatch,
        origin: &Origin,
    ) -> Result<(RecordBatch, InputStatistics)> {
        let (rows, dropped) = self.intake.typed(batch, origin)?;
        let statistics = InputStatistics::of(self.spec(), &rows, dropped);
        Ok((rows, statistics))
    }

    /// The changes within a range of keys, given the load's sorted rows in it and the statistics of
    /// the whole load.
    pub fn detect(
        &self,
        sorted: &RecordBatch,
        input_statistics: &InputStatistics,
        range: &KeyRange,
        storage: &impl Storage,
    ) -> Result<Changes> {
        let load = Load::resolve(self, sorted, input_statistics)?;
        if self.is_next_day() {
            next_day::detect(self, &load, range, storage)
        } else {
            late_day::detect(self, &load, range, storage)
        }
    }

    /// Whether detection may hold all of a part's keys at once, even if the load has none of them.
    /// Key ranges should be cut to bound such parts too.
    pub fn weighs_on_memory(&self, part: &Part) -> bool {
        !self.is_next_day() && late_day::may_concern_other_keys(self, &part.statistics)
    }

    /// Whether detection may read a part at all, as far as its days tell.
    pub fn may_read(&self, part: &Part) -> bool {
        match part.statistics.kind {
            FileKind::Versions => part.statistics.reaches(self.merge.day.start()),
            FileKind::Notes => part.statistics.starts.1 >= self.merge.day.start(),
        }
    }

    /// Whether the day comes after all others, and so takes the fast path.
    pub fn is_next_day(&self) -> bool {
        #[cfg(test)]
        if crate::law::ALWAYS_LATE_DAY.get() {
            return false;
        }
        self.ledger.last_day() < Some(self.merge.day)
    }

    /// The load that the day has so far.
    fn earlier_load(&self) -> Option<&LoadRecord> {
        self.ledger.loads.get(&self.merge.day)
    }

    fn was_snapshot(&self) -> bool {
        self.earlier_load()
            .is_some_and(|load| load.kind == Kind::Snapshot)
    }

    fn is_first_day_again(&self) -> bool {
        self.ledger.first_day() == Some(self.merge.day)
    }

    fn starts_from_rows(&self) -> bool {
        !self.spec().start_from.is_empty()
            && (self.ledger.loads.is_empty() || self.is_first_day_again())
    }
}
