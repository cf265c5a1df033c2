//! Erases a person from a pipeline's tables, with their ODS and exports.

use std::sync::atomic::{AtomicUsize, Ordering};

use lalian_core::engine::alter::{Erased, Erasure, KeyTexts};
use lalian_core::engine::error::quoted;
use lalian_core::engine::table::{Header, TableSpec, evolve, folded, schema_of};
use lalian_core::engine::terms::Control;
use lalian_core::{Options, Result, error, refuse};
use lalian_io::store::Lock;
use lalian_source::{Batch, Rows, SourceTable};
use serde::Serialize;

use crate::TableJob;
use crate::alter::foreign_days_warning;
use crate::ods::OdsDay;

pub struct Erase {
    pub erasure: Erasure,
    /// Go on although the source still has the values, or cannot be asked.
    pub force: bool,
    pub dry_run: bool,
}

/// What goes, or went, from one table.
#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub table: String,
    #[serde(flatten)]
    pub erased: Erased,
    pub ods_rows: usize,
}

/// All that is found out about one table before anything goes. It holds the table's lock.
pub struct Plan<'a> {
    pub report: Report,
    job: &'a TableJob<'a>,
    /// With every column that the table or a day of it has.
    spec: TableSpec,
    /// With the value as it is stored.
    erasure: Erasure,
    keys: KeyTexts,
    /// The days that change, with their files that do.
    touched: Vec<(OdsDay, Vec<String>)>,
    has_table: bool,
    _lock: Option<Lock>,
}

impl Erase {
    /// A plan for each of the tables that has the column. If any is refused, nothing has changed.
    pub fn plan<'a>(&self, jobs: &'a [TableJob<'a>]) -> Result<Vec<Plan<'a>>> {
        let mut plans = Vec::new();
        for job in jobs {
            plans.extend(
                self.plan_table(job)
                    .map_err(|error| error.at(&job.table.name))?,
            );
        }
        let is_unknown =
            |name: &&String| plans.iter().all(|plan| plan.spec.position(name).is_none());
        if plans.is_empty() || self.erasure.columns.iter().any(|name| is_unknown(&name)) {
            let unknown = self.erasure.columns.iter().filter(is_unknown);
            let names = Vec::from_iter(
                [&self.erasure.column]
                    .into_iter()
                    .chain(unknown)
                    .map(quoted),
            );
            refuse!(
                Columns,
                "no table that was asked for has {names}",
                hints = ["check the name"],
                names = names.join(" and ")
            );
        }
        Ok(plans)
    }

    fn plan_table<'a>(&self, job: &'a TableJob<'a>) -> Result<Option<Plan<'a>>> {
        let mut lock = None;
        if !self.dry_run {
            lock = job.lock()?;
            job.ods.tidy()?;
        }
        let days = job.ods.every_day()?;
        let stored = job.zipper.ledger_if_any()?.map(|ledger| ledger.spec);
        let spec = widest_spec(stored.clone(), &job.table.options, &days)?;
        let mut asked = self.erasure.clone();
        asked.columns.retain(|name| spec.position(name).is_some());
        if spec.position(&asked.column).is_none()
            || asked.columns.is_empty() != self.erasure.columns.is_empty()
        {
            return Ok(None);
        }
        asked.secret = job.config.mask_secret()?;
        let erasure = asked.in_table(&spec)?;

        let mut keys = keys_in_days(job, &days, &erasure, &spec)?;
        if stored
            .as_ref()
            .is_some_and(|spec| spec.position(&asked.column).is_some())
        {
            keys.extend(job.zipper.keys_to_erase(&Erasure {
                columns: Vec::new(),
                ..asked
            })?);
        }
        let mut erased = Erased {
            keys: keys.len(),
            ..Erased::default()
        };
        if stored.is_some() {
            erased = job.zipper.erase_keys(&erasure, &keys, true)?;
        }
        erased.warnings.extend(foreign_days_warning(&days));
        let mut plan = Plan {
            report: Report {
                table: job.table.name.clone(),
                erased,
                ods_rows: 0,
            },
            job,
            spec,
            erasure,
            keys,
            touched: Vec::new(),
            has_table: stored.is_some(),
            _lock: lock,
        };
        if !self.force {
            plan.admit_source()?;
        }
        plan.find_touched(days)?;
        Ok(Some(plan))
    }
}

/// The table's spec, with the columns that only its days have: those yet to be merged, and those
/// that were dropped.
fn widest_spec(stored: Option<TableSpec>, options: &Options, days: &[OdsDay]) -> Result<TableSpec> {
    let mut spec = stored.unwrap_or_default();
    spec.dropped_names.clear();
    for manifest in days.iter().flat_map(|day| &day.manifest) {
        let mut columns = manifest.columns.clone();
        let known = spec.columns.len();
        columns.retain(|column| spec.position(&column.name).is_none());
        let headers = [Header::of_arrow("ODS", &schema_of(&columns))?];
        spec = match known {
            0 => evolve(None, &Options::with_key(&options.key), &headers)?,
            _ => evolve(Some(&spec), &Options::default(), &headers)?,
        };
        for column in &mut spec.columns[known..] {
            column.mask = manifest.masks.get(&folded(&column.name)).cloned();
        }
    }
    Ok(spec)
}

fn keys_in_days(
    job: &TableJob,
    days: &[OdsDay],
    erasure: &Erasure,
    spec: &TableSpec,
) -> Result<KeyTexts> {
    job.context
        .stage("searching ODS", "days", Some(days.len() as u64));
    let found = job.context.each_large(days, |day| {
        let mut keys = KeyTexts::new();
        for path in day.own_files()? {
            day.read_file(&path, |rows| {
                keys.extend(erasure.look_at(spec, &rows)?.keys()?);
                Ok(())
            })?;
        }
        job.context.advance(1).map(|()| keys)
    })?;
    Ok(found.into_iter().flatten().collect())
}

impl Plan<'_> {
    /// The next run would bring back what the source still has.
    fn admit_source(&mut self) -> Result<()> {
        let (with_values, touched) =
            self.job
                .with_retries(|| self.count_in_source())
                .map_err(|error| {
                    error!(
                        Source,
                        "MySQL cannot be asked whether it still has the values",
                        hints = ["pass {force} to go on without asking"],
                        force = Control::Force
                    )
                    .caused_by(error)
                })?;
        if with_values > 0 {
            refuse!(
                Source,
                "MySQL still has the values in {with_values} row(s), and the next run would bring \
                 them back",
                hints = [
                    "delete them or set them to NULL there first",
                    "pass {force}"
                ],
                with_values,
                force = Control::Force
            );
        }
        if touched > 0 {
            self.report.erased.warnings.push(format!(
                "MySQL still has {touched} of these keys, which a later run may record again as \
                 they are now"
            ));
        }
        Ok(())
    }

    /// The source's rows that have values which are to go, and those that the erasure would touch.
    fn count_in_source(&self) -> Result<(usize, usize)> {
        let Self {
            job,
            spec,
            erasure,
            keys,
            ..
        } = self;
        let source = job.open_source(job.zipper.ledger_if_any()?.as_ref())?;
        let names = erasure.columns.iter().chain([&erasure.column]);
        let needed = Vec::from_iter(
            names
                .filter_map(|name| spec.position(name))
                .chain(spec.key.clone()),
        );
        let mut columns = source.schema().columns.clone();
        columns.retain(|column| {
            spec.position(&column.name)
                .is_some_and(|at| needed.contains(&at))
        });
        let [with_value, touched] = [0, 0].map(AtomicUsize::new);
        let count = |batch: Batch| {
            let rows = erasure.look_at(spec, &batch.rows)?;
            with_value.fetch_add(rows.with_value(), Ordering::Relaxed);
            touched.fetch_add(rows.without(keys, true)?.1, Ordering::Relaxed);
            Ok(())
        };
        source.read(Rows::All(job.today), &columns, &|_| Ok(Box::new(&count)))?;
        let touched = touched.into_inner();
        Ok((
            if erasure.columns.is_empty() {
                with_value.into_inner()
            } else {
                touched
            },
            touched,
        ))
    }

    fn find_touched(&mut self, days: Vec<OdsDay>) -> Result<()> {
        let context = self.job.context;
        context.stage("counting in ODS", "days", Some(days.len() as u64));
        let found = context.each_large(&days, |day| {
            let mut paths = Vec::new();
            let mut rows = 0;
            for path in day.own_files()? {
                let before = rows;
                day.read_file(&path, |batch| {
                    rows += self
                        .erasure
                        .look_at(&self.spec, &batch)?
                        .without(&self.keys, true)?
                        .1;
                    Ok(())
                })?;
                paths.extend((rows > before).then_some(path));
            }
            context.advance(1).map(|()| (paths, rows))
        })?;
        for (day, (paths, rows)) in days
            .into_iter()
            .zip(found)
            .filter(|(_, (_, rows))| *rows > 0)
        {
            self.touched.push((day, paths));
            self.report.ods_rows += rows;
        }
        Ok(())
    }

    /// The rows with the value itself go last, so that a killed erasure finds all its keys again.
    pub fn carry_out(self) -> Result<Report> {
        let job = self.job;
        self.erase_from_ods(false)?;
        if self.has_table {
            job.zipper.erase_keys(&self.erasure, &self.keys, false)?;
        }
        self.erase_from_ods(true)?;
        // A message may quote a key or a value.
        job.state.last_error.clear()?;
        job.run_post_commit_hook(&[])?;
        Ok(self.report)
    }

    fn erase_from_ods(&self, takes_value: bool) -> Result<()> {
        let context = self.job.context;
        context.stage("erasing from ODS", "days", Some(self.touched.len() as u64));
        let erase = |rows: &_| {
            Ok(self
                .erasure
                .look_at(&self.spec, rows)?
                .without(&self.keys, takes_value)?
                .0)
        };
        context
            .each_large(&self.touched, |(day, paths)| {
                day.rewrite(paths, erase, None)
                    .and_then(|()| context.advance(1))
            })
            .map(drop)
    }
}
