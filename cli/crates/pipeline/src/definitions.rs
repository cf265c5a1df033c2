//! A pipeline's ODS and zipper tables as the warehouse's engines know them.

use lalian_core::engine::merge::Plan;
use lalian_core::engine::table::{Column, Header, TableSpec, schema_of};
use lalian_core::{Day, Result};
use lalian_io::formats::parquet::stored_columns;
use lalian_table::sql::ddl::{Comments, External, StorageFormat};

use crate::TableJob;
use crate::ods::folder_name;
use crate::source::SourceTable;

pub struct Definitions {
    pub ods: External,
    pub zipper: External,
    pub spec: TableSpec,
    pub last_day: Option<Day>,
    pub warnings: Vec<String>,
}

/// Each day as a partition's value and folder.
pub fn partitions(days: &[Day]) -> Vec<(String, String)> {
    days.iter()
        .map(|&day| (day.to_string(), folder_name(day)))
        .collect()
}

impl TableJob<'_> {
    /// The columns are the stored table's, or MySQL's before the first run. The comments are
    /// MySQL's.
    pub fn definitions(&self) -> Result<Definitions> {
        let ledger = self.zipper.ledger_if_any()?;
        let source = SourceTable::look(self, self.decoding(ledger.as_ref()));
        let mut warnings = Vec::new();
        let (spec, comments) = match (&ledger, source) {
            (Some(ledger), Ok(source)) => (ledger.spec.clone(), source.comments),
            (Some(ledger), Err(why)) => {
                warnings.push(format!(
                    "{}: the DDL has no comments, since {}",
                    self.table.name,
                    why.worded(self.context.terms)
                ));
                (ledger.spec.clone(), Comments::default())
            }
            (None, source) => {
                let source = source?;
                let header =
                    Header::of_arrow(&self.table.name, &schema_of(&source.table_columns()))?;
                (
                    Plan::new(
                        None,
                        &self.table.options,
                        &self.merge_of(self.config.time_zone.today()?),
                        &[header],
                    )?
                    .spec()
                    .clone(),
                    source.comments,
                )
            }
        };
        let name = |table: String| {
            self.config
                .hive_database
                .iter()
                .map(|database| format!("{database}."))
                .collect::<String>()
                + &table
        };
        let zipper = External {
            name: name(format!("{}_zip", self.table.name)),
            columns: stored_columns(&spec),
            comments,
            address: self.zipper.location().address()?,
            stored: StorageFormat::Parquet,
            partitioned_by: None,
        };
        let ods = External {
            name: name(format!("ods_{}", self.table.name)),
            columns: self.ods_columns(&zipper.columns[..spec.columns.len()])?,
            address: self.ods.root.address()?,
            stored: self.ods.stored,
            partitioned_by: Some("dt".to_owned()),
            ..zipper.clone()
        };
        Ok(Definitions {
            ods,
            zipper,
            spec,
            last_day: ledger.and_then(|ledger| ledger.last_day()),
            warnings,
        })
    }

    /// Those of the latest day, which keeps MySQL's types where the table has others.
    fn ods_columns(&self, otherwise: &[Column]) -> Result<Vec<Column>> {
        let latest = self
            .ods
            .days()?
            .pop()
            .and_then(|day| self.ods.day(day).ok()?);
        Ok(latest
            .and_then(|day| day.manifest)
            .map_or_else(|| otherwise.to_vec(), |manifest| manifest.columns))
    }
}
