//! The commands that stand in for other tools: `datax` and `sqoop`.

use std::process::ExitCode;

use chrono::{DateTime, Local};
use clap::Args;
use lalian_core::{Code, Result, error, refuse};
use lalian_io::output::text::DelimiterConflict;
use lalian_io::settings::read_settings;
use lalian_io::zone::Zone;
use serde_json::json;

use super::Invocation;
use crate::compat::{datax, sqoop};

/// Run a DataX job unchanged: mysqlreader to hdfswriter or txtfilewriter
///
/// Where DataX would silently damage data, lalian keeps it or refuses; --legacy turns that off.
/// Exit codes are DataX's: 0, 1 for a failed job, 143 after a signal, 255 for a wrong number of
/// arguments.
#[derive(Args)]
#[command(
    args_override_self = true,
    after_help = "Example:\n  lalian datax orders.json -p \"-Ddo_date=2020-07-12\""
)]
pub struct DataxArgs {
    /// The job's file
    #[arg(value_name = "JOB.json")]
    job: Vec<String>,
    /// Values of the job's variables, as in "-Dname=value -Dother='two words'"
    #[arg(short, long, allow_hyphen_values = true)]
    params: Option<String>,
    /// Its -D options are variables too. There is no JVM, so the others do nothing
    #[arg(short, long, allow_hyphen_values = true)]
    jvm: Option<String>,
    /// Escape delimiters and line breaks inside values, for a Hive table with ESCAPED BY
    #[arg(long, value_name = "CHAR", conflicts_with = "replace_delimiters")]
    escaped_by: Option<String>,
    /// Replace delimiters and line breaks inside values with this text
    #[arg(long, value_name = "TEXT")]
    replace_delimiters: Option<String>,
    /// The zone in which Spark, Trino or Hive will read Parquet's times [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,
    /// Write what DataX writes, also where that damages data
    #[arg(long)]
    legacy: bool,
    /// With --writer, print a job to fill in
    #[arg(short, long, requires = "writer")]
    reader: Option<String>,
    /// With --reader, print a job to fill in
    #[arg(short, long, requires = "reader")]
    writer: Option<String>,
    #[arg(short, long, hide = true, default_value = "standalone")]
    mode: String,
    #[arg(long, hide = true, allow_hyphen_values = true)]
    jobid: Option<String>,
    #[arg(long, hide = true)]
    loglevel: Option<String>,
    #[arg(short, long, hide = true)]
    debug: bool,
}

impl DataxArgs {
    pub fn run(self, invocation: &Invocation) -> Result<ExitCode> {
        if let Some((reader, writer)) = self.reader.as_ref().zip(self.writer.as_ref()) {
            return invocation
                .console
                .print(&format!("{:#}\n", template(reader, writer)?))
                .map(|()| ExitCode::SUCCESS);
        }
        let [path] = &self.job[..] else {
            invocation
                .console
                .error("give one job file, as in: lalian datax job.json -p \"-Dname=value\"");
            return Ok(ExitCode::from(255));
        };
        if path.starts_with("http://") || path.starts_with("https://") {
            refuse!(
                Options,
                "a job at an http address is not supported",
                hints = ["download it first"]
            );
        }
        if self.mode != "standalone" {
            refuse!(
                Options,
                "the mode {mode} is not supported",
                hints = ["use standalone"],
                mode = self.mode
            );
        }
        invocation.stop_on_signals()?;
        let variables = datax::parse_variables(
            &[self.jvm, self.params]
                .map(Option::unwrap_or_default)
                .join(" "),
        )?;
        let conflict = DelimiterConflict::from_flags(
            self.escaped_by.as_deref(),
            self.replace_delimiters.as_deref(),
        )?;
        let text = read_settings(path.as_ref(), |why| {
            error!(NotFound, "cannot read the job {path}: {why}", path, why)
        })?;
        let zone = self.time_zone.map(Zone::try_from).transpose()?;
        let job = datax::Job::parse(&text, &variables, conflict, zone, self.legacy)
            .map_err(|error| error.at(path))?;

        let began = Local::now();
        match job.run(&invocation.context) {
            Err(error) if error.code() == Code::Aborted => {
                invocation.console.error(&error.to_string());
                Ok(ExitCode::from(143))
            }
            Err(error) => Err(error),
            Ok(outcome) => {
                invocation.console.warn(&outcome.warnings);
                invocation
                    .report(&outcome, || closing_summary(&outcome, began, Local::now()))
                    .map(|()| ExitCode::SUCCESS)
            }
        }
    }
}

/// DataX's seven lines, which datax-web and many scripts read.
fn closing_summary(
    outcome: &datax::Outcome,
    began: DateTime<Local>,
    ended: DateTime<Local>,
) -> String {
    let seconds = (ended - began).num_seconds().unsigned_abs();
    let flow = match outcome.bytes / seconds.max(1) {
        bytes @ ..1024 => format!("{bytes}B/s"),
        bytes => {
            let power = bytes.ilog(1024).min(4);
            format!(
                "{:.2}{}B/s",
                bytes as f64 / 1024_f64.powi(power as i32),
                ["K", "M", "G", "T"][power as usize - 1]
            )
        }
    };
    let times = [("任务启动时刻", began), ("任务结束时刻", ended)]
        .map(|(label, time)| (label, time.format("%Y-%m-%d %H:%M:%S").to_string()));
    let figures = [
        ("任务总计耗时", format!("{seconds}s")),
        ("任务平均流量", flow),
        (
            "记录写入速度",
            format!("{}rec/s", outcome.read / seconds.max(1)),
        ),
        ("读出记录总数", outcome.read.to_string()),
        ("读写失败总数", outcome.dirty.to_string()),
    ];
    times
        .into_iter()
        .chain(figures)
        .map(|(label, value)| format!("{label:<26}: {value:>19}"))
        .collect::<Vec<_>>()
        .join("\n")
}

fn template(reader: &str, writer: &str) -> Result<serde_json::Value> {
    let writing = match (reader, writer) {
        ("mysqlreader", "hdfswriter") => {
            json!({
                "defaultFS": "",
                "fileType": "text",
                "path": "",
                "fileName": "",
                "column": [],
                "writeMode": "truncate",
                "fieldDelimiter": "\t",
                "compress": "",
            })
        }
        ("mysqlreader", "txtfilewriter") => {
            json!({
                "path": "",
                "fileName": "",
                "writeMode": "truncate",
                "fieldDelimiter": ",",
                "dateFormat": "",
            })
        }
        _ => refuse!(
            Options,
            "{reader} to {writer} is not supported",
            hints = ["lalian has mysqlreader, hdfswriter and txtfilewriter"],
            reader,
            writer
        ),
    };
    let reading = json!({
        "username": "",
        "password": "",
        "column": [],
        "where": "",
        "connection": [{ "jdbcUrl": [], "table": [] }],
    });
    let content = json!({
        "reader": { "name": reader, "parameter": reading },
        "writer": { "name": writer, "parameter": writing },
    });
    Ok(json!({ "job": { "setting": { "speed": { "channel": 1 } }, "content": [content] } }))
}

/// Run a `sqoop import` command line unchanged, from MySQL into a folder or a Hive table
#[derive(Args)]
#[command(after_help = "\
Flags of import:
  source   --connect --username --password -P --password-file --options-file -D -fs
  rows     --table --columns --where --query -m --split-by --boundary-query --autoreset-to-one-mapper
           --incremental append|lastmodified --check-column --last-value
  target   --target-dir --warehouse-dir --delete-target-dir --append
  format   --fields-terminated-by --escaped-by --enclosed-by --optionally-enclosed-by \
                        --null-string --null-non-string
           --hive-drop-import-delims --hive-delims-replacement --compress --compression-codec \
                        --as-parquetfile
           --mysql-delimiters --map-column-java
  Hive     --hive-import --hive-database --hive-table --hive-overwrite --create-hive-table \
                        --map-column-hive
           --hive-partition-key --hive-partition-value --hive-home --hs2-url --hs2-user
  lalian's --replace-delimiters TEXT   replace delimiters and line breaks inside values
           --legacy                    write what Sqoop writes, also where that damages data

Example:
  lalian sqoop import --connect jdbc:mysql://db/shop --username reader -P --table orders \
                        --target-dir /ods/orders -m 1")]
pub struct SqoopArgs {
    /// import, then Sqoop's flags
    #[arg(
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "ARGUMENT"
    )]
    words: Vec<String>,
}

impl SqoopArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        if self.words.last().is_some_and(|last| last == "--help") {
            return invocation.console.print(&super::help_of("sqoop"));
        }
        let arguments = sqoop::Arguments::parse(&self.words)?;
        if !arguments.has("-P") {
            invocation.stop_on_signals()?;
        }
        let outcome = sqoop::import(&arguments, &invocation.context)?;
        invocation.console.warn(&outcome.warnings);
        // Sqoop logs to stderr, where scripts look for these lines.
        invocation
            .console
            .say(&format!("Retrieved {} records.", outcome.read));
        outcome.last_value.iter().for_each(|value| {
            invocation.console.say(&format!(
                "To go on from here, import next with:\n  --last-value {value}"
            ))
        });
        Invocation {
            json: invocation.json || arguments.has("--json"),
            ..invocation.clone()
        }
        .report(&outcome, || format!("imported into {}", outcome.target))
    }
}
