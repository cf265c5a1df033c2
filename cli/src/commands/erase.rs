//! `lalian erase`.

use std::io::{IsTerminal, stderr, stdin};

use clap::Args;
use lalian_core::engine::alter::Erasure;
use lalian_core::{Result, error, refuse};
use lalian_io::settings::mask_secret;
use lalian_pipeline::TableJob;
use lalian_pipeline::config::Config;
use lalian_pipeline::erase::{Erase, Report};

use super::Invocation;
use super::alter::pair;
use super::table_name::PipelineFile;
use super::write::dry_run_note;

const BEYOND_REACH: &str = "not erased: the source, its logs, the files that were \
                            merged or exported by hand, backups, snapshots and a bucket's old \
                            versions";

/// Remove a person from a table, or from a whole pipeline, permanently
///
/// Every key that ever had the value loses all its versions. In a pipeline, ODS and exports lose
/// them too. This cannot be undone. If it is killed, run it again.
#[derive(Args)]
#[command(after_help = "\
Examples:
  lalian erase --where user_id=1042 --dry-run
  lalian erase orders --where user_id=1042 --columns phone,address --yes")]
pub struct EraseArgs {
    /// The table's folder, or its name in the pipeline [default: each of the pipeline's that has
    /// the column]
    table: Option<String>,
    #[command(flatten)]
    pipeline: PipelineFile,
    /// The value by which the person is found
    #[arg(long = "where", value_name = "COLUMN=VALUE", value_parser = pair)]
    condition: (String, String),
    /// Keep the rows, and set these columns to NULL
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Do not ask first
    #[arg(long)]
    yes: bool,
    /// Go on although MySQL still has the values, or cannot be reached
    #[arg(long)]
    force: bool,
    /// Print how much would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl EraseArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let (column, value) = self.condition.clone();
        let erasure = Erasure {
            column,
            value,
            columns: self.columns.clone(),
            secret: mask_secret(),
            hash: None,
        };
        let Some(table) = &self.table else {
            return self.in_pipeline(&self.pipeline.read()?, &[], erasure, invocation);
        };
        match self.pipeline.owning(table, invocation)? {
            Some((config, name)) => self.in_pipeline(&config, &[name], erasure, invocation),
            None => self.alone(table, &erasure, invocation),
        }
    }

    fn alone(&self, name: &str, erasure: &Erasure, invocation: &Invocation) -> Result<()> {
        let table = invocation.table(name)?;
        let erase = |dry_run| {
            Ok(Report {
                table: name.to_owned(),
                erased: table.erase(erasure, dry_run)?,
                ods_rows: 0,
            })
        };
        self.confirm(|| Ok(vec![erase(true)?]), invocation)?;
        self.print([erase(self.dry_run)], invocation)
    }

    fn in_pipeline(
        &self,
        config: &Config,
        names: &[String],
        erasure: Erasure,
        invocation: &Invocation,
    ) -> Result<()> {
        let jobs = TableJob::select(config, names, &invocation.context)?;
        let plans = Erase {
            erasure,
            force: self.force,
            dry_run: self.dry_run,
        }
        .plan(&jobs)?;
        self.confirm(
            || Ok(plans.iter().map(|plan| plan.report.clone()).collect()),
            invocation,
        )?;
        self.print(
            plans.into_iter().map(|plan| {
                if self.dry_run {
                    Ok(plan.report)
                } else {
                    plan.carry_out()
                }
            }),
            invocation,
        )
    }

    /// Says how much will go, and refuses unless the answer is yes.
    fn confirm(
        &self,
        reports: impl FnOnce() -> Result<Vec<Report>>,
        invocation: &Invocation,
    ) -> Result<()> {
        if !self.yes && !self.dry_run {
            let reports = reports()?;
            let console = &invocation.console;
            console.end_progress();
            reports
                .iter()
                .for_each(|report| console.say(&self.describe(report)));
            if !stdin().is_terminal() || !stderr().is_terminal() {
                refuse!(
                    Options,
                    "nothing was erased, since that cannot be undone and there is no terminal on \
                     which to ask",
                    hints = ["pass --yes"]
                );
            }
            console.say("This cannot be undone. Type yes to erase:");
            let mut answer = String::new();
            stdin()
                .read_line(&mut answer)
                .map_err(|why| error!(Io, "cannot read the answer: {why}", why))?;
            if !answer.trim().eq_ignore_ascii_case("yes") {
                refuse!(Aborted, "nothing was erased");
            }
        }
        // Not before, so that a signal still ends the wait for an answer.
        invocation.stop_on_signals()
    }

    fn print(
        &self,
        reports: impl IntoIterator<Item = Result<Report>>,
        invocation: &Invocation,
    ) -> Result<()> {
        for report in reports {
            let report = report?;
            invocation.console.warn(&report.erased.warnings);
            invocation.report(&report, || {
                self.describe(&report) + dry_run_note(self.dry_run)
            })?;
        }
        invocation.console.say(BEYOND_REACH);
        Ok(())
    }

    fn describe(
        &self,
        Report {
            table,
            erased,
            ods_rows,
        }: &Report,
    ) -> String {
        let mut text = format!(
            "{table}: keys {}, rows {}, rows in ODS {ods_rows}",
            erased.keys, erased.rows
        );
        if !self.columns.is_empty() {
            text += "; the rows stay, with NULL in the named columns";
        }
        text
    }
}
