//! Runs a `lalian.toml` pipeline, or erases from it.

use lalian_core::Day;
use lalian_core::engine::js::{parse_options, to_json};
use lalian_pipeline::TableJob;
use lalian_pipeline::config::Config;
use lalian_pipeline::erase::Erase;
use lalian_pipeline::run::{Run, RunDays};
use napi_derive::napi;
use serde::Deserialize;

use crate::job::{Job, Promised};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct RunOptions {
    date: Option<String>,
    from: Option<String>,
    to: Option<String>,
    tables: Vec<String>,
    partial: bool,
    re_extract: bool,
    allow_mass_delete: bool,
    allow_missing_columns: bool,
    accept_key: bool,
    dry_run: bool,
}

/// Gives a report for each table and day, those that failed included.
#[napi(catch_unwind)]
pub fn run_pipeline(config: String, options: String, job: &Job) -> Promised<String> {
    job.spawn_pipeline(move |context| {
        let RunOptions {
            date,
            from,
            to,
            tables,
            partial,
            re_extract,
            allow_mass_delete,
            allow_missing_columns,
            accept_key,
            dry_run,
        } = parse_options(&options)?;
        if date.is_some() && (from.is_some() || to.is_some()) {
            lalian_core::refuse!(Options, "give date, or from and to, but not both");
        }
        let day = |text: Option<String>| {
            text.or(date.clone())
                .map(|text| text.parse::<Day>())
                .transpose()
        };
        let run = Run {
            days: RunDays {
                from: day(from)?,
                to: day(to)?,
                partial,
            },
            tables,
            re_extract,
            allow_mass_delete,
            allow_missing_columns,
            accept_key,
            dry_run,
        };
        let config = Config::read(config.as_ref())?;
        let mut reports = Vec::new();
        run.run(&config, context, &mut |report| {
            reports.push(report);
            Ok(())
        })?;
        context.go_on().and_then(|()| to_json(&reports))
    })
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct EraseOptions {
    tables: Vec<String>,
    force: bool,
    dry_run: bool,
}

/// Gives a report for each table that has the column.
#[napi(catch_unwind)]
pub fn erase_from_pipeline(
    config: String,
    erasure: String,
    options: String,
    job: &Job,
) -> Promised<String> {
    job.spawn_pipeline(move |context| {
        let EraseOptions {
            tables,
            force,
            dry_run,
        } = parse_options(&options)?;
        let erase = Erase {
            erasure: parse_options(&erasure)?,
            force,
            dry_run,
        };
        let config = Config::read(config.as_ref())?;
        let jobs = TableJob::select(&config, &tables, context)?;
        let reports = erase.plan(&jobs)?.into_iter().map(|plan| {
            if dry_run {
                Ok(plan.report)
            } else {
                plan.carry_out()
            }
        });
        to_json(&reports.collect::<lalian_core::Result<Vec<_>>>()?)
    })
}
