//! A table on disk or in memory, behind one set of methods.

use std::sync::{Arc, Mutex};

use lalian_core::engine::alter::{Alteration, Erasure};
use lalian_core::engine::js::{MergeOptions, parse_options, to_json};
use lalian_core::engine::read::{DayFilter, Selection};
use lalian_core::engine::table::{Ledger, evolve};
use lalian_core::engine::terms::Terms;
use lalian_core::{MemoryTable, Merge, Options, Result, Summary};
use lalian_io::context::{Context, lock};
use lalian_io::formats::{Input, InputOptions};
use lalian_io::settings::mask_secret;
use lalian_io::store::Location;
use lalian_table::Table;
use napi_derive::napi;
use serde_json::json;

use crate::cursor::{Batch, Cursor};
use crate::job::{Job, Promised, thrown};
use crate::source::Source;

#[derive(Clone)]
enum Place {
    Disk { root: Location, in_place: bool },
    Memory(Arc<Mutex<MemoryTable>>),
}

/// A table as one call sees it.
enum Opened<'a> {
    Disk(Table),
    Memory(&'a Mutex<MemoryTable>),
}

impl Place {
    fn open(&self, context: &Context) -> Opened<'_> {
        match self {
            Self::Disk { root, in_place } => {
                let mut table = Table::new(root.clone(), context);
                table.in_place = *in_place;
                Opened::Disk(table)
            }
            Self::Memory(table) => Opened::Memory(table),
        }
    }
}

impl Opened<'_> {
    fn ledger(&self) -> Result<Option<Ledger>> {
        match self {
            Self::Disk(table) => table.ledger_if_any(),
            Self::Memory(table) => Ok(lock(table).ledger().ok().cloned()),
        }
    }

    fn merge(
        &self,
        input: Input,
        options: &Options,
        merge: &Merge,
        context: &Context,
    ) -> Result<Summary> {
        match self {
            Self::Disk(table) => table.merge(|_| Ok(input), options, merge),
            Self::Memory(table) => change(table, context, merge.dry_run, |table| {
                table.merge_with(&input.into_rows()?, merge, options)
            }),
        }
    }
}

/// Changes a copy, which replaces the table only if the job was not stopped meanwhile.
fn change<T>(
    table: &Mutex<MemoryTable>,
    context: &Context,
    dry_run: bool,
    action: impl FnOnce(&mut MemoryTable) -> Result<T>,
) -> Result<T> {
    let mut table = lock(table);
    let mut copy = table.clone();
    let result = action(&mut copy)?;
    context.go_on()?;
    if !dry_run {
        *table = copy;
    }
    Ok(result)
}

/// Leaves out what an altered table may contradict. The table has its own record of it.
fn forget_altered(options: &mut Options, alteration: &Alteration) {
    options.key.clear();
    options.start_column = None;
    options.end_column = None;
    options.layout = None;
    if !alteration.track.is_empty() {
        options.ignore.clear();
    }
}

#[napi]
pub struct NativeTable {
    place: Place,
    /// What the table was opened with, which every merge repeats.
    options: Arc<Mutex<Options>>,
}

#[napi(catch_unwind)]
pub fn open_table(
    path: String,
    options: String,
    in_place: bool,
    job: &Job,
) -> Promised<NativeTable> {
    job.spawn(move |context| {
        let root = Location::parse(&path)?;
        let options = parse_options::<Options>(&options)?;
        let table = Table::new(root.clone(), context);
        // With no key, the table must exist. Types and ignored columns may be for columns that have
        // yet to come.
        match if options.key.is_empty() {
            Some(table.ledger()?)
        } else {
            table.ledger_if_any()?
        } {
            Some(ledger) => {
                let mut fixed = options.clone();
                (fixed.types, fixed.ignore) = Default::default();
                evolve(Some(&ledger.spec), &fixed, &[]).map(drop)?;
            }
            None => options.check()?,
        }
        Ok(NativeTable {
            place: Place::Disk { root, in_place },
            options: Arc::new(Mutex::new(options)),
        })
    })
}

#[napi(catch_unwind)]
pub fn memory_table(options: String) -> napi::Result<NativeTable> {
    let options = parse_options::<Options>(&options)
        .and_then(|options| options.check().map(|()| options))
        .map_err(thrown)?;
    let mut table = MemoryTable::new(Options::default());
    table.terms = Terms::Node;
    Ok(NativeTable {
        place: Place::Memory(Arc::new(Mutex::new(table))),
        options: Arc::new(Mutex::new(options)),
    })
}

/// Refuses a merge's options before its rows are read.
#[napi(catch_unwind)]
pub fn check_merge(options: String) -> napi::Result<()> {
    parse_options::<MergeOptions<InputOptions>>(&options)
        .and_then(|options| options.merge(Terms::Node))
        .map(drop)
        .map_err(thrown)
}

#[napi]
impl NativeTable {
    /// Merges the rows of `source` and of the files at `paths` as one load.
    #[napi(catch_unwind)]
    pub fn merge(
        &self,
        source: &Source,
        paths: Vec<String>,
        options: String,
        job: &Job,
    ) -> Promised<String> {
        let place = self.place.clone();
        let base = self.options.clone();
        let collected = source.take();
        job.spawn(move |context| {
            let given: MergeOptions<InputOptions> = parse_options(&options)?;
            let mut merge = given.merge(Terms::Node)?;
            merge.secret = mask_secret();
            let table = place.open(context);
            let mut options = given.table.unwrap_or_default().over(&lock(&base));
            let spec = table.ledger()?.map(|ledger| ledger.spec);
            let key = options.key_in(spec.as_ref());
            let mut input = given
                .text
                .open_load(&paths, &key, merge.date_from.as_deref())?;
            input.absorb(collected.into_input(&mut options, spec.as_ref(), !paths.is_empty()));
            to_json(&table.merge(input, &options, &merge, context)?)
        })
    }

    /// `days` is `open`, `all` or a day. A table that has had no load gives no batches.
    #[napi(catch_unwind)]
    pub fn scan(&self, days: String, key: Option<Vec<String>>, job: &Job) -> Promised<Cursor> {
        let place = self.place.clone();
        job.spawn(move |context| {
            let days = match days.as_str() {
                "open" => DayFilter::Open,
                "all" => DayFilter::All,
                day => DayFilter::AsOf(day.parse()?),
            };
            let table = place.open(context);
            Ok(match (table.ledger()?, table) {
                (None, _) => Cursor::over(std::iter::empty()),
                (_, Opened::Disk(table)) => Cursor::over(
                    table
                        .scan(days, key.as_deref())?
                        .map(|rows| Ok(Batch::of(rows))),
                ),
                (_, Opened::Memory(table)) => {
                    let table = lock(table).clone();
                    let spec = &table.ledger()?.spec;
                    let versions = table.versions(&Selection {
                        days,
                        key: key.map(|key| spec.parse_key(&key)).transpose()?,
                    })?;
                    Cursor::over([spec.show(&versions).map(Batch::of)].into_iter())
                }
            })
        })
    }

    #[napi(catch_unwind)]
    pub fn diff(&self, from: String, to: String, job: &Job) -> Promised<Cursor> {
        let place = self.place.clone();
        job.spawn(move |context| {
            let from = from.parse()?;
            let to = to.parse()?;
            let table = place.open(context);
            Ok(match (table.ledger()?, table) {
                (None, _) => Cursor::over(std::iter::empty()),
                (_, Opened::Disk(table)) => {
                    Cursor::over(table.diff(from, to)?.1.map(|diff| Batch::of_diff(diff?)))
                }
                (_, Opened::Memory(table)) => {
                    Cursor::over([Batch::of_diff(lock(table).diff_between(from, to)?)].into_iter())
                }
            })
        })
    }

    #[napi(catch_unwind)]
    pub fn rollback(&self, to: String, dry_run: bool, job: &Job) -> Promised<String> {
        let place = self.place.clone();
        job.spawn(move |context| {
            let to = to.parse()?;
            to_json(&match place.open(context) {
                Opened::Disk(table) => table.rollback(to, dry_run)?,
                Opened::Memory(table) => {
                    change(table, context, dry_run, |table| table.rollback(to))?
                }
            })
        })
    }

    #[napi(catch_unwind)]
    pub fn rollback_only(&self, day: String, dry_run: bool, job: &Job) -> Promised<String> {
        let place = self.place.clone();
        job.spawn(move |context| {
            let day = day.parse()?;
            to_json(&match place.open(context) {
                Opened::Disk(table) => table.rollback_only(day, dry_run)?,
                Opened::Memory(table) => {
                    change(table, context, dry_run, |table| table.rollback_only(day))?
                }
            })
        })
    }

    #[napi(catch_unwind)]
    pub fn undo(&self, dry_run: bool, job: &Job) -> Promised<String> {
        let place = self.place.clone();
        job.spawn(move |context| {
            to_json(&match place.open(context) {
                Opened::Disk(table) => table.undo(dry_run)?,
                Opened::Memory(table) => change(table, context, dry_run, MemoryTable::undo)?,
            })
        })
    }

    #[napi(catch_unwind)]
    pub fn alter(&self, changes: String, dry_run: bool, job: &Job) -> Promised<String> {
        let place = self.place.clone();
        let options = self.options.clone();
        job.spawn(move |context| {
            let alteration = Alteration {
                secret: mask_secret(),
                ..parse_options(&changes)?
            };
            let altered = match place.open(context) {
                Opened::Disk(table) => table.alter(&alteration, dry_run)?,
                Opened::Memory(table) => {
                    change(table, context, dry_run, |table| table.alter(&alteration))?
                }
            };
            if !dry_run {
                forget_altered(&mut lock(&options), &alteration);
            }
            to_json(&altered)
        })
    }

    #[napi(catch_unwind)]
    pub fn expire(
        &self,
        before: String,
        notes_only: bool,
        dry_run: bool,
        job: &Job,
    ) -> Promised<String> {
        let place = self.place.clone();
        job.spawn(move |context| {
            let before = before.parse()?;
            to_json(&match place.open(context) {
                Opened::Disk(table) => table.expire(before, notes_only, dry_run)?,
                Opened::Memory(table) => change(table, context, dry_run, |table| {
                    table.expire(before, notes_only)
                })?,
            })
        })
    }

    #[napi(catch_unwind)]
    pub fn erase(&self, erasure: String, dry_run: bool, job: &Job) -> Promised<String> {
        let place = self.place.clone();
        job.spawn(move |context| {
            let erasure = Erasure {
                secret: mask_secret(),
                ..parse_options(&erasure)?
            };
            to_json(&match place.open(context) {
                Opened::Disk(table) => table.erase(&erasure, dry_run)?,
                Opened::Memory(table) => {
                    change(table, context, dry_run, |table| table.erase(&erasure))?
                }
            })
        })
    }

    #[napi(catch_unwind)]
    pub fn check(&self, job: &Job) -> Promised<String> {
        let place = self.place.clone();
        job.spawn(move |context| {
            let table = place.open(context);
            to_json(&match (table.ledger()?, table) {
                (None, _) => Vec::new(),
                (_, Opened::Disk(table)) => table.check()?.problems,
                (_, Opened::Memory(table)) => lock(table).check()?,
            })
        })
    }

    /// The log, the key's columns and the columns' types.
    #[napi(catch_unwind)]
    pub fn describe(&self, job: &Job) -> Promised<String> {
        let place = self.place.clone();
        job.spawn(move |context| {
            let ledger = place.open(context).ledger()?;
            let (log, spec) = ledger
                .map(|ledger| (ledger.log(), ledger.spec))
                .unwrap_or_default();
            to_json(&json!({
                "log": log,
                "key": spec.names(&spec.key),
                "columns": spec.plain_columns(),
            }))
        })
    }
}
