//! One `[[table]]` of a drafted file.

use lalian_core::engine::table::folded;
use lalian_source::mysql::survey::TableFacts;

use super::times::Times;

/// A table with more rows than this is verified weekly, and its keys are scanned on the other
/// nights.
pub const LARGE_ROWS: usize = 1_000_000;

pub struct Entry<'a> {
    pub name: &'a str,
    pub pattern: &'a str,
    pub facts: &'a TableFacts,
    pub times: Times<'a>,
    pub is_large: bool,
    /// Where the pipeline reads the binlog: the tables whose changes cascade into this one, or why
    /// it must be polled.
    pub in_binlog: Option<Result<Vec<String>, String>>,
}

/// Text as a TOML string on one line.
pub fn string(text: &str) -> String {
    serde_json::Value::from(text)
        .to_string()
        .replace('\u{7f}', "\\u007f")
}

fn list<'a>(texts: impl IntoIterator<Item = &'a String>) -> String {
    format!(
        "[{}]",
        Vec::from_iter(texts.into_iter().map(|text| string(text))).join(", ")
    )
}

impl Entry<'_> {
    pub fn text(&self) -> String {
        let mut lines = vec![
            "[[table]]".to_owned(),
            format!("name = {}", string(self.name)),
        ];
        if self.name != self.pattern {
            lines.push(format!("source = {}", string(self.pattern)));
        }
        lines.push(format!("key = {}", list(self.facts.key.iter().flatten())));
        match &self.in_binlog {
            Some(Ok(_)) => lines.push(
                "verify_every = \"7d\"    # finds changes that were kept out of the binlog"
                    .to_owned(),
            ),
            Some(Err(_)) => {
                lines.push("capture = \"poll\"".to_owned());
                lines.extend(self.how_to_poll());
            }
            None => lines.extend(self.how_to_poll()),
        }
        lines.extend(self.interval_columns());
        lines.push("timestamps = \"string\"    # Hive 2 and 3 cannot read native ones".to_owned());
        if self.facts.key.is_some() {
            return format!("\n{}\n", lines.join("\n"));
        }
        format!(
            "\n# This table has no primary key. To load it, name the columns that identify a \
             row.\n# {}\n",
            lines.join("\n# ")
        )
    }

    fn how_to_poll(&self) -> Vec<String> {
        let Times {
            created, modified, ..
        } = &self.times;
        if created.is_none() && modified.is_empty() {
            return vec![
                "# With no `created` or `modified` column, the table is read whole each day."
                    .to_owned(),
            ];
        }
        let mut lines =
            Vec::from_iter(created.map(|column| format!("created = {}", string(&column.name))));
        match modified[..] {
            [] => {}
            [column] => lines.push(format!("modified = {}", string(&column.name))),
            _ => lines.push(format!(
                "modified = {}",
                list(modified.iter().map(|column| &column.name))
            )),
        }
        if self.is_large {
            lines.push("verify_every = \"7d\"    # finds changes that set no time".to_owned());
            lines.push("key_scan = true    # finds deleted rows each night".to_owned());
        } else {
            lines.push(
                "verify_every = \"1d\"    # finds deleted rows, and changes that set no time"
                    .to_owned(),
            );
        }
        lines
    }

    /// Other names, where the table has a column with the usual one.
    fn interval_columns(&self) -> Vec<String> {
        let is_taken = |name: &str| {
            self.facts
                .columns
                .iter()
                .any(|column| folded(&column.name) == name)
        };
        let mut lines = Vec::new();
        for (setting, usual, other) in [
            ("start_column", "start_time", "zip_start"),
            ("end_column", "end_time", "zip_end"),
        ] {
            if is_taken(usual) {
                let mut name = other.to_owned();
                while is_taken(&name) {
                    name.insert_str(0, "zip_");
                }
                lines.push(format!(
                    "{setting} = \"{name}\"    # the table has a {usual} of its own"
                ));
            }
        }
        lines
    }
}
