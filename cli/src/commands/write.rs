//! The commands that change a table: `merge`, `rollback`, `undo` and `compact`.

use clap::{ArgGroup, Args};
use lalian_core::engine::merge::{DroppedLoad, Undo};
use lalian_core::{Merge, Result, Rollback, Summary};
use lalian_io::settings::mask_secret;
use lalian_io::zone::{midnight, now};
use lalian_table::Table;

use super::Invocation;
use super::flags::{InputFlags, TableFlags};
use super::spark::EngineFlags;
use super::table_name::TableName;

/// Merge one day's rows into a table, creating it if need be
///
/// Days may come in any order. Merging a day again replaces its load, and the same rows again
/// change nothing.
#[derive(Args)]
#[command(after_help = "\
Examples:
  lalian merge orders_zip day1.csv --date 2026-03-01 --key order_id --types money='decimal(11,2)'
  lalian merge orders_zip ods/orders/dt=2026-03-02 --date 2026-03-02
  lalian merge users_zip users.parquet --date 2026-03-02 --key id --snapshot --dry-run
  lalian merge events_zip events.csv --date-from updated_at --key id --changed-at updated_at
  lalian merge hdfs:///dw/orders_zip hdfs:///ods/orders/dt=2026-03-02 --date 2026-03-02 --engine \
                        spark")]
pub struct MergeArgs {
    /// The table's folder: a local path, hdfs://..., s3://... or oss://...
    table: String,
    /// CSV, TSV, Hive text or JSON Lines, which may be compressed; Parquet, ORC or Arrow; a folder
    /// of them; or - for stdin
    #[arg(required = true, value_name = "FILE")]
    files: Vec<String>,
    /// The day that the rows describe: 2026-03-01, 20260301 or 2026/3/1
    #[arg(long, value_name = "DAY", required_unless_present = "date_from")]
    date: Option<String>,
    /// Make a load of each day that this column names, and merge them all in one commit
    #[arg(long, value_name = "COLUMN", conflicts_with = "date")]
    date_from: Option<String>,
    /// The rows are the whole table, so keys that they leave out are deleted
    #[arg(long)]
    snapshot: bool,
    /// Join the day's load instead of replacing it. These rows win for their keys
    #[arg(long)]
    append: bool,
    /// Go on even if the load removes all keys, or over half of 100 or more
    #[arg(long)]
    allow_mass_delete: bool,
    /// Count a column that earlier loads had, and this one lacks, as NULL
    #[arg(long)]
    allow_missing_columns: bool,
    /// Drop and count rows with NULL in a key column, instead of refusing the load
    #[arg(long)]
    drop_null_keys: bool,
    #[command(flatten)]
    writing: WritingFlags,
    #[command(flatten)]
    options: TableFlags,
    #[command(flatten)]
    input: InputFlags,
    #[command(flatten)]
    engine: EngineFlags,
}

#[derive(Args)]
struct WritingFlags {
    /// Print what would change, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// Close rows by appending to their files instead of copying them, for very large tables. The
    /// price: an engine with a cached file list silently misses the new rows until it is
    /// refreshed, and an interrupted append breaks outside reads until the next writing
    /// command
    #[arg(long)]
    in_place: bool,
}

impl WritingFlags {
    fn apply_to(&self, mut table: Table) -> Table {
        table.in_place |= self.in_place;
        table
    }
}

impl MergeArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let mut merge = match &self.date_from {
            Some(column) => Merge::by_column(column),
            None => Merge::delta(self.date.unwrap_or_default().parse()?),
        };
        merge.snapshot = self.snapshot;
        merge.append = self.append;
        merge.dry_run = self.writing.dry_run;
        merge.allow_mass_delete = self.allow_mass_delete;
        merge.allow_missing_columns = self.allow_missing_columns;
        merge.drop_null_keys = self.drop_null_keys;
        merge.secret = mask_secret();
        let open = |key: &[String]| {
            let date_from = self.date_from.as_deref();
            let input = self
                .input
                .options()
                .open_load(&self.files, key, date_from)?;
            // Not before, so that a signal still ends a wait for standard input.
            invocation.stop_on_signals().map(|()| input)
        };
        let mut table = self.writing.apply_to(invocation.table(&self.table)?);
        table.cluster = self.engine.cluster(&invocation.context)?;
        let mut summary = table.merge(open, &self.options.options()?, &merge)?;
        // Two days cover every time zone.
        if midnight(summary.day.previous().previous()) > now() {
            summary.warnings.push(format!(
                "{} lies in the future; if that is a typo, take it back with `lalian undo`, or \
                 later with `lalian rollback --only`",
                summary.day
            ));
        }
        invocation.console.warn(&summary.warnings);
        invocation.report(&summary, || {
            describe(&summary) + dry_run_note(merge.dry_run)
        })
    }
}

pub fn dry_run_note(dry_run: bool) -> &'static str {
    if dry_run {
        "\ndry run: nothing was written"
    } else {
        ""
    }
}

/// A merge in a line, and in a dry run a second one with its columns.
pub fn describe(summary: &Summary) -> String {
    let Summary {
        day, kind, read, ..
    } = summary;
    let counts = summary.counts;
    let loads = match summary.first_day.zip(summary.loads) {
        Some((first, loads @ 2..)) => format!("{first} to {day}, {loads} loads"),
        _ => format!("{day} {kind}"),
    };
    let mut text = format!(
        "{loads}: read {read}, new {}, changed {}, unchanged {}, deleted {}",
        counts.new, counts.changed, counts.unchanged, counts.deleted
    );
    if summary.dropped_null_keys > 0 {
        text += &format!(", dropped for a NULL key {}", summary.dropped_null_keys);
    }
    if summary.rows_added + summary.rows_ended + summary.rows_removed == 0 {
        text += " (the table's rows stay as they are)";
    }
    if let Some(columns) = summary
        .changed_columns
        .as_ref()
        .filter(|columns| !columns.is_empty())
    {
        text += &format!(
            "\nchanged by column: {}",
            columns
                .iter()
                .map(|(name, keys)| format!("{name} {keys}"))
                .collect::<Vec<_>>()
                .join(", ")
        );
    }
    text
}

/// Drop the loads after a day, or one day's load
#[derive(Args)]
#[command(
    group = ArgGroup::new("days").required(true),
    after_help = "Examples:\n  lalian rollback orders_zip --to 2026-03-02\n  lalian rollback \
             orders_zip --only 2026-03-02"
)]
pub struct RollbackArgs {
    #[command(flatten)]
    table: TableName,
    /// The last day to keep
    #[arg(long, value_name = "DAY", group = "days")]
    to: Option<String>,
    /// The one day to drop. Later days stay, as if that one had never been merged
    #[arg(long, value_name = "DAY", group = "days")]
    only: Option<String>,
    #[command(flatten)]
    writing: WritingFlags,
}

impl RollbackArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        invocation.stop_on_signals()?;
        let table = self.writing.apply_to(self.table.open(invocation)?);
        let dry_run = self.writing.dry_run;
        let note = dry_run_note(dry_run);
        if let Some(day) = self.only {
            let report = table.rollback_only(day.parse()?, dry_run)?;
            let DroppedLoad {
                only,
                rows_added,
                rows_ended,
                rows_removed,
                warnings,
            } = &report;
            invocation.console.warn(warnings);
            return invocation.report(&report, || {
                format!(
                    "without {only}: rows added {rows_added}, rows ended anew {rows_ended}, rows \
                     removed {rows_removed}{note}"
                )
            });
        }
        let report = table.rollback(self.to.unwrap_or_default().parse()?, dry_run)?;
        let Rollback {
            to,
            rows_removed,
            rows_reopened,
            warnings,
            ..
        } = &report;
        let loads = report.dropped_days.len();
        invocation.console.warn(warnings);
        invocation.report(&report, || {
            format!(
                "back to {to}: loads dropped {loads}, rows removed {rows_removed}, rows reopened \
                 {rows_reopened}{note}"
            )
        })
    }
}

/// Undo the last command that changed a table. A second undo restores it
///
/// A command that changed nothing does not count. A whole `lalian run` counts as one.
#[derive(Args)]
#[command(after_help = "Example:\n  lalian undo orders_zip")]
pub struct UndoArgs {
    #[command(flatten)]
    table: TableName,
    /// Print what would be taken back, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl UndoArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        invocation.stop_on_signals()?;
        let report = self.table.open(invocation)?.undo(self.dry_run)?;
        invocation.console.warn(&report.warnings);
        invocation.report(&report, || {
            let Undo {
                undone,
                rows_before,
                rows_after,
                ..
            } = &report;
            let mut text = format!("undid the last {undone}: rows {rows_before} -> {rows_after}");
            for (fate, days) in [
                ("dropped", &report.dropped_days),
                ("restored", &report.restored_days),
            ] {
                match days[..] {
                    [] => {}
                    [day] => text += &format!(", {fate} {day}"),
                    [first, .., last] => {
                        text += &format!(", {fate} {} loads from {first} to {last}", days.len())
                    }
                }
            }
            text + dry_run_note(self.dry_run)
        })
    }
}

/// Gather a table's rows into few, full files. A merge does this by itself when needed
#[derive(Args)]
#[command(after_help = "Example:\n  lalian compact orders_zip")]
pub struct CompactArgs {
    #[command(flatten)]
    table: TableName,
    /// Include the files of the last 35 days. Corrections of those days then take longer
    #[arg(long)]
    all: bool,
    /// Print how many files would be rewritten, and change nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    engine: EngineFlags,
}

impl CompactArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        invocation.stop_on_signals()?;
        let mut table = self.table.open(invocation)?;
        table.cluster = self.engine.cluster(&invocation.context)?;
        let report = table.compact(self.all, self.dry_run)?;
        invocation.report(&report, || {
            let after = report
                .files_after
                .map(|files| format!(", files now {files}"))
                .unwrap_or_default();
            format!(
                "files {}, rewritten {}{after}{}",
                report.files_before,
                report.files_rewritten,
                dry_run_note(self.dry_run)
            )
        })
    }
}
