//! The extracted rows as they left the source: a folder for each day, whole or absent.
//!
//! ```text
//! dt=2026-03-01/                         a day
//! _lalian_pending/dt=2026-03-01/         a merged day, read again, until its merge is accepted
//! _lalian_replaced/dt=2026-03-01/ID/     what the day was before, until it expires
//! ```

mod day;
mod rewrite;

use arrow_schema::SchemaRef;
use lalian_core::engine::table::{Ledger, LoadRecord};
use lalian_core::{Day, Result};
use lalian_io::output::staging::Staging;
use lalian_io::output::text::{DelimiterConflict, TextOutput};
use lalian_io::output::{FileFormat, FileWriter, ParquetOutput};
use lalian_io::store::{Location, unique_id};
use lalian_io::zone::now;
use lalian_table::sql::ddl::StorageFormat;

pub(crate) use self::day::{DELETES, FIX_ROWS, KEYS, PASSING_DELETES, create_own_file, open_layer};
use self::day::{MANIFEST, UNVERIFIED};
pub use self::day::{Manifest, OdsDay};

/// Where a day, or its key scan, lies while it is being removed.
const EXPIRED: &str = "_lalian-expired";

#[derive(Clone)]
pub struct Ods {
    pub root: Location,
    /// The format of new days.
    pub stored: StorageFormat,
}

pub fn folder_name(day: Day) -> String {
    format!("dt={day}")
}

/// With the suffix of its files' names.
fn file_format(stored: StorageFormat) -> (FileFormat, &'static str) {
    match stored {
        StorageFormat::Text { delimiter, escape } => {
            let conflict = escape.map_or(DelimiterConflict::Refuse, DelimiterConflict::Escape);
            (FileFormat::Text(TextOutput::hive(delimiter, conflict)), "")
        }
        _ => (FileFormat::Parquet(ParquetOutput::default()), ".parquet"),
    }
}

impl Ods {
    pub fn new(root: Location, stored: StorageFormat) -> Self {
        Self { root, stored }
    }

    pub(crate) fn pending(&self) -> Self {
        Self::new(self.root.join("_lalian_pending"), self.stored)
    }

    fn replaced(&self) -> Self {
        Self::new(self.root.join("_lalian_replaced"), self.stored)
    }

    fn folder(&self, day: Day) -> Location {
        self.root.join(&folder_name(day))
    }

    pub fn days(&self) -> Result<Vec<Day>> {
        let day_of = |name: &str| {
            name.strip_prefix("dt=")?
                .parse()
                .ok()
                .filter(|&day| folder_name(day) == name)
        };
        Ok(self
            .root
            .list()?
            .iter()
            .filter_map(|entry| day_of(&entry.name))
            .collect())
    }

    pub(crate) fn day(&self, day: Day) -> Result<Option<OdsDay>> {
        OdsDay::at(self.folder(day))
    }

    /// None also for a day that cannot be read, which is for its merge to report.
    pub(crate) fn manifest(&self, day: Day) -> Option<Manifest> {
        self.day(day).ok()??.manifest
    }

    pub fn begin(&self, day: Day) -> Result<Staging> {
        Staging::beside(&self.folder(day))
    }

    /// The `number`th file of a staged day.
    pub fn create_file(
        &self,
        staging: &Staging,
        number: usize,
        schema: &SchemaRef,
    ) -> Result<FileWriter> {
        let (format, suffix) = file_format(self.stored);
        format.create(&staging.file(&format!("part-{number:05}{suffix}"))?, schema)
    }

    pub fn publish(&self, day: Day, staging: Staging, manifest: &Manifest) -> Result<OdsDay> {
        staging.file(MANIFEST)?.write(&manifest.encode()?)?;
        staging.replace_folder()?;
        Ok(OdsDay {
            folder: self.folder(day),
            manifest: Some(manifest.clone()),
        })
    }

    /// Stages what the stored day knows and the source can no longer tell.
    pub(crate) fn carry_over(&self, day: Day, staging: &Staging, was_scanned: bool) -> Result<()> {
        day::carry_over(&self.folder(day), staging, was_scanned)
    }

    /// Ends the pending days that a killed or stopped run has left.
    pub(crate) fn resolve_pending(&self, ledger: Option<&Ledger>) -> Result<()> {
        for day in self.pending().days()? {
            self.resolve_pending_day(day, ledger.and_then(|ledger| ledger.loads.get(&day)))?;
        }
        self.pending().root.remove_folder()
    }

    /// A pending day takes the day's place, unless the table's `load` is still the whole one that
    /// it was to replace.
    pub(crate) fn resolve_pending_day(&self, day: Day, load: Option<&LoadRecord>) -> Result<()> {
        let pending = self.pending();
        let read_at = pending.manifest(day).and_then(|manifest| manifest.read_at);
        if load.is_some_and(|load| !load.partial && load.read_at != read_at) {
            return pending.remove(day);
        }
        self.set_aside(day)?;
        pending.folder(day).move_folder(&self.folder(day))?;
        self.root.sync_folder()
    }

    pub(crate) fn set_aside(&self, day: Day) -> Result<()> {
        if !self.folder(day).exists()? {
            return Ok(());
        }
        let folder = self.replaced().folder(day);
        folder.create_folder()?;
        let aside = folder.join(&format!("{}-{}", now() / 1_000_000, unique_id()));
        self.folder(day).move_folder(&aside)?;
        // Some readers search subfolders for Parquet files.
        for entry in aside
            .list()?
            .iter()
            .filter(|entry| entry.name.ends_with(".parquet"))
        {
            aside
                .join(&entry.name)
                .move_file(&aside.join(&format!("{}.replaced", entry.name)))?;
        }
        Ok(())
    }

    /// Removes the days that `is_old` picks, unless another tool wrote them, and all that was set
    /// aside for such days.
    pub(crate) fn expire(&self, is_old: impl Fn(Day) -> bool) -> Result<()> {
        for day in self.days()? {
            if is_old(day) && self.manifest(day).is_some() {
                self.remove(day)?;
            }
        }
        let replaced = self.replaced();
        replaced
            .days()?
            .into_iter()
            .filter(|&day| is_old(day))
            .try_for_each(|day| replaced.remove(day))
    }

    /// Hides the day first, so that no half of it is ever taken for the whole.
    fn remove(&self, day: Day) -> Result<()> {
        self.folder(day).discard_folder(&self.root.join(EXPIRED))
    }

    pub(crate) fn mark_unverified(&self, day: Day) -> Result<()> {
        let mark = self.folder(day).join(UNVERIFIED);
        if self.manifest(day).is_some() && !mark.exists()? {
            mark.write(&[])?;
        }
        Ok(())
    }

    /// The days in a row before this one that were read with no look at all the keys.
    pub(crate) fn unscanned_days_before(&self, day: Day) -> Result<Vec<Day>> {
        let mut days = Vec::new();
        let mut earlier = day.previous();
        while let Ok(Some(stored)) = self.day(earlier)
            && stored.is_blind_to_deletes()?
        {
            days.push(earlier);
            earlier = earlier.previous();
        }
        Ok(days)
    }
}
