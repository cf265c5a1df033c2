//! `lalian status`.

use clap::Args;
use lalian_core::{Day, Result};
use lalian_pipeline::TableJob;
use lalian_pipeline::status::{LastError, Status};
use serde_json::json;

use super::{PipelineFlags, read_config};
use crate::commands::Invocation;
use crate::commands::grid::Grid;
use crate::commands::inspect::describe_gaps;

/// Print each pipeline table's last day, gaps, waiting days, last verification and last error
#[derive(Args)]
#[command(after_help = "Example:\n  lalian status --json")]
pub struct StatusArgs {
    #[command(flatten)]
    selection: PipelineFlags,
}

impl StatusArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let config = read_config(&self.selection.config)?;
        let jobs = TableJob::select(&config, &self.selection.tables, &invocation.context)?;
        let tables = jobs
            .iter()
            .map(TableJob::status)
            .collect::<Result<Vec<_>>>()?;
        invocation
            .console
            .warn(&Vec::from_iter(tables.iter().filter_map(expiry_warning)));
        invocation.report(&json!({ "tables": tables }), || describe(&tables))
    }
}

fn expiry_warning(
    Status {
        table,
        unread_binlog,
        ..
    }: &Status,
) -> Option<String> {
    let unread = unread_binlog
        .as_ref()
        .filter(|unread| unread.is_near_expiry)?;
    Some(format!(
        "{table}: MySQL may remove the binary log of its unread days from {} on; type `lalian \
         run`, or have MySQL keep its log longer",
        unread.expires_at
    ))
}

fn describe(tables: &[Status]) -> String {
    let columns = [
        "table",
        "last day",
        "days behind",
        "verified",
        "waiting in ODS",
        "missing days",
        "approximate days",
        "partial days",
    ];
    let mut grid = Grid::new(columns.map(|name| (name, name == "days behind")));
    let mut text = grid.lines(tables.iter().map(cells).collect());
    for Status {
        table,
        last_error,
        future_days,
        ..
    } in tables
    {
        if let Some(LastError { at, error, .. }) = last_error {
            text += &format!("{table} failed at {at}: {error}\n");
        }
        if !future_days.is_empty() {
            text += &format!(
                "{table} has loads for days that have not begun: {}\n",
                some_days(future_days)
            );
        }
    }
    text.trim_end().to_owned()
}

fn cells(status: &Status) -> Vec<String> {
    let verified = status
        .last_verification
        .as_ref()
        .map(|last| match last.differing_keys {
            0 => last.day.to_string(),
            keys => format!(
                "{}, {keys} {}",
                last.day,
                if last.fixed { "fixed" } else { "differ" }
            ),
        });
    vec![
        status.table.clone(),
        status.last_day.map_or("none".to_owned(), String::from),
        status
            .days_behind
            .map(|days| days.to_string())
            .unwrap_or_default(),
        verified.unwrap_or_default(),
        some_days(&status.waiting_days),
        describe_gaps(&status.missing_days),
        some_days(&status.approximate_days),
        some_days(&status.partial_days),
    ]
}

fn some_days(days: &[Day]) -> String {
    match days {
        [earlier @ .., a, b, c] if !earlier.is_empty() => {
            format!("{a}, {b}, {c} and {} earlier", earlier.len())
        }
        _ => Vec::from_iter(days.iter().map(Day::to_string)).join(", "),
    }
}
