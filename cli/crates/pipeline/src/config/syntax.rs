//! Reads `lalian.toml`. An unknown key is refused with the nearest known one, and no message
//! repeats a line of it.

use lalian_core::engine::table::{Slot, TableOption, table_options};
use lalian_core::engine::terms::Terms;
use lalian_core::{Error, Options, Result, error};
use serde::Deserialize;
use toml::de::{DeTable, DeValue, Deserializer, ValueDeserializer};

use super::Config;

pub fn parse(text: &str) -> Result<Config> {
    read(text).map_err(|why| explain(&why, text))
}

fn read(text: &str) -> Result<Config, toml::de::Error> {
    let mut document = DeTable::parse(text)?;
    let mut options = Vec::new();
    if let Some(DeValue::Array(tables)) = document.get_mut().get_mut("table").map(|it| it.get_mut())
    {
        for table in tables.iter_mut() {
            if let DeValue::Table(keys) = table.get_mut() {
                options.push(take_options(keys)?);
            }
        }
    }
    let mut config = Config::deserialize(Deserializer::from(document))?;
    for (table, options) in config.tables.iter_mut().zip(options) {
        table.options = options;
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
    let before = why.span().and_then(|span| text.get(..span.start));
    let line = before.map_or(1, |before| before.matches('\n').count() + 1);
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
