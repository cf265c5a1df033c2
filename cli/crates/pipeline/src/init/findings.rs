//! What `init` tells of the tables, grouped by cause so that it stays short for any number of them.

use lalian_source::mysql::survey::ColumnFacts;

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
    sensitive: Vec<String>,
    with_creation_time: Vec<String>,
}

impl Findings {
    pub fn note(
        &mut self,
        Entry {
            name, facts, times, ..
        }: &Entry,
    ) {
        if facts.key.is_none() {
            return self.without_key.push((*name).to_owned());
        }
        let full_name = |column: &ColumnFacts| format!("{name}.{}", column.name);
        let used = times
            .created
            .into_iter()
            .chain(times.modified.iter().copied());
        self.without_index
            .extend(used.filter(|column| !column.is_indexed).map(full_name));
        self.mostly_null.extend(times.mostly_null.map(full_name));
        self.sensitive.extend(
            facts
                .columns
                .iter()
                .filter(|column| is_sensitive(column))
                .map(full_name),
        );
        if times.created.is_some() {
            self.with_creation_time.push((*name).to_owned());
            if times.modified.is_empty() {
                self.without_modification_time.push((*name).to_owned());
            }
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
                "looks personal or secret, and will be copied unless it is in `exclude`",
            ),
            (
                &self.with_creation_time,
                "history starts at the first run, unless `start_from` names the creation time \
                 before then",
            ),
        ])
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
