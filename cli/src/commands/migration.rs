//! The commands for moving over from another tool: `adopt` and `compare`.

use std::process::ExitCode;

use clap::Args;
use lalian_core::Result;
use lalian_table::OtherTable;

use super::flags::{ConventionFlags, InputFlags, TableFlags};
use super::inspect::findings;
use super::table_name::TableName;
use super::write::dry_run_note;
use super::{Invocation, verdict};

/// Copy a zipper table that Hive, Spark or dbt built into a new folder
///
/// The files may be flat or partitioned by end date. Their convention, given by the table's
/// options, becomes the new table's. History through --date is frozen: merges up to that day, and
/// rollbacks to before it, are refused.
#[derive(Args)]
#[command(after_help = "\
Examples:
  lalian adopt orders_zip hdfs://namenode:8020/dws/orders --key order_id --date 2026-03-03
  lalian adopt orders_zip old/ --key id --date 2026-03-03 --columns id,status,start_time,end_time \
                        --repair")]
pub struct AdoptArgs {
    /// The new table's folder
    table: String,
    /// The old table's files or folder: text, ORC or Parquet
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,
    /// The day of the old table's last load
    #[arg(long, value_name = "DAY")]
    date: String,
    /// Repair the faults that have one right answer, and list each repair
    #[arg(long)]
    repair: bool,
    /// Print what would be adopted and repaired, and write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    options: TableFlags,
    #[command(flatten)]
    input: InputFlags,
}

impl AdoptArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        invocation.stop_on_signals()?;
        let other = OtherTable {
            paths: &self.files,
            input: &self.input.options(),
            options: &self.options.options()?,
        };
        let report = invocation.table(&self.table)?.adopt(
            &other,
            self.date.parse()?,
            self.repair,
            self.dry_run,
        )?;
        invocation.console.warn(&report.warnings);
        invocation.report(&report, || {
            let repairs: String = report
                .repairs
                .iter()
                .map(|repair| format!("repaired {}\n", repair.message))
                .collect();
            let rows = report.rows;
            let open = report.open_rows;
            let day = report.day;
            format!(
                "{repairs}adopted {rows} rows, {open} of them open, with history through {day}{}",
                dry_run_note(self.dry_run)
            )
        })
    }
}

/// Tell whether another zipper table has the same slice on every day; exit 1 and the differences if
/// not
///
/// Identical neighbouring versions count as one. The other's convention is taken to be the table's,
/// unless flags say otherwise.
#[derive(Args)]
#[command(after_help = "Example:\n  lalian compare orders_zip hdfs://namenode:8020/dws/orders")]
pub struct CompareArgs {
    #[command(flatten)]
    table: TableName,
    /// Another lalian table, or anyone's zipper files or their folder
    #[arg(required = true)]
    other: Vec<String>,
    #[command(flatten)]
    convention: ConventionFlags,
    #[command(flatten)]
    input: InputFlags,
}

impl CompareArgs {
    pub fn run(self, invocation: &Invocation) -> Result<ExitCode> {
        let other = OtherTable {
            paths: &self.other,
            input: &self.input.options(),
            options: &self.convention.options()?,
        };
        let report = self.table.open(invocation)?.compare(&other)?;
        invocation.console.warn(&report.warnings);
        invocation.report(&report, || match report.differing_keys {
            0 => "all slices are equal".to_owned(),
            count => findings(
                report
                    .differences
                    .iter()
                    .map(|difference| &difference.message),
                count,
                "key(s) differ",
            ),
        })?;
        verdict(report.differing_keys == 0)
    }
}
