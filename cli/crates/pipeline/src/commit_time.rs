//! `versions = "all"`: a column that says when each row was committed, and is the table's
//! `changed_at`.

use arrow_array::{RecordBatch, new_null_array};
use lalian_core::engine::column::ColumnType;
use lalian_core::engine::table::{Column, TableSpec, schema_of};
use lalian_core::{Result, refuse};

use crate::TableJob;
use crate::config::Versions;

pub const COMMIT_TIME: &str = "lalian_commit_time";

fn keeps_commits(spec: &TableSpec) -> bool {
    spec.changed_at.is_some() && spec.changed_at == spec.position(COMMIT_TIME)
}

impl TableJob<'_> {
    /// The column, if the rows are to have it. Once there is a table, that decides, so that a wrong
    /// setting costs ODS nothing.
    pub(crate) fn commit_time_column(&self, spec: Option<&TableSpec>) -> Option<Column> {
        let is_wanted = spec.map_or(self.table.versions == Some(Versions::All), keeps_commits);
        is_wanted.then(|| Column {
            name: COMMIT_TIME.to_owned(),
            ty: if self.has_times_as_strings(spec) {
                ColumnType::String
            } else {
                ColumnType::Timestamp
            },
        })
    }

    pub(crate) fn admit_versions(&self, spec: &TableSpec) -> Result<()> {
        let stored = if keeps_commits(spec) {
            Versions::All
        } else {
            Versions::Daily
        };
        match self.table.versions {
            Some(given) if given != stored => refuse!(
                Options,
                "the table was created with versions = \"{stored}\", which \"{given}\" contradicts",
                hints = [
                    "set it back",
                    "begin a new history under another `name`, with this table as its `source`"
                ],
                stored,
                given
            ),
            _ => Ok(()),
        }
    }
}

/// The rows in these columns, with NULL for a commit time that they lack.
pub fn in_columns(rows: &RecordBatch, columns: &[Column]) -> Result<RecordBatch> {
    let values = columns
        .iter()
        .map(|column| match rows.schema_ref().index_of(&column.name) {
            Err(_) if column.name == COMMIT_TIME => {
                Ok(new_null_array(&column.ty.arrow(), rows.num_rows()))
            }
            position => Ok(rows.column(position?).clone()),
        });
    Ok(RecordBatch::try_new(
        schema_of(columns),
        values.collect::<Result<_>>()?,
    )?)
}
