//! `lalian.toml`'s pipeline: MySQL to ODS to zipper tables, a day at a time.
//!
//! This library serves lalian's own front ends, and any release may change it.

pub mod config;
mod days;
pub mod definitions;
mod extract;
pub mod init;
mod key_scan;
pub mod ods;
mod post_commit;
pub mod run;
mod source;
pub mod status;
pub mod verify;
mod window;

use lalian_core::engine::table::{Ledger, Timestamps};
use lalian_core::{Code, Day, Merge, Result, error};
use lalian_io::context::Context;
use lalian_io::store::{Location, Lock};
use lalian_source::mysql::column::Decoding;
use lalian_source::mysql::extract::{Extraction, Query};
use lalian_table::Table;

use self::config::{Config, TableConfig};
use self::ods::Ods;

/// One table of a pipeline, with its places.
pub struct TableJob<'a> {
    pub config: &'a Config,
    pub table: &'a TableConfig,
    pub ods: Ods,
    pub zipper: Table,
    context: &'a Context,
}

impl<'a> TableJob<'a> {
    pub fn new(config: &'a Config, table: &'a TableConfig, context: &'a Context) -> Result<Self> {
        let place = |own: &Option<String>, usual: String| match own {
            Some(path) => config.locate(path),
            None => Ok(config.locate(&config.warehouse)?.join(&usual)),
        };
        let mut zipper = Table::new(
            place(&table.zipper, format!("dws/{}_zip", table.name))?,
            context,
        )
        .in_pipeline();
        zipper.in_place = table.in_place;
        zipper.cluster = config.cluster_of(table, context)?;
        Ok(Self {
            config,
            table,
            ods: Ods::new(
                place(&table.ods, format!("ods/{}", table.name))?,
                config.ods.stored()?,
            ),
            zipper,
            context,
        })
    }

    /// The jobs of the named tables, or of all.
    pub fn select(config: &'a Config, names: &[String], context: &'a Context) -> Result<Vec<Self>> {
        config
            .tables_named(names)?
            .into_iter()
            .map(|table| Self::new(config, table, context))
            .collect()
    }

    /// Keeps two runs from extracting one table at once.
    fn lock(&self) -> Result<Option<Lock>> {
        self.ods.root.create_folder()?;
        self.ods
            .root
            .join("_lalian_lock")
            .lock(self.context, &self.table.name)
    }

    /// A delta with the table's settings. Rows with a NULL key stay in ODS, and are dropped on the
    /// way from there.
    fn merge_of(&self, day: Day) -> Merge {
        let mut merge = Merge::delta(day);
        merge.drop_null_keys = true;
        merge.allow_missing_columns = self.table.allow_missing_columns;
        merge.max_delete = self.table.max_delete;
        merge.terms = self.context.terms;
        merge
    }

    fn decoding(&self, ledger: Option<&Ledger>) -> Decoding {
        let is_configured = self
            .table
            .options
            .timestamps
            .as_deref()
            .is_some_and(|how| how.trim().eq_ignore_ascii_case("string"));
        Decoding {
            times_as_strings: ledger.map_or(is_configured, |ledger| {
                ledger.spec.timestamps == Timestamps::String
            }),
            floats_as_strings: false,
        }
    }

    fn extraction(&self, queries: Vec<Query>, decoding: Decoding) -> Extraction {
        let source = &self.config.source;
        Extraction {
            queries,
            // Queued behind an ALTER TABLE, a read would wait for up to a year by default.
            setup: vec![
                "set session transaction read only".to_owned(),
                "set session lock_wait_timeout = 600".to_owned(),
            ],
            connections: source.connections,
            decoding,
            text_protocol: false,
            rows_per_second: source.rows_per_second,
            bytes_per_second: None,
            time_limit: Some(source.time_limit.0),
        }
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
