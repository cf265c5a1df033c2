//! One load, from raw batches to changes.
//!
//! A caller makes a [`Plan`], passes every batch through [`Plan::admit`], sorts what comes back, and
//! gives the statistics to [`Plan::with_input`]. It then takes the sorted rows in any cut into key
//! ranges, asks [`Plan::detect`] for each range's changes, and stores them only if
//! [`Plan::conclude`] accepts the sum. Ranges are independent, so they can run in parallel and in
//! bounded memory.

mod absent;
mod backfill;
mod calendar;
pub mod changes;
mod compare;
mod conclude;
mod deduplication;
pub mod intake;
mod late_day;
mod load;
mod next_day;
pub mod reconcile;
pub mod rollback;
mod timing;
pub mod undo;

use std::collections::{BTreeMap, BTreeSet};

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use self::absent::Source;
use self::calendar::Calendar;
use self::changes::Changes;
pub use self::conclude::{Summary, is_mass_delete};
use self::intake::{InputStatistics, Intake, Origin};
pub use self::late_day::HeavyKey;
use self::load::Load;
use self::timing::Timing;
use crate::alter::request::set_mask;
use crate::column::mask::{Mask, Secret};
use crate::key::KeyRange;
use crate::sort::Order;
use crate::table::evolve::evolve;
use crate::table::header::Header;
use crate::table::ledger::{Approximation, Ledger};
use crate::table::options::Options;
use crate::table::spec::TableSpec;
use crate::table::storage::{Part, Storage};
use crate::terms::{Control, Terms};
use crate::window::OneKeyPiece;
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
    /// The column that gives each row's day, in place of `day`. Each of those days is a load.
    #[doc(hidden)]
    pub date_from: Option<String>,
    /// A row that changed after its day takes effect in its last second, instead of being refused.
    #[doc(hidden)]
    pub takes_later_rows: bool,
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
            date_from: None,
            takes_later_rows: false,
        }
    }

    /// A snapshot for the day.
    pub fn snapshot(day: Day) -> Self {
        Self {
            snapshot: true,
            ..Self::delta(day)
        }
    }

    /// A delta for each day that a column names.
    #[doc(hidden)]
    pub fn by_column(name: &str) -> Self {
        Self {
            date_from: Some(name.to_owned()),
            ..Self::delta(Day::FIRST)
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
    date_from: Option<String>,
    takes_later_rows: bool,
}

/// All that is decided about a merge before any key is looked at.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    /// The spec after the merge, with the loads before it.
    ledger: Ledger,
    /// How many of its columns the table had.
    stored_columns: usize,
    #[serde(with = "SentMerge")]
    merge: Merge,
    /// Each set of the table's columns that the load has, with the first source that has it.
    sources: Vec<Source>,
    intake: Intake,
    /// Where the rows give the days, it waits for them.
    calendar: Option<Calendar>,
    input_statistics: InputStatistics,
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
        let mut plan = Self {
            stored_columns,
            merge: merge.clone(),
            sources: Vec::new(),
            intake: Intake::new(&ledger.spec, merge.drop_null_keys),
            calendar: None,
            input_statistics: InputStatistics::default(),
            ledger,
        };
        plan.intake.secret.clone_from(&merge.secret);
        plan.intake.timing = Timing::of(plan.spec(), merge);
        for header in headers.iter().filter(|header| !header.columns.is_empty()) {
            let source = Source {
                name: header.source.clone(),
                columns: plan.intake.positions(header)?,
                omits_nulls: header.omits_nulls,
            };
            if !plan.sources.iter().any(|other| other.is_like(&source)) {
                plan.sources.push(source);
            }
        }
        if merge.date_from.is_none() {
            plan.set_days(merge.day, &[])?;
        }
        Ok(plan)
    }

    /// The same plan, once all the batches are admitted.
    pub fn with_input(mut self, input_statistics: InputStatistics) -> Result<Self> {
        if let Some(name) = &self.merge.date_from {
            let days = Vec::from_iter(input_statistics.by_day.keys().copied());
            let Some((&first, later)) = days.split_first() else {
                refuse!(
                    Input,
                    "there are no rows, so {date_from} {name} finds no day",
                    hints = ["record a day with no rows with {date}"],
                    name,
                    date_from = Control::DateFrom,
                    date = Control::Date
                );
            };
            self.set_days(first, later)?;
        }
        self.input_statistics = input_statistics;
        Ok(self)
    }

    fn set_days(&mut self, first: Day, later: &[Day]) -> Result<()> {
        let calendar = Calendar::new(&self.ledger, &self.merge, first, later)?;
        self.refuse_missing_columns(calendar.last)?;
        self.calendar = Some(calendar);
        Ok(())
    }

    fn calendar(&self) -> Result<&Calendar> {
        let calendar = self.calendar.as_ref();
        calendar.ok_or_else(|| error!(Internal, "the load's days are not known yet"))
    }

    /// The table's spec once the load is in.
    pub fn spec(&self) -> &TableSpec {
        &self.ledger.spec
    }

    /// The columns and the order of admitted rows.
    pub fn load_order(&self) -> Order {
        self.intake.order()
    }

    pub fn input_statistics(&self) -> &InputStatistics {
        &self.input_statistics
    }

    pub fn is_dry_run(&self) -> bool {
        self.merge.dry_run
    }

    /// The days that the merge writes.
    pub fn days(&self) -> Vec<Day> {
        let days = self.calendar.iter().flat_map(|calendar| &calendar.days);
        days.map(|merged| merged.day).collect()
    }

    /// Whether the load is one snapshot, most of whose rows are likely to be in the table already.
    pub fn mostly_repeats(&self) -> bool {
        self.merge.snapshot && !self.ledger.loads.is_empty() && self.merge.date_from.is_none()
    }

    /// Whether the load is the table's first, of one day.
    pub fn is_first(&self) -> bool {
        self.ledger.loads.is_empty() && self.merge.date_from.is_none()
    }

    /// A batch from one of the headers' sources, as rows of the table.
    pub fn admit(
        &self,
        batch: &RecordBatch,
        origin: &Origin,
    ) -> Result<(RecordBatch, InputStatistics)> {
        self.intake.admit(batch, origin)
    }

    /// The changes within a range of keys, given the load's sorted rows in it.
    pub fn detect(
        &self,
        sorted: &RecordBatch,
        range: &KeyRange,
        storage: &impl Storage,
    ) -> Result<Changes> {
        let load = Load::resolve(self, sorted, None)?;
        if self.is_next_day() {
            next_day::detect(self, &load, range, storage)
        } else {
            late_day::detect(self, &load, range, storage)
        }
    }

    /// Whether detection may hold all of a part's keys at once, even if the load has none of them.
    /// Key ranges should be cut to bound such parts too.
    pub fn weighs_on_memory(&self, part: &Part) -> bool {
        let may_hold_many = |calendar| late_day::may_hold_many(self, calendar, &part.statistics);
        !self.is_next_day() && self.calendar.as_ref().is_some_and(may_hold_many)
    }

    /// Such a part as a piece of a [`HeavyKey`], if it can be one.
    pub fn one_key_piece<'a>(&self, part: &'a Part, weight: usize) -> Option<OneKeyPiece<'a>> {
        let period = self.calendar.as_ref()?.period();
        let is_piece = part.first == part.last && part.statistics.may_start_in(&period);
        is_piece.then(|| OneKeyPiece {
            key: &part.first,
            start: part.statistics.starts.0.max(period.start),
            weight,
        })
    }

    /// Whether detection may read a part at all, as far as its days tell.
    pub fn may_read(&self, part: &Part) -> bool {
        let calendar = self.calendar.as_ref();
        calendar.is_none_or(|calendar| part.statistics.matters_from(calendar.period().start))
    }

    /// Whether the merge takes the fast path: its days come after all others, and only the first of
    /// them can delete a key that it does not list.
    pub fn is_next_day(&self) -> bool {
        #[cfg(test)]
        if crate::law::PATH.get() != crate::law::Path::Usual {
            return false;
        }
        self.calendar.as_ref().is_some_and(|calendar| {
            let is_plain = calendar.days.len() == 1 && !self.input_statistics.has_fixes;
            self.ledger.last_day() < Some(calendar.first) && (is_plain || !self.merge.snapshot)
        })
    }
}
