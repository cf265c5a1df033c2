//! `lalian verify`.

use std::process::ExitCode;

use clap::Args;
use lalian_core::Result;
use lalian_pipeline::TableJob;
use lalian_pipeline::verify::Fix;

use super::{PipelineFlags, read_config};
use crate::commands::inspect::findings;
use crate::commands::{Invocation, verdict};

/// Compare the open rows with MySQL now; exit 1 and the keys and columns that differ
///
/// Rows that were created or modified after a table's last day are set aside.
#[derive(Args)]
#[command(after_help = "Example:\n  lalian verify --table orders --fix")]
pub struct VerifyArgs {
    /// Record the differences in the table's last day, and exit 0
    #[arg(long)]
    fix: bool,
    /// Let --fix delete more keys than max_delete, or the usual guard, allows
    #[arg(long, requires = "fix")]
    allow_mass_delete: bool,
    #[command(flatten)]
    selection: PipelineFlags,
}

impl VerifyArgs {
    pub fn run(self, invocation: &Invocation) -> Result<ExitCode> {
        invocation.stop_on_signals()?;
        let config = read_config(&self.selection.config)?;
        let fix = Fix {
            allow_mass_delete: self.allow_mass_delete,
            marks_earlier_days: false,
        };
        let mut is_well = true;
        for job in TableJob::select(&config, &self.selection.tables, &invocation.context)? {
            invocation.context.go_on()?;
            let name = &job.table.name;
            let outcome = job.verify(self.fix.then_some(fix)).inspect_err(|error| {
                invocation.console.error(&format!(
                    "{name}: {}",
                    error.worded(invocation.context.terms)
                ))
            });
            is_well &= outcome
                .as_ref()
                .is_ok_and(|report| report.differing_keys == 0 || report.fixed);
            let Ok(report) = outcome else { continue };
            invocation.console.warn(&report.warnings);
            invocation.report(&report, || {
                let verdict = if report.fixed {
                    format!("key(s) differed, and are now recorded in {}", report.day)
                } else {
                    "key(s) differ".to_owned()
                };
                let lines = findings(
                    report
                        .differences
                        .iter()
                        .map(|difference| &difference.message),
                    report.differing_keys,
                    &verdict,
                );
                format!(
                    "{name}: compared {} rows, set aside {} that changed after {}\n{lines}",
                    report.compared, report.set_aside, report.day
                )
            })?;
        }
        verdict(is_well)
    }
}
