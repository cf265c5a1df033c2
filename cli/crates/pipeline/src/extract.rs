//! A run's first pass: sees to it that ODS has a day of a table, from all its shards or not at all.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use lalian_core::engine::table::{Approximation, Column, schema_of};
use lalian_core::engine::terms::Control;
use lalian_core::{Day, Gap, Result};
use lalian_io::output::ShapedFile;
use lalian_io::zone::now;
use lalian_source::{Batch, Rows, SourceTable};

use crate::days::is_too_long;
use crate::ods::{Manifest, Ods};
use crate::run::Run;
use crate::standing::Standing;
use crate::{TableJob, scratch_folder};

/// What the second pass is to do with a day.
pub enum Step {
    Skip(String),
    Merge(DayLoad),
}

pub struct DayLoad {
    pub place: Place,
    pub is_extracted: bool,
    pub warnings: Vec<String>,
}

/// Where a day's rows wait for their merge.
pub enum Place {
    Ods,
    /// Beside the merged day that they replace if their merge is accepted.
    Pending,
    /// A dry run's folder.
    Scratch {
        _folder: tempfile::TempDir,
        ods: Ods,
    },
}

#[derive(Debug, Clone, Copy)]
struct DayTask {
    day: Day,
    /// No later day is known or about to be. Only such a day can take what the source says of the
    /// present.
    is_latest: bool,
    is_backfill: bool,
    is_dry_run: bool,
}

/// Unless days are named, only the one that holds the others back is read again.
fn re_extracts(run: &Run, day: Day, days: &BTreeSet<Day>) -> bool {
    run.re_extract && (run.days.from.is_some() || days.first() == Some(&day))
}

const FROM_ODS: Step = Step::Merge(DayLoad {
    place: Place::Ods,
    is_extracted: false,
    warnings: Vec::new(),
});

impl TableJob<'_> {
    /// What becomes of a day that is not to be read from the source. `days` are all the run's.
    pub(crate) fn without_source(
        &self,
        run: &Run,
        day: Day,
        days: &BTreeSet<Day>,
        standing: &Standing,
    ) -> Option<Step> {
        if re_extracts(run, day, days) {
            return None;
        }
        if !standing.in_ods.contains(&day) {
            return self.why_expired(day, standing).map(Step::Skip);
        }
        let is_partial = self
            .ods
            .manifest(day)
            .is_some_and(|manifest| manifest.partial);
        (!is_partial).then_some(FROM_ODS)
    }

    /// Polls the day unless ODS has it, or the source can no longer tell it.
    pub(crate) fn provide(
        &self,
        run: &Run,
        day: Day,
        days: &BTreeSet<Day>,
        standing: &mut Standing,
    ) -> Result<Step> {
        log::info!("{} {day}", self.table.name);
        if let Some(step) = self.without_source(run, day, days, standing) {
            return Ok(step);
        }
        let is_latest = days.last() == Some(&day) && !standing.has_day_after(day);
        if self.table.is_daily_snapshot() && !is_latest {
            let mut reason = if self.is_logged() {
                "the binary log cannot tell what the table held on that day, and it has no time \
                 column to poll by"
            } else {
                "the table has no time column, so MySQL cannot say what it held on a day before \
                 the last"
            }
            .to_owned();
            if standing.waiting.contains_key(&day) && !re_extracts(run, day, days) {
                return Ok(FROM_ODS);
            }
            if standing.waiting.contains_key(&day) && !run.dry_run {
                self.ods.set_aside(day)?;
                standing.waiting.remove(&day);
                reason += "; what ODS had for it is set aside";
            }
            return Ok(Step::Skip(reason));
        }

        let begins_in_the_past =
            standing.first_load().is_none() && run.days.from.is_some() && !is_latest;
        let is_backfill = begins_in_the_past || standing.last_load().is_some_and(|last| last > day);
        let place = self.place_for(run, day, standing)?;
        let task = DayTask {
            day,
            is_latest,
            is_backfill,
            is_dry_run: run.dry_run,
        };
        let manifest = self.with_retries(|| self.extract(task, standing, &self.ods_at(&place)))?;
        let took_the_present = manifest.approximate.contains(&Approximation::ReadLate)
            && (self.table.key_scan || self.table.is_daily_snapshot())
            && is_latest;
        let mut load = self.extracted(day, place, manifest, standing)?;
        if took_the_present {
            let from = self.context.terms.spell(Control::From);
            load.warnings.push(format!(
                "what MySQL holds now was taken for {day}; to fill in past days, run them in one \
                 go with {from}"
            ));
        }
        Ok(Step::Merge(load))
    }

    /// Where to write a day that is read from the source.
    pub(crate) fn place_for(&self, run: &Run, day: Day, standing: &Standing) -> Result<Place> {
        Ok(if run.dry_run {
            let (folder, root) = scratch_folder()?;
            Place::Scratch {
                _folder: folder,
                ods: Ods::new(root, self.ods.stored),
            }
        } else if standing.in_ods.contains(&day) {
            Place::Pending
        } else {
            Place::Ods
        })
    }

    /// Makes a day that was just written there one that waits for its merge.
    pub(crate) fn extracted(
        &self,
        day: Day,
        mut place: Place,
        manifest: Manifest,
        standing: &mut Standing,
    ) -> Result<DayLoad> {
        if matches!(place, Place::Pending) && !standing.has_whole_load(day) {
            self.ods.resolve_pending_day(day, None)?;
            place = Place::Ods;
        }
        standing.waiting.insert(day, Some(manifest));
        Ok(DayLoad {
            place,
            is_extracted: true,
            warnings: self.config.take_warnings(),
        })
    }

    pub(crate) fn ods_at(&self, place: &Place) -> Ods {
        match place {
            Place::Ods => self.ods.clone(),
            Place::Pending => self.ods.pending(),
            Place::Scratch { ods, .. } => ods.clone(),
        }
    }

    /// For a day that ODS lacks: the reason not to read it, if ODS once had it. The source would
    /// give fewer versions than the day had.
    fn why_expired(&self, day: Day, standing: &Standing) -> Option<String> {
        let is_rebuilding = standing.first_load().is_none();
        let finding = if standing.has_whole_load(day) {
            "the day is in the table and no longer in ODS"
        } else if is_rebuilding && standing.in_ods.first().is_some_and(|&first| day < first) {
            "ODS has later days and no longer this one"
        } else {
            return None;
        };
        let again = self.context.terms.spell(Control::ReExtract);
        Some(format!("{finding}; {again} reads it as MySQL has it now"))
    }

    /// `ALTER … MODIFY` may round or cut values without touching the rows' times.
    fn has_retyped_column(&self, day: Day, columns: &[Column]) -> bool {
        let before = self
            .ods
            .manifest(day.previous())
            .map(|manifest| manifest.columns)
            .unwrap_or_default();
        let is_retyped = |new: &Column| {
            before
                .iter()
                .any(|old| old.name == new.name && old.ty.widened(new.ty) != Some(new.ty))
        };
        columns.iter().any(is_retyped)
    }

    fn extract(&self, task: DayTask, standing: &Standing, into: &Ods) -> Result<Manifest> {
        let DayTask {
            day,
            is_latest,
            is_backfill,
            is_dry_run,
        } = task;
        let source = self.open_source(standing.ledger.as_ref())?;
        if !is_dry_run {
            self.note_key(day, source.schema())?;
        }
        if !self.is_logged() && self.commit_time_column(standing.spec()).is_some() {
            self.warn(&format!(
                "{day} is polled, so it has one version a key, from midnight; versions = \"all\" \
                 needs capture = \"binlog\""
            ));
        }
        let is_partial = day == self.today;
        if !is_partial {
            source.wait_until_past(day)?;
        }
        let (columns, is_whole) = choose_columns(&source.schema().columns, task, standing);
        let is_whole = is_whole
            || self.table.is_daily_snapshot()
            || (is_latest && self.has_retyped_column(day, &columns));
        let lookback = self.table.lookback.unwrap_or(self.config.source.lookback).0;
        let rows = if is_whole {
            Rows::ExistingOn(day)
        } else {
            Rows::ChangedOn {
                day,
                lookback,
                with_undated: is_latest,
            }
        };

        let read_at = self.config.time_zone.spell(now());
        let staging = into.begin(day)?;
        let schema = schema_of(&columns);
        let later_rows = AtomicU64::new(0);
        let read = source.read(rows, &columns, &|part| {
            let shape = |batch: Batch| {
                let count = batch.is_later.iter().filter(|is_later| **is_later).count();
                later_rows.fetch_add(count as u64, Ordering::Relaxed);
                Ok(batch.rows)
            };
            Ok(Box::new(ShapedFile {
                file: into.create_file(&staging, part, &schema)?,
                shape,
            }))
        })?;
        self.refuse_shared_keys(&source)?;
        let scans = self.table.key_scan && is_latest && !is_whole;
        if scans {
            self.scan_keys(&source, standing.spec(), &staging)?;
        }
        if !is_whole {
            self.ods.carry_over(day, &staging, scans)?;
        }

        let mut approximate = BTreeSet::new();
        // Nothing says when a key went, or when a row with no modification time changed.
        let takes_the_present = scans || (is_whole && self.table.modified.0.is_empty());
        if is_backfill {
            approximate.insert(Approximation::Backfill);
        } else if day.next() < self.today
            && (takes_the_present || source.old_rows_changed(day, self.today)?)
        {
            approximate.insert(Approximation::ReadLate);
        }
        let manifest = Manifest {
            snapshot: is_whole,
            partial: is_partial,
            later_rows: later_rows.into_inner(),
            zero_dates: read.zero_dates,
            stored: into.stored,
            columns,
            read_at: Some(read_at),
            approximate,
            masks: source.masking.masks.clone(),
            binlog: None,
        };
        into.publish(day, staging, &manifest)?;
        Ok(manifest)
    }
}

/// The day's columns, and whether it must be read whole.
///
/// `ADD COLUMN … DEFAULT` fills old rows without touching their times, so a new column needs a
/// snapshot. Only the latest day can be one, so the days before it are read without that column.
fn choose_columns(offered: &[Column], task: DayTask, standing: &Standing) -> (Vec<Column>, bool) {
    let day = task.day;
    let known = standing.columns_near(day);
    let is_known = |column: &Column| known.contains(&standing.name_of(&column.name));
    let mut columns = standing.in_order(offered, day);
    let kept = columns.iter().filter(|column| is_known(column)).count();
    let has_new_column = kept < columns.len();
    // Where a column is gone too, the new one may be it under another name.
    if !task.is_latest && kept == known.len() && !known.is_empty() {
        columns.retain(is_known);
    }
    let has_base = standing
        .known_days()
        .range(..day)
        .next_back()
        .is_some_and(|before| {
            !is_too_long(Gap {
                from: before.next(),
                to: day,
            })
        });
    (
        columns,
        !has_base || standing.was_whole(day) || (has_new_column && task.is_latest),
    )
}
