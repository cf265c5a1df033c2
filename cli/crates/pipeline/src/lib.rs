//! `lalian.toml`'s pipeline: a source to ODS to zipper tables, a day at a time.
//!
//! This library serves lalian's own front ends, and any release may change it.

mod alter;
mod commit_time;
pub mod config;
mod days;
pub mod definitions;
pub mod erase;
mod extract;
mod follow;
mod hold;
pub mod init;
mod key_check;
mod key_scan;
mod logged;
mod mask;
mod merge;
pub mod ods;
mod post_commit;
pub mod report;
pub mod run;
mod standing;
mod state;
pub mod status;
pub mod verify;

use lalian_core::engine::table::{Column, Ledger, TableSpec, Timestamps, folded};
use lalian_core::{Code, Day, Merge, Result, error, refuse};
use lalian_io::context::Context;
use lalian_io::store::{Location, Lock, Transfer};
use lalian_source::{SourceTable, TableRequest};
use lalian_table::Table;

use self::config::{Capture, Config, TableConfig};
use self::mask::MaskedSource;
use self::ods::Ods;
use self::state::State;

/// One table of a pipeline, with its places.
pub struct TableJob<'a> {
    pub config: &'a Config,
    pub table: &'a TableConfig,
    pub ods: Ods,
    pub zipper: Table,
    state: State,
    /// The same for all of a command, even if midnight passes.
    today: Day,
    context: &'a Context,
}

impl<'a> TableJob<'a> {
    /// The jobs of the named tables, or of all.
    pub fn select(config: &'a Config, names: &[String], context: &'a Context) -> Result<Vec<Self>> {
        let today = config.time_zone.today()?;
        let states = config.place(None, "_lalian_state")?;
        // An object store's wrong key or bucket is one error, and not one for each table.
        if !states.can_rename() {
            states.exists()?;
        }
        let job = |table: &'a TableConfig| {
            let mut zipper = config.zipper_of(table, context)?.in_pipeline();
            zipper.cluster = config.cluster_of(table, context)?;
            let ods = config.place(table.ods.as_deref(), &format!("ods/{}", table.name))?;
            Ok(Self {
                config,
                table,
                ods: Ods::new(ods, config.ods.stored()?),
                zipper,
                state: State::at(states.join(&table.name)),
                today,
                context,
            })
        };
        config.tables_named(names)?.into_iter().map(job).collect()
    }

    /// Whether its days are to come from the binlog. The source may still have a reason against it.
    fn is_logged(&self) -> bool {
        self.table.capture.unwrap_or(self.config.source.capture) == Capture::Binlog
    }

    /// Keeps two runs from working on one table at once, and finishes the days that a killed one
    /// was moving.
    fn lock(&self) -> Result<Option<Lock>> {
        self.ods.root.create_folder()?;
        let lock = self
            .ods
            .root
            .join("_lalian_lock")
            .lease(self.context, &self.table.name)?;
        Transfer::finish_all_under(&self.ods.root)?;
        Ok(lock)
    }

    /// A delta with the table's settings. Rows with a NULL key stay in ODS, and are dropped on the
    /// way from there. A row that was read after it had changed again still belongs to the day.
    fn merge_of(&self, day: Day) -> Merge {
        let mut merge = Merge::delta(day);
        merge.drop_null_keys = true;
        merge.takes_later_rows = true;
        merge.allow_missing_columns = self.table.allow_missing_columns;
        merge.max_delete = self.table.max_delete;
        merge.terms = self.context.terms;
        merge
    }

    fn has_times_as_strings(&self, spec: Option<&TableSpec>) -> bool {
        let given = self.table.options.timestamps.as_deref();
        match spec {
            Some(spec) => spec.timestamps == Timestamps::String,
            None => given.is_some_and(|how| folded(how) == "string"),
        }
    }

    /// The source's table as it is now, with times and masks as the zipper table has them.
    fn open_source(&self, ledger: Option<&Ledger>) -> Result<MaskedSource<'a>> {
        let table = self.table;
        let times_as_strings = self.has_times_as_strings(ledger.map(|ledger| &ledger.spec));
        let source = self.config.database(self.context)?.table(TableRequest {
            name: table.source_name(),
            servers: self.config.servers_of(table),
            shard_column: table.shard_column.as_deref(),
            key: &table.options.key,
            created: table.created.as_deref(),
            modified: &table.modified.0,
            columns: &table.columns,
            exclude: &table.exclude,
            filter: table.filter.as_deref(),
            times_as_strings,
        })?;
        let source = self.mask_source(source, ledger.map(|ledger| &ledger.spec))?;
        self.key_columns(&source.schema().columns)?;
        Ok(source)
    }

    /// The key's columns among these, in the key's order.
    fn key_columns(&self, columns: &[Column]) -> Result<Vec<Column>> {
        let find = |name: &String| match columns
            .iter()
            .find(|column| folded(&column.name) == folded(name))
        {
            Some(column) => Ok(column.clone()),
            None => refuse!(
                Columns,
                "the key column {name} is not among the columns that are read",
                hints = ["correct key, columns or exclude"],
                name
            ),
        };
        self.table.options.key.iter().map(find).collect()
    }

    fn warn(&self, warning: &str) {
        self.context
            .notice(&format!("warning: {}: {warning}", self.table.name));
    }

    /// Tries again after faults that may pass, waiting twice as long each time.
    fn with_retries<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let source = &self.config.source;
        let mut tries = 0;
        loop {
            match attempt().or_else(|error| self.context.go_on().and(Err(error))) {
                Err(error) if error.code() == Code::Unavailable && tries < source.retries => {
                    let wait = source.retry_wait.0.saturating_mul(1 << tries.min(10));
                    tries += 1;
                    let cause = error.fault(self.context.terms);
                    self.context.notice(&format!(
                        "{}: retry {tries} of {} in {wait:?}, since {cause}",
                        self.table.name, source.retries
                    ));
                    self.context.sleep(wait)?;
                }
                outcome => return outcome,
            }
        }
    }
}

/// A local folder that lasts as long as the first value.
fn scratch_folder() -> Result<(tempfile::TempDir, Location)> {
    let folder = tempfile::tempdir()
        .map_err(|why| error!(Io, "cannot make a folder in TMPDIR: {why}", why))?;
    let location = Location::parse(&folder.path().to_string_lossy())?;
    Ok((folder, location))
}
