//! The commands of a pipeline: `init`, `run`, `verify` and `status`.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::Args;
use lalian_core::{Day, Result, error, refuse};
use lalian_pipeline::config::{Config, DEFAULT_FILE};
use lalian_pipeline::run::{Outcome, Report, Run, RunDays};
use lalian_pipeline::{TableJob, init};
use lalian_source::mysql::server::{Server, Tls, read_password};
use serde_json::json;

use super::flags::one_of;
use super::grid::Grid;
use super::inspect::{describe_gaps, findings};
use super::write::{describe, dry_run_note};
use super::{Invocation, verdict};
use crate::spark::Spark;

/// Look at a MySQL database and write a lalian.toml that works as it stands
#[derive(Args)]
#[command(
    after_help = "Example:\n  MYSQL_PWD=... lalian init mysql://reader@db:3306/shop orders \
             'order_item_[00-63]'"
)]
pub struct InitArgs {
    /// mysql://user@host:port/database. The password comes from MYSQL_PWD or --password-file, and
    /// is never written
    url: String,
    /// Tables, or patterns of shards [default: all]
    #[arg(value_name = "SOURCE_TABLE")]
    tables: Vec<String>,
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
    /// A file that holds the password
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Whether to encrypt. verify-ca also checks the certificate's issuer, and verify-identity its
    /// host name too
    #[arg(long, value_parser = one_of::<Tls>(), default_value = "preferred", ignore_case = true)]
    tls: Tls,
    /// The certificate of the authority that signed the server's
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The zone in which days begin and end, such as Asia/Shanghai or +08:00 [default: the
    /// server's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,
}

impl InitArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let name = self.config.display();
        if self.config.exists() {
            refuse!(
                Options,
                "{name} exists already",
                hints = ["move it away, or name another file with --config"],
                name
            );
        }
        // The file's paths count from its own folder, which need not be this one.
        let is_here = self
            .config
            .parent()
            .is_none_or(|folder| folder.as_os_str().is_empty());
        let anchored = |path: Option<PathBuf>| {
            path.map(|path| {
                if is_here {
                    path
                } else {
                    std::path::absolute(&path).unwrap_or(path)
                }
            })
        };
        let (mut server, parameters) = Server::parse(&self.url)?;
        let password_file = anchored(self.password_file);
        if !parameters.is_empty() {
            refuse!(
                Options,
                "the address takes no parameters after a ?",
                hints = ["use --tls, --tls-ca and --time-zone"]
            );
        }
        let reminder = server.password.is_some().then(|| {
            "the password in the address is not kept; `lalian run` takes it from MYSQL_PWD"
                .to_owned()
        });
        server.password = password_file
            .as_deref()
            .map(read_password)
            .transpose()?
            .or(server.password)
            .or_else(|| std::env::var("MYSQL_PWD").ok());
        server.tls = self.tls;
        server.tls_ca = anchored(self.tls_ca);
        let zone = self.time_zone.map(|zone| zone.parse()).transpose()?;

        let mut draft = init::draft(&server, &self.tables, zone, password_file.as_deref())?;
        draft.warnings.extend(reminder);
        let written = std::fs::File::create_new(&self.config)
            .and_then(|mut file| file.write_all(draft.text.as_bytes()));
        written.map_err(|why| error!(Io, "cannot write {name}: {why}", name, why))?;
        invocation.console.warn(&draft.warnings);
        invocation.report(
            &json!({
                "config": name.to_string(),
                "tables": draft.tables,
                "warnings": draft.warnings,
            }),
            || {
                format!(
                    "wrote {name} for {}\nRead it over, then type: lalian run",
                    draft.tables.join(", ")
                )
            },
        )
    }
}

pub fn read_config(path: &Path) -> Result<Config> {
    let mut config = Config::read(path)?;
    config.spark = Some(Spark::cluster);
    Ok(config)
}

#[derive(Args)]
struct PipelineFlags {
    /// The pipeline's file
    #[arg(long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
    /// Only this table. May be given more than once
    #[arg(long = "table", value_name = "NAME")]
    tables: Vec<String>,
}

/// Run lalian.toml's pipeline: MySQL to ODS to zipper tables
///
/// A table's first day is a full load; later ones take the rows created or modified on the day.
/// With no date, each table catches up to yesterday. One table's failure does not stop the others.
/// --json prints a line for each table and day.
#[derive(Args)]
#[command(
    after_help = "Examples:\n  lalian run\n  lalian run --date 2026-03-01 --json\n  lalian run --from \
             2026-03-01 --to 2026-03-07 --table orders"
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
        verdict(outcome?)
    }
}

fn print_report(invocation: &Invocation, report: &Report, dry_run: bool) -> Result<()> {
    let table = &report.table;
    let text = match &report.outcome {
        Outcome::Merged {
            summary,
            extracted,
            later_rows,
            zero_dates,
            partial,
        } => {
            invocation.console.warn(
                &summary
                    .warnings
                    .iter()
                    .map(|warning| format!("{table}: {warning}"))
                    .collect::<Vec<_>>(),
            );
            let notes = [
                (!extracted).then(|| "; from ODS".to_owned()),
                partial.then(|| "; partial".to_owned()),
                (*later_rows > 0)
                    .then(|| format!("; approximate, since {later_rows} row(s) had changed again")),
                (*zero_dates > 0).then(|| format!("; {zero_dates} zero date(s) became NULL")),
            ];
            format!(
                "{table} {}{}{}",
                describe(summary),
                notes.into_iter().flatten().collect::<String>(),
                dry_run_note(dry_run)
            )
        }
        Outcome::Skipped { day, reason } => format!("{table} {day} skipped: {reason}"),
        Outcome::UpToDate { day } => day
            .iter()
            .fold(format!("{table} is up to date"), |text, day| {
                format!("{text}, through {day}")
            }),
        Outcome::Failed { .. } if invocation.json => String::new(),
        Outcome::Failed { .. } => return Ok(()),
    };
    invocation.report(report, || text)
}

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
        let mut is_well = true;
        for job in TableJob::select(&config, &self.selection.tables, &invocation.context)? {
            invocation.context.go_on()?;
            let name = &job.table.name;
            let outcome = job
                .verify(self.fix, self.allow_mass_delete)
                .inspect_err(|error| {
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

/// Print each pipeline table's last day, gaps and approximate days
#[derive(Args)]
#[command(after_help = "Example:\n  lalian status --json")]
pub struct StatusArgs {
    #[command(flatten)]
    selection: PipelineFlags,
}

impl StatusArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let config = read_config(&self.selection.config)?;
        let tables = TableJob::select(&config, &self.selection.tables, &invocation.context)?
            .iter()
            .map(TableJob::status)
            .collect::<Result<Vec<_>>>()?;
        let days = |days: &[Day]| match days {
            [earlier @ .., a, b, c] if !earlier.is_empty() => {
                format!("{a}, {b}, {c} and {} earlier", earlier.len())
            }
            _ => days
                .iter()
                .map(Day::to_string)
                .collect::<Vec<_>>()
                .join(", "),
        };
        let rows = tables.iter().map(|status| {
            let last = status.last_day.map_or("none".to_owned(), String::from);
            let behind = status.days_behind.map(|days| days.to_string());
            vec![
                status.table.clone(),
                last,
                behind.unwrap_or_default(),
                describe_gaps(&status.missing_days),
                days(&status.approximate_days),
                days(&status.partial_days),
            ]
        });
        let columns = [
            "table",
            "last day",
            "days behind",
            "missing days",
            "approximate days",
            "partial days",
        ]
        .map(|name| (name, name == "days behind"));
        invocation.report(&json!({ "tables": tables }), || {
            Grid::new(columns)
                .lines(rows.collect())
                .trim_end()
                .to_owned()
        })
    }
}
