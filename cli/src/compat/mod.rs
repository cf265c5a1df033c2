//! DataX jobs and Sqoop command lines. Each is only translated into the extraction job that the
//! pipeline uses.

pub mod datax;
mod java;
mod jdbc;
pub mod sqoop;

use lalian_core::Result;
use lalian_io::formats::InputFile;
use lalian_io::output::FileFormat;
use lalian_io::output::rerun::repeats;
use lalian_io::output::staging::Staging;
use lalian_io::store::{Location, unique_id};

/// Digits in the groups of a UUID, as both tools name files.
fn uuid(separator: &str) -> String {
    let digits = [(); 3].map(|()| unique_id()).concat();
    [0..8, 8..12, 12..16, 16..20, 20..32]
        .map(|group| &digits[group])
        .join(separator)
}

fn has_nulls(rows: &arrow_array::RecordBatch) -> bool {
    rows.columns().iter().any(|column| column.null_count() > 0)
}

/// Adds staged files to a folder beside `earlier` ones, unless they hold the same rows. Returns
/// what to tell the user.
///
/// `publish` pairs each staged name with the name that it gets.
fn append(
    staging: Staging,
    folder: &Location,
    publish: Vec<(String, String)>,
    earlier: &[String],
    format: &FileFormat,
    legacy: bool,
) -> Result<Option<String>> {
    if publish.is_empty() {
        return Ok(None);
    }
    let has_company = !legacy && !earlier.is_empty();
    let new: Vec<_> = publish
        .iter()
        .map(|(staged, name)| InputFile::named(name, staging.staged(staged)))
        .collect();
    if has_company
        && repeats(
            &new,
            &Vec::from_iter(earlier.iter().map(|name| InputFile::at(folder.join(name)))),
            format,
        )?
    {
        return Ok(Some(format!(
            "{folder} has the same rows already from an earlier run, so nothing was added"
        )));
    }
    staging.exchange_files(Vec::new(), publish)?;
    Ok(has_company.then(|| {
        format!(
            "appended beside {} earlier file(s) with different rows in {folder}; if this run was \
             meant to replace them, some rows are now there twice",
            earlier.len()
        )
    }))
}
