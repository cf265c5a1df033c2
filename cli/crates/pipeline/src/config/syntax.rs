//! Reads `lalian.toml`. An unknown key is refused with the nearest known one, and no message
//! repeats a line of it.

use lalian_core::engine::table::{Slot, TableOption, table_options};
use lalian_core::engine::terms::Terms;
use lalian_core::{Error, Options, Result, error, refuse};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer, ValueDeserializer};

use super::Config;

/// The keys of a `[[table]]` that name none of its columns or places.
const DEFAULTS: [&str; 18] = [
    "allow_missing_columns",
    "capture",
    "correction_days",
    "day_format",
    "end_column",
    "engine",
    "history_days",
    "in_place",
    "interval",
    "key_scan",
    "layout",
    "lookback",
    "max_delete",
    "open_end",
    "start_column",
    "timestamps",
    "verify_every",
    "versions",
];

pub fn parse(text: &str) -> Result<Config> {
    let mut document = DeTable::parse(text).map_err(|why| explain(&why, text))?;
    let defaults = take_defaults(document.get_mut(), text)?;
    read(document, &defaults).map_err(|why| explain(&why, text))
}

fn take_defaults<'a>(document: &mut DeTable<'a>, text: &str) -> Result<DeTable<'a>> {
    let Some(defaults) = document.remove("defaults") else {
        return Ok(DeTable::default());
    };
    let line = line_at(text, defaults.span().start);
    let DeValue::Table(defaults) = defaults.into_inner() else {
        refuse!(
            Options,
            "line {line}: defaults is a section",
            hints = ["write [defaults], and its keys below"],
            line
        );
    };
    if let Some((key, _)) = defaults
        .iter()
        .find(|(key, _)| !DEFAULTS.contains(&key.get_ref().as_ref()))
    {
        refuse!(
            Options,
            "line {line}: [defaults] has no key {key}",
            hints = [
                "put a key that names columns or places in its [[table]]",
                "use one of {known}"
            ],
            line = line_at(text, key.span().start),
            key = key.get_ref(),
            known = DEFAULTS.join(", ")
        );
    }
    Ok(defaults)
}

fn line_at(text: &str, offset: usize) -> usize {
    text.get(..offset)
        .map_or(1, |before| before.matches('\n').count() + 1)
}

fn read<'a>(
    mut document: Spanned<DeTable<'a>>,
    defaults: &DeTable<'a>,
) -> Result<Config, toml::de::Error> {
    let mut options = Vec::new();
    if let Some(DeValue::Array(tables)) = document.get_mut().get_mut("table").map(|it| it.get_mut())
    {
        for table in tables.iter_mut() {
            if let DeValue::Table(keys) = table.get_mut() {
                for (key, value) in defaults {
                    keys.entry(key.clone()).or_insert_with(|| value.clone());
                }
                options.push(take_options(keys)?);
            }
        }
    }
    let mut config = Config::deserialize(Deserializer::from(document))?;
    for (table, options) in config.tables.iter_mut().zip(options) {
        table.set_options(options);
    }
    Ok(config)
}

fn key_of(option: &TableOption) -> &'static str {
    Terms::Pipeline.name(option.control).unwrap_or_default()
}

fn take_options(keys: &mut DeTable) -> Result<Options, toml::de::Error> {
    let mut options = Options::default();
    for option in table_options() {
        let Some(value) = keys.remove(key_of(option)) else {
            continue;
        };
        let value = ValueDeserializer::from(value);
        match (option.slot)(&mut options) {
            Slot::Columns(columns) => *columns = Deserialize::deserialize(value)?,
            Slot::Word(word) => *word = Deserialize::deserialize(value)?,
            Slot::Types(types) => *types = Deserialize::deserialize(value)?,
        }
    }
    Ok(options)
}

pub fn nearest<'a>(unknown: &str, known: impl Iterator<Item = &'a str>) -> &'a str {
    let likeness = |name: &str| strsim::jaro_winkler(unknown, name);
    known
        .max_by(|a, b| likeness(a).total_cmp(&likeness(b)))
        .unwrap_or_default()
}

/// serde and toml tell their faults apart only in words, which the tests below hold them to.
fn explain(why: &toml::de::Error, text: &str) -> Error {
    let line = line_at(text, why.span().map_or(0, |span| span.start));
    let message = why.message();
    if message.contains("escape") || message.contains("unicode value") {
        return error!(
            Options,
            "line {line}: {message}",
            hints = ["write a Windows path in single quotes"],
            line,
            message
        );
    }
    // unknown field `x`, expected one of `a`, `b`
    let names: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    let (true, [unknown, known @ ..]) = (message.starts_with("unknown field"), &names[..]) else {
        return error!(Options, "line {line}: {message}", line, message);
    };
    if *unknown == "password" {
        return error!(
            Options,
            "line {line}: the password is never kept here",
            hints = ["put it in MYSQL_PWD or in source.password_file"],
            line
        );
    }
    let mut known = known.to_vec();
    let is_in_a_table = known.contains(&"key_scan");
    if known.contains(&"time_zone") {
        known.push("defaults");
    }
    if is_in_a_table {
        known.extend(table_options().map(|option| -> &str { key_of(option) }));
    }
    error!(
        Options,
        "line {line}: unknown key {unknown}",
        hints = ["the nearest known one in this section is {nearest}"],
        line,
        unknown,
        nearest = nearest(unknown, known.into_iter())
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_libraries_faults_are_told_apart() {
        for (line, said) in [
            (
                "modifed = 'at'",
                "line 4: unknown key modifed; the nearest known one in this section is modified",
            ),
            (
                "orderby = ['at']",
                "line 4: unknown key orderby; the nearest known one in this section is order_by",
            ),
            ("order_by = 3", "line 4: invalid type"),
            ("password = 'x'", "line 4: the password is never kept here"),
            (r#"ods = "C:\data""#, "Windows path"),
            (r#"ods = "C:\Users""#, "Windows path"),
        ] {
            let text = format!("time_zone = 'UTC'\n[source]\n[[table]]\n{line}\n");
            let message = super::parse(&text).err().unwrap().to_string();
            assert!(message.contains(said), "{line}: {message}");
        }
    }
}
