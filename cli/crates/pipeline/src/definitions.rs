//! A pipeline's ODS and zipper tables as the warehouse's engines know them.

use lalian_core::engine::merge::Plan;
use lalian_core::engine::table::{Column, Header, Layout, TableSpec, schema_of};
use lalian_core::{Day, Result};
use lalian_io::formats::parquet::stored_columns;
use lalian_source::{Schema, SourceTable};
use lalian_table::sql::Dialect;
use lalian_table::sql::ddl::{Comments, External, StorageFormat};

use crate::TableJob;
use crate::ods::folder_name;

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

fn comments_of(schema: &Schema) -> Comments {
    Comments {
        table: schema.comment.clone(),
        columns: schema.column_comments.clone(),
    }
}

impl TableJob<'_> {
    /// The columns are the stored table's, or MySQL's before the first run. The comments are
    /// MySQL's.
    pub fn definitions(&self, dialect: Dialect) -> Result<Definitions> {
        let ledger = self.zipper.ledger_if_any()?;
        let source = self.open_source(ledger.as_ref());
        let mut warnings = Vec::new();
        let (spec, comments) = match (&ledger, source) {
            (Some(ledger), Ok(source)) => (ledger.spec.clone(), comments_of(source.schema())),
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
                    Header::of_arrow(&self.table.name, &schema_of(&source.schema().columns))?;
                (
                    Plan::new(
                        None,
                        &self.zipper.options_of_new(&self.table.options),
                        &self.merge_of(self.today),
                        &[header],
                    )?
                    .spec()
                    .clone(),
                    comments_of(source.schema()),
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
        let last_day = ledger.and_then(|ledger| ledger.last_day());
        let zipper = External {
            name: name(format!("{}_zip", self.table.name)),
            columns: stored_columns(&spec),
            comments,
            address: self.zipper.location().address()?,
            stored: StorageFormat::Parquet,
            partitioned_by: None,
            layout: spec.layout,
        };
        let ods = External {
            name: name(format!("ods_{}", self.table.name)),
            columns: self.ods_columns(last_day, &zipper.columns[..spec.columns.len()])?,
            address: self.ods.root.address()?,
            stored: self.ods.stored,
            partitioned_by: Some("dt".to_owned()),
            layout: Layout::Folder,
            ..zipper.clone()
        };
        if dialect == Dialect::Spark && ods.stored == StorageFormat::Parquet {
            warnings.extend(self.doubt_of_narrow_days(&ods)?);
        }
        Ok(Definitions {
            ods,
            zipper,
            spec,
            last_day,
            warnings,
        })
    }

    /// Each ODS day keeps the types that MySQL had then, and only Spark 4 widens them as it reads.
    fn doubt_of_narrow_days(&self, ods: &External) -> Result<Option<String>> {
        let first = self
            .ods
            .days()?
            .first()
            .and_then(|&day| self.ods.manifest(day));
        let has_changed = |old: &Column| {
            ods.columns
                .iter()
                .any(|new| new.name == old.name && new.ty != old.ty)
        };
        let changed = first.and_then(|first| first.columns.into_iter().find(has_changed));
        Ok(changed.map(|column| {
            format!(
                "older days of {} have {} as {}, which Spark before 4.0 cannot read; there, use \
                 Hive's DDL and set spark.sql.hive.convertMetastoreParquet to false",
                ods.name, column.name, column.ty
            )
        }))
    }

    /// Those of the latest merged day, which keeps MySQL's types where the table has others.
    fn ods_columns(&self, last_day: Option<Day>, otherwise: &[Column]) -> Result<Vec<Column>> {
        let latest = self
            .ods
            .days()?
            .into_iter()
            .rfind(|&day| Some(day) <= last_day);
        let manifest = latest.and_then(|day| self.ods.manifest(day));
        Ok(manifest.map_or_else(|| otherwise.to_vec(), |manifest| manifest.columns))
    }
}
