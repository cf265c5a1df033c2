//! Zipper tables that other tools built: reading them, repairing them, and comparing them with a
//! table.

pub mod classic;
pub mod compare;
pub mod repair;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use arrow_array::{ArrayRef, RecordBatch};

use crate::merge::intake::{Intake, Origin};
use crate::moment::Moment;
use crate::table::convention::{Convention, read_bounds};
use crate::table::evolve::evolve;
use crate::table::header::Header;
use crate::table::ledger::{Counts, Horizon, Kind, Ledger, LoadRecord};
use crate::table::options::{Options, folded};
use crate::table::spec::TableSpec;
use crate::table::versions::Span;
use crate::terms::Control;
use crate::{Day, Error, Result, error, refuse};

/// Reads the batches of another tool's zipper table as versions.
pub struct OtherTableReader {
    /// The columns to read, with the other table's convention.
    spec: TableSpec,
    intake: Intake,
    /// For an adoption, the last day that the rows may speak of.
    through: Option<Day>,
    has_cut_times: AtomicBool,
}

impl OtherTableReader {
    /// For a new table that takes the rows over, with history through `day`.
    pub fn to_adopt(options: &Options, day: Day, headers: &[Header]) -> Result<Self> {
        let convention = Convention::default().with(options)?;
        convention.admit(day)?;
        let spec = evolve(None, options, &without_interval(&convention, headers)?)?;
        Self::new(spec, Some(day), headers)
    }

    /// For a comparison with a table.
    pub fn to_compare(
        table: &TableSpec,
        convention: Convention,
        headers: &[Header],
    ) -> Result<Self> {
        let spec = TableSpec {
            convention,
            ..table.clone()
        };
        without_interval(&spec.convention, headers)?;
        Self::new(spec, None, headers)
    }

    fn new(spec: TableSpec, through: Option<Day>, headers: &[Header]) -> Result<Self> {
        let intake = Intake::new(&spec, false);
        for header in headers.iter().filter(|header| !header.columns.is_empty()) {
            let present = intake.positions(header)?;
            let missing: Vec<_> = spec
                .tracked()
                .into_iter()
                .filter(|column| !present.contains(column))
                .collect();
            if through.is_none() && !missing.is_empty() {
                refuse!(
                    Columns,
                    "{source} lacks {names}, so its slices cannot equal the table's",
                    source = header.source,
                    names = spec.names(&missing).join(", ")
                );
            }
        }
        Ok(Self {
            spec,
            intake,
            through,
            has_cut_times: AtomicBool::new(false),
        })
    }

    pub fn spec(&self) -> &TableSpec {
        &self.spec
    }

    /// A warning that names the other table's columns which a comparison leaves out, if there are
    /// any.
    pub fn uncompared(&self, headers: &[Header]) -> Vec<String> {
        let headers = without_interval(&self.spec.convention, headers).unwrap_or_default();
        let is_left_out = |name: &&str| {
            self.spec
                .position(name)
                .is_none_or(|column| self.spec.ignore.contains(&column))
        };
        let names = headers
            .iter()
            .flat_map(|header| &header.columns)
            .map(|(name, _)| name.as_str())
            .filter(is_left_out);
        let names = Vec::from_iter(names.collect::<BTreeSet<_>>());
        Vec::from_iter((!names.is_empty()).then(|| {
            format!(
                "not compared, since the table lacks or ignores them: {}",
                names.join(", ")
            )
        }))
    }

    /// Once all batches are admitted: what to say if their starts were times, and have become days.
    pub fn cut_times(&self) -> Option<Error> {
        self.has_cut_times.load(Ordering::Relaxed).then(|| {
            error!(
                Options,
                "{name} holds times, which are cut to their days",
                hints = ["keep them by adopting with {changed_at}"],
                name = self.spec.convention.start_column,
                changed_at = Control::ChangedAt
            )
        })
    }

    /// A batch from one of the headers' sources, as versions.
    pub fn admit(&self, batch: &RecordBatch, origin: &Origin) -> Result<RecordBatch> {
        let convention = &self.spec.convention;
        let column = |name: &str| match batch
            .schema_ref()
            .fields()
            .iter()
            .position(|field| folded(field.name()) == folded(name))
        {
            Some(position) => Ok(batch.column(position)),
            None => refuse!(
                Columns,
                "{source} lacks the column {name}",
                source = origin.source,
                name
            ),
        };
        let starts = convention.read_starts(
            column(&convention.start_column)?,
            &origin.locator(&convention.start_column),
        )?;
        if convention.is_daily() && self.through.is_some() {
            let exact = read_bounds(
                column(&convention.start_column)?,
                Moment::of_value,
                &|_, error| error,
            )?;
            self.has_cut_times
                .fetch_or(exact != starts, Ordering::Relaxed);
        }
        let closes = convention.read_closes(
            column(&convention.end_column)?,
            &origin.locator(&convention.end_column),
        )?;
        if let Some(day) = self.through {
            let last_days = Span::zip(&starts, &closes)
                .into_iter()
                .map(|span| span.close.unwrap_or(span.start).max(span.start).day());
            if let Some((row, later)) = last_days.enumerate().find(|(_, last)| *last > day) {
                refuse!(
                    Day,
                    "{place}: the row speaks of a change on {later}, after {date} {day}",
                    hints = [
                        "give the day of the table's last load, and check {open_end} and \
                         {interval}"
                    ],
                    place = origin.place(row),
                    later,
                    day,
                    date = Control::Date,
                    open_end = Control::OpenEnd,
                    interval = Control::Interval
                );
            }
        }
        let mut columns: Vec<ArrayRef> =
            self.intake.admit(batch, origin)?.0.columns()[..self.spec.columns.len()].to_vec();
        columns.extend([Arc::new(starts) as ArrayRef, Arc::new(closes)]);
        Ok(RecordBatch::try_new(
            self.spec.version_order().schema,
            columns,
        )?)
    }

    /// The ledger of a table that adopted `read` rows through `day`, of which `open` are open.
    pub fn ledger(&self, day: Day, read: u64, open: u64) -> Ledger {
        let load = LoadRecord {
            read_at: None,
            kind: Kind::Adopted,
            read,
            counts: Counts {
                new: open,
                ..Counts::default()
            },
            approximate: BTreeSet::new(),
            partial: false,
            columns: self.spec.ids(0..self.spec.columns.len()),
        };
        Ledger {
            spec: self.spec.clone(),
            loads: BTreeMap::from([(day, load)]),
            horizon: Some(Horizon::Adopted { through: day }),
            expired_before: None,
        }
    }
}

fn without_interval(convention: &Convention, headers: &[Header]) -> Result<Vec<Header>> {
    let strip = |header: &Header| {
        header.check()?;
        let mut header = header.clone();
        for (name, flag) in [
            (&convention.start_column, Control::StartColumn),
            (&convention.end_column, Control::EndColumn),
        ] {
            match header
                .columns
                .iter()
                .position(|(other, _)| folded(other) == folded(name))
            {
                Some(position) => drop(header.columns.remove(position)),
                None => refuse!(
                    Columns,
                    "{source} has no column {name}",
                    hints = ["name its own with {flag}"],
                    source = header.source,
                    name,
                    flag
                ),
            }
        }
        Ok(header)
    };
    headers
        .iter()
        .filter(|header| !header.columns.is_empty())
        .map(strip)
        .collect()
}
