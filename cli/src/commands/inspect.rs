//! The commands that tell of a table as a whole: `log` and `check`.

use std::process::ExitCode;

use clap::Args;
use lalian_core::{Gap, Log, Result};

use super::grid::Grid;
use super::{Invocation, verdict};

/// Print a line for each load, and the days that have none
#[derive(Args)]
#[command(after_help = "Example:\n  lalian log orders_zip")]
pub struct LogArgs {
    /// The table's folder
    table: String,
}

impl LogArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let log = invocation.table(&self.table)?.ledger()?.log();
        invocation.report(&log, || describe_log(&log))
    }
}

fn describe_log(log: &Log) -> String {
    let numbers = ["read", "new", "changed", "unchanged", "deleted"].map(|name| (name, true));
    let rows = log.loads.iter().map(|load| {
        let mut kind = load.kind.to_string();
        if load.approximate {
            let reasons = Vec::from_iter(load.approximate_because.iter().map(ToString::to_string));
            kind += &format!(", approximate ({})", reasons.join("; "));
        }
        if load.partial {
            kind += ", partial";
        }
        let numbers = [
            load.read,
            load.counts.new,
            load.counts.changed,
            load.counts.unchanged,
            load.counts.deleted,
        ];
        [load.day.to_string(), kind]
            .into_iter()
            .chain(numbers.map(|number| number.to_string()))
            .collect()
    });
    let mut text = Grid::new([("day", false), ("kind", false)].into_iter().chain(numbers))
        .lines(rows.collect());
    if !log.missing_days.is_empty() {
        text += &format!("missing days: {}", describe_gaps(&log.missing_days));
    }
    text.trim_end().to_owned()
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

/// Look for broken chains, and for changed, cut, missing or foreign files; exit 1 on any
#[derive(Args)]
#[command(after_help = "Example:\n  lalian check orders_zip")]
pub struct CheckArgs {
    /// The table's folder
    table: String,
}

impl CheckArgs {
    pub fn run(self, invocation: &Invocation) -> Result<ExitCode> {
        let check = invocation.table(&self.table)?.check()?;
        invocation.console.warn(&check.warnings);
        invocation.report(&check, || match check.problem_count {
            0 => format!(
                "no problems in {} rows and {} files",
                check.rows, check.files
            ),
            count => findings(
                check.problems.iter().map(|problem| &problem.message),
                count,
                "problem(s)",
            ),
        })?;
        verdict(check.problem_count == 0)
    }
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
