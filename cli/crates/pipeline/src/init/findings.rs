//! What `init` tells of the tables, grouped by cause so that it stays short for any number of them.

use std::time::Duration;

use lalian_core::Day;
use lalian_source::mysql::survey::{ColumnFacts, LogReach};

use super::entry::Entry;
use super::names::is_sensitive;

/// Each list names tables, or columns after their tables.
#[derive(Default)]
pub struct Findings {
    without_key: Vec<String>,
    pub guessed_keys: Vec<String>,
    without_index: Vec<String>,
    mostly_null: Vec<String>,
    without_modification_time: Vec<String>,
    polled: Vec<String>,
    with_cascades: Vec<String>,
    sensitive: Vec<String>,
    with_creation_time: Vec<String>,
}

impl Findings {
    pub fn note(
        &mut self,
        Entry {
            name,
            facts,
            times,
            in_binlog,
            ..
        }: &Entry,
    ) {
        if facts.key.is_none() {
            return self.without_key.push((*name).to_owned());
        }
        let full_name = |column: &ColumnFacts| format!("{name}.{}", column.name);
        let sensitive = facts.columns.iter().filter(|column| is_sensitive(column));
        self.sensitive.extend(sensitive.map(full_name));
        if times.created.is_some() {
            self.with_creation_time.push((*name).to_owned());
        }
        match in_binlog {
            Some(Ok(ancestors)) if ancestors.is_empty() => return,
            Some(Ok(_)) => return self.with_cascades.push((*name).to_owned()),
            Some(Err(reason)) => self.polled.push(format!("{name} ({reason})")),
            None => {}
        }
        let used = times
            .created
            .into_iter()
            .chain(times.modified.iter().copied());
        self.without_index
            .extend(used.filter(|column| !column.is_indexed).map(full_name));
        self.mostly_null.extend(times.mostly_null.map(full_name));
        if times.created.is_some() && times.modified.is_empty() {
            self.without_modification_time.push((*name).to_owned());
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        lines(&[
            (
                &self.without_key,
                "no primary key, so left out until its key is written into the file",
            ),
            (
                &self.guessed_keys,
                "taken as the key, since its values are distinct now",
            ),
            (&self.polled, "polled, since the binlog cannot serve it"),
            (
                &self.with_cascades,
                "a foreign key that cascades, which the binlog does not show, so the table is \
                 read whole after each day on which it may have",
            ),
            (
                &self.mostly_null,
                "a modification time that is mostly NULL, so `verify_every` will find most updates",
            ),
            (
                &self.without_modification_time,
                "no modification time, so only `verify_every` will find updates",
            ),
            (
                &self.without_index,
                "a time column that has no index, so MySQL scans the table for each day",
            ),
        ])
    }

    pub fn advice(&self) -> Vec<String> {
        lines(&[
            (
                &self.sensitive,
                "looks personal or secret, and will be copied unless it is in `exclude` or `mask`",
            ),
            (
                &self.with_creation_time,
                "history starts at the first run; to start each row at its creation time, set \
                 `start_from` before that run",
            ),
        ])
    }
}

/// A log that is kept for less than this does not outlast a long weekend with no run.
const SAFE_RETENTION: Duration = Duration::from_secs(4 * 86_400);

pub fn retention_warning(reach: &LogReach) -> Option<String> {
    let retention = reach
        .retention
        .filter(|&retention| retention < SAFE_RETENTION)?;
    Some(format!(
        "MySQL keeps its binary log for only {} hours, and a day that is not read by then may be \
         approximate; for a week, run SET GLOBAL binlog_expire_logs_seconds = 604800, or on MySQL \
         5.7 expire_logs_days = 7, and put that in its my.cnf",
        retention.as_secs() / 3600
    ))
}

pub fn reach_advice(&LogReach { first_day, .. }: &LogReach, today: Day) -> String {
    if first_day < today {
        format!(
            "the binary log begins on {first_day}, so history can too: `lalian run --from \
             {first_day}`"
        )
    } else {
        "the binary log begins today, so a run before tomorrow gives an approximate first day"
            .to_owned()
    }
}

fn lines(groups: &[(&Vec<String>, &str)]) -> Vec<String> {
    const NAMED: usize = 8;
    let line = |(names, cause): &(&Vec<String>, &str)| {
        let more = if names.len() > NAMED {
            format!(" and {} more", names.len() - NAMED)
        } else {
            String::new()
        };
        format!(
            "{cause}: {}{more}",
            names[..names.len().min(NAMED)].join(", ")
        )
    };
    groups
        .iter()
        .filter(|(names, _)| !names.is_empty())
        .map(line)
        .collect()
}
