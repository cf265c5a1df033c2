//! The commands that tell of a table as a whole: `log` and `check`.

use std::collections::BTreeSet;
use std::process::ExitCode;

use clap::Args;
use lalian_core::engine::table::Approximation;
use lalian_core::{Gap, Log, LogEntry, Result};
use lalian_table::{Check, Table};
use serde::Serialize;

use super::grid::Grid;
use super::table_name::{PipelineFile, TableName};
use super::{Invocation, verdict};

/// Print a line for each load, and the days that have none
#[derive(Args)]
#[command(after_help = "Example:\n  lalian log orders_zip")]
pub struct LogArgs {
    #[command(flatten)]
    table: TableName,
}

impl LogArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let log = self.table.open(invocation)?.ledger()?.log();
        invocation.report(&log, || describe_log(&log))
    }
}

fn describe_log(log: &Log) -> String {
    let numbers = ["read", "new", "changed", "unchanged", "deleted"].map(|name| (name, true));
    let mut columns = Vec::from_iter([("day", false), ("kind", false)].into_iter().chain(numbers));
    let has_times = log.loads.iter().any(|load| load.read_at.is_some());
    if has_times {
        columns.push(("read at", false));
    }
    let cells = |load: &LogEntry| {
        let mut kind = load.kind.to_string();
        if load.approximate {
            kind += &format!(", {}", describe_approximations(&load.approximate_because));
        }
        if load.partial {
            kind += ", partial";
        }
        let counts = load.counts;
        let mut cells = vec![load.day.to_string(), kind];
        cells.extend(
            [
                load.read,
                counts.new,
                counts.changed,
                counts.unchanged,
                counts.deleted,
            ]
            .map(|number| number.to_string()),
        );
        if has_times {
            cells.push(load.read_at.clone().unwrap_or_default());
        }
        cells
    };
    let mut text = Grid::new(columns).lines(log.loads.iter().map(cells).collect());
    if !log.missing_days.is_empty() {
        text += &format!("missing days: {}", describe_gaps(&log.missing_days));
    }
    text.trim_end().to_owned()
}

pub fn describe_approximations(reasons: &BTreeSet<Approximation>) -> String {
    format!(
        "approximate ({})",
        Vec::from_iter(reasons.iter().map(ToString::to_string)).join("; ")
    )
}

pub fn describe_gaps(gaps: &[Gap]) -> String {
    let describe = |gap: &Gap| {
        if gap.from == gap.to {
            gap.from.to_string()
        } else {
            format!("{} to {}", gap.from, gap.to)
        }
    };
    gaps.iter().map(describe).collect::<Vec<_>>().join(", ")
}

/// Look for overlapping rows, and for changed, truncated, missing or foreign files; exit 1 on any
#[derive(Args)]
#[command(after_help = "Example:\n  lalian check orders_zip")]
pub struct CheckArgs {
    /// The table's folder, or its name in the pipeline [default: all the pipeline's tables]
    table: Option<String>,
    #[command(flatten)]
    pipeline: PipelineFile,
}

#[derive(Serialize)]
struct NamedCheck<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    table: Option<&'a str>,
    #[serde(flatten)]
    check: &'a Check,
}

impl CheckArgs {
    pub fn run(self, invocation: &Invocation) -> Result<ExitCode> {
        if let Some(name) = &self.table {
            return verdict(check(
                invocation,
                &self.pipeline.open(name, invocation)?,
                None,
            )?);
        }
        let config = self.pipeline.read()?;
        let mut is_well = true;
        for table in &config.tables {
            let zipper = config.zipper_of(table, &invocation.context)?;
            is_well &= check(invocation, &zipper, Some(&table.name)).unwrap_or_else(|error| {
                invocation.console.error(&error.at(&table.name).to_string());
                false
            });
        }
        verdict(is_well)
    }
}

/// Prints the table's check, and tells whether it passed.
fn check(invocation: &Invocation, table: &Table, name: Option<&str>) -> Result<bool> {
    let check = table.check()?;
    invocation.console.warn(&check.warnings);
    invocation.report(
        &NamedCheck {
            table: name,
            check: &check,
        },
        || {
            let text = match check.problem_count {
                0 => format!(
                    "no problems in {} rows and {} files",
                    check.rows, check.files
                ),
                count => findings(
                    check.problems.iter().map(|problem| &problem.message),
                    count,
                    "problem(s)",
                ),
            };
            name.map(|name| format!("{name}: ")).unwrap_or_default() + &text
        },
    )?;
    Ok(check.problem_count == 0)
}

/// The findings that were listed, a line each, and how many there are in all.
pub fn findings<'a>(
    listed: impl ExactSizeIterator<Item = &'a String>,
    count: usize,
    what: &str,
) -> String {
    let shown = if listed.len() < count {
        format!("; the first {} are listed", listed.len())
    } else {
        String::new()
    };
    listed.map(|line| format!("{line}\n")).collect::<String>() + &format!("{count} {what}{shown}")
}
