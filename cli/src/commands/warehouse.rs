//! The commands that serve other engines: `export` and `sql`.

use std::path::Path;

use clap::Args;
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::table::{Ledger, TableSpec};
use lalian_core::{Day, Result, refuse};
use lalian_io::formats::parquet::stored_columns;
use lalian_io::output::text::Codec;
use lalian_io::store::Location;
use lalian_io::zone::Zone;
use lalian_pipeline::TableJob;
use lalian_pipeline::config::Config;
use lalian_pipeline::definitions::partitions;
use lalian_table::export::{Description, Export, ExportFormat};
use lalian_table::sql::ddl::{Comments, External, StorageFormat};
use lalian_table::sql::{Dialect, Statement, queries, script};
use serde_json::json;

use super::Invocation;
use super::flags::one_of;
use super::pipeline::read_config;
use super::table_name::{PipelineFile, TableName};
use super::write::dry_run_note;

/// Write a copy of a table as Hive text, ORC or Parquet, whole or not at all
#[derive(Args)]
#[command(after_help = "\
Examples:
  lalian export orders_zip hdfs://namenode:8020/dws/orders_text --format text
  lalian export orders_zip by_end --format parquet --partition-by-end && lalian sql by_end")]
pub struct ExportArgs {
    #[command(flatten)]
    table: TableName,
    /// The folder to write. An earlier export there is replaced
    #[arg(value_name = "DEST")]
    path: String,
    /// Hive text, ORC or Parquet
    #[arg(long, value_parser = one_of::<ExportFormat>(), ignore_case = true)]
    format: ExportFormat,
    /// A folder for each end, such as dt=9999-12-31 for the open rows
    #[arg(long)]
    partition_by_end: bool,
    /// The character between the fields of text [default: a tab]
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<String>,
    /// Escape delimiters and line breaks inside values, for a Hive table with ESCAPED BY
    #[arg(long, value_name = "CHAR", conflicts_with = "replace_delimiters")]
    escaped_by: Option<String>,
    /// Replace delimiters and line breaks inside values with this text
    #[arg(long, value_name = "TEXT")]
    replace_delimiters: Option<String>,
    /// Compress text
    #[arg(long, value_parser = one_of::<Codec>(), ignore_case = true)]
    compress: Option<Codec>,
    /// Write decimals as strings, which ORC needs
    #[arg(long)]
    decimals_as_strings: bool,
    /// The zone in which Spark, Trino or Hive will read Parquet's times [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,
    /// Replace the folder even if it holds other files than an earlier export
    #[arg(long)]
    overwrite: bool,
    /// Count the rows, and write nothing
    #[arg(long)]
    dry_run: bool,
}

impl ExportArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        invocation.stop_on_signals()?;
        let destination = Location::parse(&self.path)?;
        let export = Export {
            path: self.path,
            format: self.format,
            partition_by_end: self.partition_by_end,
            delimiter: self.delimiter,
            escaped_by: self.escaped_by,
            replace_delimiters: self.replace_delimiters,
            compress: self.compress,
            decimals_as_strings: self.decimals_as_strings,
            time_zone: self.time_zone.map(Zone::try_from).transpose()?,
            overwrite: self.overwrite,
        };
        let exported = export.run(
            &self.table.open(invocation)?,
            &destination,
            &invocation.context,
            self.dry_run,
        )?;
        invocation.report(&exported, || {
            format!(
                "{} rows in {} file(s) at {destination}{}",
                exported.rows,
                exported.files,
                dry_run_note(self.dry_run)
            )
        })
    }
}

/// Print the DDL of a table, an export or a pipeline, and the usual queries
#[derive(Args)]
#[command(
    after_help = "Examples:\n  lalian sql orders_zip --name dws.orders_zip\n  lalian sql \
                  lalian.toml --dialect spark"
)]
pub struct SqlArgs {
    /// A table's folder, an export's folder, a pipeline's file, or a table's name in the pipeline
    #[arg(value_name = "TABLE|PIPELINE")]
    subject: String,
    #[command(flatten)]
    pipeline: PipelineFile,
    /// The engine to write for [default: hive, or the pipeline's]
    #[arg(long, value_parser = one_of::<Dialect>(), ignore_case = true)]
    dialect: Option<Dialect>,
    /// The table's name in SQL, which may be database.table [default: the folder's]
    #[arg(long)]
    name: Option<String>,
    /// The day of the slice [default: the last loaded]
    #[arg(long, value_name = "DAY")]
    as_of: Option<String>,
    /// The key whose history is asked for, one --key for each of its columns
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    key: Vec<String>,
    /// Only the statements that create tables and partitions, as a script to run
    #[arg(long)]
    ddl: bool,
}

impl SqlArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let statements = if Path::new(&self.subject).is_file() {
            self.of_pipeline(&read_config(Path::new(&self.subject))?, &[], invocation)?
        } else if let Some(config) = self.pipeline.naming(&self.subject)? {
            self.of_pipeline(&config, std::slice::from_ref(&self.subject), invocation)?
        } else {
            self.of_folder(invocation)?
        };
        invocation.report(&json!({ "statements": statements }), || {
            script(&statements).trim_end().to_owned()
        })
    }

    fn of_pipeline(
        &self,
        config: &Config,
        names: &[String],
        invocation: &Invocation,
    ) -> Result<Vec<Statement>> {
        let invocation = &mut invocation.clone();
        invocation.context.terms = invocation.context.terms.in_pipeline();
        let mut statements = Vec::new();
        let dialect = self.dialect.unwrap_or(config.dialect);
        for job in TableJob::select(config, names, &invocation.context)? {
            self.admit_day(job.zipper.ledger_if_any()?.as_ref())?;
            let found = job.definitions(dialect)?;
            invocation.console.warn(&found.warnings);
            statements.extend(define(
                invocation,
                &found.ods,
                &partitions(&job.ods.days()?),
                dialect,
            )?);
            statements.extend(define(invocation, &found.zipper, &[], dialect)?);
            statements.extend(self.queries(
                &found.zipper.name,
                &found.spec,
                found.last_day.or(Some(config.time_zone.today()?)),
                dialect,
            )?);
        }
        Ok(statements)
    }

    fn of_folder(&self, invocation: &Invocation) -> Result<Vec<Statement>> {
        let table = invocation.table(&self.subject)?;
        let dialect = self.dialect.unwrap_or_default();
        let folder = table.location();
        let address = table.location().address()?;
        let name = self.name.clone().unwrap_or_else(|| {
            address
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .replace(|c: char| !c.is_alphanumeric(), "_")
        });
        let (external, partitions, spec, last_day) = match Description::read(folder)? {
            Some(export) => (
                export.external(&name, folder)?,
                export.partitions.unwrap_or_default(),
                export.spec,
                export.last_day,
            ),
            None => {
                let ledger = table.ledger()?;
                self.admit_day(Some(&ledger))?;
                let comments = Comments::default();
                let external = External {
                    name: name.clone(),
                    columns: stored_columns(&ledger.spec),
                    comments,
                    address,
                    stored: StorageFormat::Parquet,
                    partitioned_by: None,
                    layout: ledger.spec.layout,
                };
                (external, Vec::new(), ledger.spec.clone(), ledger.last_day())
            }
        };
        Ok([
            define(invocation, &external, &partitions, dialect)?,
            self.queries(&name, &spec, last_day, dialect)?,
        ]
        .concat())
    }

    /// Refuses the queries of a slice that has expired.
    fn admit_day(&self, ledger: Option<&Ledger>) -> Result<()> {
        match ledger.zip(self.as_of.as_ref()) {
            Some((ledger, day)) => ledger.admit_reading(DayFilter::AsOf(day.parse()?)),
            None => Ok(()),
        }
    }

    fn queries(
        &self,
        name: &str,
        spec: &TableSpec,
        last_day: Option<Day>,
        dialect: Dialect,
    ) -> Result<Vec<Statement>> {
        match self
            .as_of
            .as_ref()
            .map(|day| day.parse())
            .transpose()?
            .or(last_day.map(Day::end))
        {
            _ if self.ddl => Ok(Vec::new()),
            Some(as_of) => queries::usual(name, spec, as_of, &self.key, dialect),
            None => refuse!(
                Options,
                "the table has no loads, so name the day of the slice with --as-of"
            ),
        }
    }
}

fn define(
    invocation: &Invocation,
    table: &External,
    partitions: &[(String, String)],
    dialect: Dialect,
) -> Result<Vec<Statement>> {
    if dialect == Dialect::Duckdb
        && matches!(
            table.stored,
            StorageFormat::Orc
                | StorageFormat::Text {
                    escape: Some(_),
                    ..
                }
        )
    {
        refuse!(
            Options,
            "DuckDB reads neither ORC nor escaped text, so it cannot read {address}",
            hints = ["use Parquet"],
            address = table.address
        );
    }
    table.check(dialect)?;
    let warnings = table.warnings(dialect, invocation.context.terms);
    invocation.console.warn(&warnings);
    Ok([
        vec![table.create(dialect)],
        table.partitions(partitions, &[], dialect),
    ]
    .concat())
}
