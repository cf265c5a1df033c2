//! Writes the days of a journal into ODS.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use lalian_core::engine::journal::LoadPart;
use lalian_core::engine::table::{Approximation, Column, schema_of};
use lalian_core::{Day, Kind, Result, error};
use lalian_io::output::FileWriter;
use lalian_io::output::staging::Staging;
use lalian_io::spill::Spill;
use lalian_source::Changes;

use super::{Agenda, Task};
use crate::extract::Place;
use crate::ods::{DELETES, Manifest, PASSING_DELETES, create_own_file};
use crate::run::Run;

pub struct DayPlan {
    pub day: Day,
    pub kind: Kind,
    pub is_exact: bool,
    pub warning: Option<String>,
}

struct DayWriter {
    rows: FileWriter,
    /// By name.
    deletes: BTreeMap<&'static str, FileWriter>,
    staging: Staging,
    place: Place,
}

impl DayWriter {
    fn write(&mut self, part: &LoadPart) -> Result<()> {
        if part.deletes.num_rows() > 0 {
            let name = if part.is_passing {
                PASSING_DELETES
            } else {
                DELETES
            };
            let file = match self.deletes.entry(name) {
                Entry::Occupied(file) => file.into_mut(),
                Entry::Vacant(none) => none.insert(create_own_file(
                    &self.staging.file(name)?,
                    part.deletes.schema_ref(),
                )?),
            };
            file.write(&part.deletes)?;
        }
        self.rows.write(&part.rows)
    }
}

impl Agenda<'_> {
    /// In day order, so that a killed run leaves a day from which the next can go on.
    pub(super) fn publish(
        &mut self,
        run: &Run,
        task: Task,
        changes: &Changes,
        plans: Vec<DayPlan>,
    ) -> Result<()> {
        let Some(first) = plans.first() else {
            return Ok(());
        };
        let job = self.job;
        let columns = task.journal.columns.clone();
        job.context.stage("writing ODS", "", None);
        // A file that is being written holds a row group in memory, so later days wait in a spill.
        let mut first = Some(self.begin_day(run, first.day, &columns)?);
        let spill = Arc::new(Spill::default());
        let mut waiting = Vec::from_iter(plans.iter().map(|_| Vec::new()));
        let loads = Vec::from_iter(plans.iter().map(|plan| (plan.day, plan.kind)));
        task.journal.replay(changes, &loads, |parts| {
            first
                .iter_mut()
                .try_for_each(|writer| writer.write(&parts[0]))?;
            for (
                LoadPart {
                    rows,
                    deletes,
                    is_passing,
                },
                waiting,
            ) in parts.iter().zip(&mut waiting).skip(1)
            {
                if rows.num_rows() + deletes.num_rows() > 0 {
                    waiting.push((spill.put(rows)?, spill.put(deletes)?, *is_passing));
                }
            }
            Ok(())
        })?;

        for (plan, parts) in plans.into_iter().zip(waiting) {
            let day = plan.day;
            job.context.go_on()?;
            let mut writer = first
                .take()
                .map_or_else(|| self.begin_day(run, day, &columns), Ok)?;
            for (rows, deletes, is_passing) in parts {
                writer.write(&LoadPart {
                    rows: rows()?,
                    deletes: deletes()?,
                    is_passing,
                })?;
            }
            writer.rows.finish()?;
            writer
                .deletes
                .into_values()
                .try_for_each(FileWriter::finish)?;
            let is_whole = plan.kind == Kind::Snapshot;
            if !is_whole {
                job.ods.carry_over(day, &writer.staging, false)?;
            }
            let bookmark = serde_json::to_value(changes.bookmark(day));
            let manifest = Manifest {
                snapshot: is_whole,
                partial: day == job.today,
                later_rows: 0,
                zero_dates: if is_whole {
                    task.zero_dates
                } else {
                    changes.zero_dates(day)
                },
                stored: job.ods.stored,
                columns: columns.clone(),
                read_at: Some(task.read_at.clone()),
                approximate: BTreeSet::from_iter(
                    (!plan.is_exact).then_some(Approximation::Unlogged),
                ),
                masks: task.masking.masks.clone(),
                binlog: Some(bookmark.map_err(|why| error!(Internal, "{why}", why))?),
            };
            job.ods_at(&writer.place)
                .publish(day, writer.staging, &manifest)?;
            let mut load = job.extracted(day, writer.place, manifest, &mut self.standing)?;
            load.warnings.extend(plan.warning);
            self.logged.insert(day, Ok(load));
        }
        Ok(())
    }

    fn begin_day(&self, run: &Run, day: Day, columns: &[Column]) -> Result<DayWriter> {
        let place = self.job.place_for(run, day, &self.standing)?;
        let ods = self.job.ods_at(&place);
        let staging = ods.begin(day)?;
        Ok(DayWriter {
            rows: ods.create_file(&staging, 0, &schema_of(columns))?,
            deletes: BTreeMap::new(),
            staging,
            place,
        })
    }
}
