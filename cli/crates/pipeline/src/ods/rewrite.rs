//! Reaches every row that lalian has written into ODS, to erase or mask it.

use arrow_array::RecordBatch;
use lalian_core::Result;
use lalian_io::formats::InputOptions;
use lalian_io::output::FileWriter;
use lalian_io::output::staging::is_staging;
use lalian_io::store::Location;
use lalian_table::sql::ddl::StorageFormat;

use super::day::{MANIFEST, open_file};
use super::{
    DELETES, EXPIRED, FIX_ROWS, KEYS, Manifest, Ods, OdsDay, PASSING_DELETES, file_format,
};

/// A folder in a day, with the files that are to replace others of that day.
const DRAFTS: &str = "_lalian_drafts";
/// Says that the drafts are complete.
const READY: &str = "_ready";
/// Keeps a draft from readers that search subfolders for Parquet files.
const SUFFIX: &str = ".draft";

fn is_litter(name: &str) -> bool {
    is_staging(name) || name == EXPIRED
}

impl Ods {
    /// Every day, also those that are pending or were set aside.
    pub(crate) fn every_day(&self) -> Result<Vec<OdsDay>> {
        let mut days = Vec::new();
        let mut folders = vec![self.root.clone()];
        while let Some(folder) = folders.pop() {
            let entries = folder.list()?;
            if entries
                .iter()
                .any(|entry| ["_SUCCESS", MANIFEST].contains(&entry.name.as_str()))
                && folder.to_string() != self.root.to_string()
            {
                days.extend(OdsDay::at(folder)?);
                continue;
            }
            let inner = entries
                .iter()
                .filter(|entry| entry.is_folder && !is_litter(&entry.name));
            folders.extend(inner.map(|entry| folder.join(&entry.name)));
        }
        Ok(days)
    }

    /// Finishes or removes what killed commands have left, so that [`Self::every_day`] finds every
    /// row. It needs the table's lock.
    pub(crate) fn tidy(&self) -> Result<()> {
        let mut folders = vec![self.root.clone()];
        while let Some(folder) = folders.pop() {
            for entry in folder.list()?.iter().filter(|entry| entry.is_folder) {
                match entry.name.as_str() {
                    DRAFTS => publish_drafts(&folder)?,
                    name if is_litter(name) => folder.join(name).remove_folder()?,
                    name => folders.push(folder.join(name)),
                }
            }
        }
        Ok(())
    }
}

impl OdsDay {
    pub fn folder(&self) -> &Location {
        &self.folder
    }

    /// The paths, within the day, of the files of rows that lalian wrote.
    pub fn own_files(&self) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        for entry in self.folder.list()? {
            let name = entry.name;
            if entry.is_folder && name.starts_with("_lalian") && !is_litter(&name) {
                let inner = self.folder.join(&name).list()?;
                let own = inner.iter().filter(|file| {
                    name == KEYS || [FIX_ROWS, DELETES].contains(&file.name.as_str())
                });
                paths.extend(own.map(|file| format!("{name}/{}", file.name)));
            } else if [DELETES, PASSING_DELETES].contains(&name.as_str())
                || self.manifest_of(&name).is_some()
            {
                paths.push(name);
            }
        }
        Ok(paths)
    }

    /// The manifest describes the extracted rows. Every other file is Parquet.
    pub fn manifest_of(&self, path: &str) -> Option<&Manifest> {
        self.manifest.as_ref().filter(|_| path.starts_with("part-"))
    }

    pub fn read_file(
        &self,
        path: &str,
        mut take: impl FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let options = self
            .manifest_of(path)
            .map_or_else(InputOptions::default, Manifest::input_options);
        let input = open_file(self.folder.join(path), &options)?;
        input
            .splits
            .iter()
            .try_for_each(|split| split(&mut |rows, _| take(rows)))
    }

    /// Passes the rows of some files through `change`, and replaces the manifest if one is given:
    /// all of it, or none.
    pub fn rewrite(
        &self,
        paths: &[String],
        change: impl Fn(&RecordBatch) -> Result<RecordBatch>,
        manifest: Option<&Manifest>,
    ) -> Result<()> {
        let drafts = self.folder.join(DRAFTS);
        let draft = |path: &str| drafts.join(&(path.replace('/', "+") + SUFFIX));
        drafts.create_folder()?;
        for path in paths {
            let stored = self
                .manifest_of(path)
                .map_or(StorageFormat::Parquet, |manifest| manifest.stored);
            let mut file = None;
            self.read_file(path, |rows| {
                let rows = change(&rows)?;
                match &mut file {
                    Some(file) => file,
                    none => none.insert(
                        file_format(stored)
                            .0
                            .create(&draft(path), rows.schema_ref())?,
                    ),
                }
                .write(&rows)
            })?;
            file.map(FileWriter::finish).transpose()?;
        }
        if let Some(manifest) = manifest {
            draft(MANIFEST).write(&manifest.encode()?)?;
        }
        drafts.sync_folder()?;
        drafts.join(READY).write(&[])?;
        drafts.sync_folder()?;
        publish_drafts(&self.folder)
    }
}

/// Moves a day's drafts into their places if they are complete, and removes their folder.
fn publish_drafts(day: &Location) -> Result<()> {
    let drafts = day.join(DRAFTS);
    if drafts.join(READY).exists()? {
        for entry in drafts.list()? {
            if let Some(path) = entry.name.strip_suffix(SUFFIX) {
                let place = day.join(&path.replace('+', "/"));
                drafts.join(&entry.name).move_file(&place)?;
                place.parent().sync_folder()?;
            }
        }
    }
    drafts.remove_folder()
}
