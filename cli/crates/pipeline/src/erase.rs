//! Erases a person from a pipeline's tables, with their ODS and exports.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use lalian_core::engine::alter::{Erased, Erasure, KeyTexts, KnownKeys};
use lalian_core::engine::error::quoted;
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::table::{
    Column, Header, TableColumn, TableSpec, evolve, folded, schema_of,
};
use lalian_core::engine::terms::Control;
use lalian_core::{Options, Result, error, refuse};
use lalian_io::store::Lock;
use lalian_source::{Batch, Rows, SourceTable};
use serde::Serialize;

use crate::TableJob;
use crate::alter::foreign_days_warning;
use crate::ods::OdsDay;
use lalian_core::engine::table::is_among;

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
    keys: KnownKeys,
    /// The days that change, with their files that do.
    touched: Vec<(OdsDay, Vec<String>)>,
    /// The zipper table's own, if there is one.
    stored: Option<TableSpec>,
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
        let stored = job.zipper.last_spec()?;
        let spec = widest_spec(stored.clone(), &job.table.options, &days)?;
        let mut asked = self.erasure.clone();
        asked.columns.retain(|name| spec.position(name).is_some());
        if spec.position(&asked.column).is_none()
            || asked.columns.is_empty() != self.erasure.columns.is_empty()
        {
            return Ok(None);
        }
        asked.secret = job.config.mask_secret()?;
        let mut plan = Plan {
            report: Report {
                table: job.table.name.clone(),
                erased: Erased::default(),
                ods_rows: 0,
            },
            job,
            erasure: asked.in_table(&spec)?,
            spec,
            keys: KnownKeys::new(),
            touched: Vec::new(),
            stored,
            _lock: lock,
        };
        for manifest in job.standing()?.waiting.values().flatten() {
            plan.admit_names(&manifest.columns)?;
        }
        plan.find_keys(asked, &days)?;
        plan.report.erased = match plan.stored {
            Some(_) => job
                .zipper
                .erase_keys(&plan.erasure, plan.table_keys(), true)?,
            None => Erased {
                keys: plan.table_keys().len(),
                ..Erased::default()
            },
        };
        plan.report
            .erased
            .warnings
            .extend(foreign_days_warning(&days));
        if job.is_logged() {
            plan.report.erased.warnings.push(
                "MySQL's binary log keeps the values until it expires, and the days that are yet \
                 to be read from it may bring them back; erase again once today is loaded"
                    .to_owned(),
            );
        }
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

impl Plan<'_> {
    fn table_keys(&self) -> &KeyTexts {
        &self.keys[&self.spec.key]
    }

    /// A column that the erasure names would keep its values under a name that the table does not
    /// know.
    fn admit_names(&self, columns: &[Column]) -> Result<()> {
        let Some(stored) = &self.stored else {
            return Ok(());
        };
        let names = [
            &self.erasure.columns[..],
            std::slice::from_ref(&self.erasure.column),
        ]
        .concat();
        let is_named =
            |column: &TableColumn| column.every_name().any(|name| is_among(&names, name));
        self.job
            .admit_names(stored, is_named, columns, "would keep the values")
    }

    /// Finds the keys that ever had the value, and then what they were under the table's older
    /// keys, by which old days list their deletes.
    fn find_keys(&mut self, asked: Erasure, days: &[OdsDay]) -> Result<()> {
        let zipper = &self.job.zipper;
        let (mut keys, mut older_keys) = self.search(days, &self.spec.key)?;
        if self
            .stored
            .as_ref()
            .is_some_and(|spec| spec.position(&asked.column).is_some())
        {
            keys.extend(zipper.keys_to_erase(&Erasure {
                columns: Vec::new(),
                ..asked
            })?);
        }
        self.keys.insert(self.spec.key.clone(), keys);
        older_keys.remove(&self.spec.key);
        for key in older_keys {
            let (mut keys, _) = self.search(days, &key)?;
            if self.stored.is_some() {
                let found = |rows| {
                    self.erasure
                        .look_at(&self.spec, &rows)?
                        .keys(&self.keys, &key)
                };
                for found in zipper.scan(DayFilter::All, None)?.map(found) {
                    keys.extend(found?);
                }
            }
            self.keys.insert(key, keys);
        }
        Ok(())
    }

    /// What the person's rows in ODS hold in the columns of `key`, and the columns of every key
    /// that its files go by.
    fn search(&self, days: &[OdsDay], key: &[usize]) -> Result<(KeyTexts, BTreeSet<Vec<usize>>)> {
        let context = self.job.context;
        context.stage("searching ODS", "days", Some(days.len() as u64));
        let found = context.each_large(days, |day| {
            let mut keys = KeyTexts::new();
            let mut used = BTreeSet::new();
            for path in day.own_files()? {
                day.read_file(&path, |rows| {
                    let rows = self.erasure.look_at(&self.spec, &rows)?;
                    keys.extend(rows.keys(&self.keys, key)?);
                    used.insert(rows.key());
                    Ok(())
                })?;
            }
            context.advance(1).map(|()| (keys, used))
        })?;
        let (keys, used): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        Ok((
            keys.into_iter().flatten().collect(),
            used.into_iter().flatten().collect(),
        ))
    }

    /// The next run would bring back what the source still has.
    fn admit_source(&mut self) -> Result<()> {
        let job = self.job;
        let unasked = |error| {
            error!(
                Source,
                "MySQL cannot be asked whether it still has the values",
                hints = ["pass {force} to go on without asking"],
                force = Control::Force
            )
            .caused_by(error)
        };
        let ledger = job.zipper.ledger_if_any()?;
        let source = job
            .with_retries(|| job.open_source(ledger.as_ref()))
            .map_err(unasked)?;
        self.admit_names(&source.schema().columns)?;
        let (with_values, touched) = job
            .with_retries(|| self.count_in(&source))
            .map_err(unasked)?;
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
    fn count_in(&self, source: &dyn SourceTable) -> Result<(usize, usize)> {
        let Self {
            job,
            spec,
            erasure,
            keys,
            ..
        } = self;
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
    pub fn carry_out(mut self) -> Result<Report> {
        let job = self.job;
        self.erase_from_ods(false)?;
        if self.stored.is_some() {
            job.zipper
                .erase_keys(&self.erasure, self.table_keys(), false)?;
        }
        self.erase_from_ods(true)?;
        // A message may quote a key or a value.
        job.state.last_error.clear()?;
        self.report
            .erased
            .warnings
            .extend(job.announce_change(true)?);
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
