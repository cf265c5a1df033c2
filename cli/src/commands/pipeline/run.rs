//! `lalian run`.

use std::process::ExitCode;

use clap::Args;
use lalian_core::{Day, Result};
use lalian_pipeline::report::{Outcome, Report, Totals};
use lalian_pipeline::run::{Run, RunDays};

use super::{PipelineFlags, read_config};
use crate::commands::inspect::describe_approximations;
use crate::commands::write::{describe, dry_run_note};
use crate::commands::{Invocation, verdict};

/// Run lalian.toml's pipeline: MySQL to ODS to zipper tables
///
/// A table's first day is a full load; later ones take the rows created or modified on the day.
/// With no date, each table catches up to yesterday. One table's failure does not stop the others.
/// --json prints a line for each table and day.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  lalian run\n  lalian run --date 2026-03-01 --json\n  lalian run \
                  --from 2026-03-01 --to 2026-03-07 --table orders"
)]
pub struct RunArgs {
    /// The day to run
    #[arg(long, value_name = "DAY", conflicts_with_all = ["from", "to"])]
    date: Option<String>,
    /// The first day to run [default: the first that a table lacks]
    #[arg(long, value_name = "DAY")]
    from: Option<String>,
    /// The last day to run [default: yesterday]
    #[arg(long, value_name = "DAY")]
    to: Option<String>,
    /// Read a day from MySQL again although ODS has it. Rows that were modified since have left
    /// that day
    #[arg(long)]
    re_extract: bool,
    /// Take today although it is not over. The next run extracts it again
    #[arg(long)]
    partial: bool,
    /// Go on even if more keys are gone than max_delete, or the usual guard, allows
    #[arg(long)]
    allow_mass_delete: bool,
    /// Count a column that MySQL no longer has as NULL
    #[arg(long)]
    allow_missing_columns: bool,
    /// Go on although the unique index that covered a table's key is gone
    #[arg(long)]
    accept_key: bool,
    /// Print what each table's first day would change, and write nothing to the warehouse
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    selection: PipelineFlags,
}

impl RunArgs {
    pub fn run(self, invocation: &Invocation) -> Result<ExitCode> {
        invocation.stop_on_signals()?;
        let day = |text: &Option<String>| {
            text.as_ref()
                .or(self.date.as_ref())
                .map(|text| text.parse::<Day>())
                .transpose()
        };
        let run = Run {
            days: RunDays {
                from: day(&self.from)?,
                to: day(&self.to)?,
                partial: self.partial,
            },
            tables: self.selection.tables,
            re_extract: self.re_extract,
            allow_mass_delete: self.allow_mass_delete,
            allow_missing_columns: self.allow_missing_columns,
            accept_key: self.accept_key,
            dry_run: self.dry_run,
        };
        // A fault that all tables share, such as a wrong password, is told once.
        let mut failures: Vec<(String, Vec<String>)> = Vec::new();
        let outcome = run.run(
            &read_config(&self.selection.config)?,
            &invocation.context,
            &mut |report| {
                if let Outcome::Failed { day, error, .. } = &report.outcome {
                    let place = day
                        .iter()
                        .fold(report.table.clone(), |table, day| format!("{table} {day}"));
                    match failures.iter_mut().find(|(other, _)| other == error) {
                        Some((_, places)) => places.push(place),
                        None => failures.push((error.clone(), vec![place])),
                    }
                }
                print_report(invocation, &report, self.dry_run)
            },
        );
        failures.iter().for_each(|(error, places)| {
            invocation
                .console
                .error(&format!("{}: {error}", places.join(", ")))
        });
        let totals = outcome?;
        invocation
            .console
            .say(&describe_totals(&totals, self.dry_run));
        verdict(!totals.has_failed)
    }
}

fn print_report(invocation: &Invocation, report: &Report, dry_run: bool) -> Result<()> {
    let table = &report.table;
    let mut warnings = Vec::new();
    let mut text = match &report.outcome {
        Outcome::Merged {
            summary,
            extracted,
            zero_dates,
            partial,
            approximate_because,
            conversions,
            ..
        } => {
            warnings.extend(&summary.warnings);
            let mut text = format!("{table} {}", describe(summary));
            if !extracted {
                text += "; from ODS";
            }
            if *partial {
                text += "; partial";
            }
            if !approximate_because.is_empty() {
                text += &format!("; {}", describe_approximations(approximate_because));
            }
            if *zero_dates > 0 {
                text += &format!("; {zero_dates} zero date(s) became NULL");
            }
            text.extend(conversions.iter().map(|line| format!("\n{table}: {line}")));
            text + dry_run_note(dry_run)
        }
        Outcome::Skipped { day, reason } => format!("{table} {day} skipped: {reason}"),
        Outcome::UpToDate { day: Some(day) } => format!("{table} is up to date, through {day}"),
        Outcome::UpToDate { day: None } => format!("{table} is up to date"),
        Outcome::Failed { .. } if invocation.json => String::new(),
        Outcome::Failed { .. } => return Ok(()),
    };
    if let Some(verification) = &report.verification {
        warnings.extend(&verification.warnings);
        text += &match verification.differing_keys {
            0 => "; verified".to_owned(),
            keys => format!("; verified, and {keys} more key(s) recorded"),
        };
    }
    invocation.console.warn(&Vec::from_iter(
        warnings.iter().map(|warning| format!("{table}: {warning}")),
    ));
    invocation.report(report, || text)
}

fn describe_totals(totals: &Totals, dry_run: bool) -> String {
    let Totals {
        tables,
        merged_days,
        changes,
        verified_tables,
        fixed_keys,
        need_a_person,
        ..
    } = totals;
    let needs = if need_a_person.is_empty() {
        "none".to_owned()
    } else {
        need_a_person.join(", ")
    };
    format!(
        "tables {tables}, days merged {merged_days}, keys changed {changes}, tables verified \
         {verified_tables}, keys fixed {fixed_keys}{}; tables to look at: {needs}",
        dry_run_note(dry_run)
    )
}
