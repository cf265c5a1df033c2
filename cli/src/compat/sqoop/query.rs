//! The rows that a Sqoop import asks for, as one query for each mapper.

use lalian_core::engine::column::{Numeral, Value};
use lalian_core::engine::day::parse_timestamp;
use lalian_core::engine::error::quoted;
use lalian_core::{Result, error, refuse};
use lalian_source::mysql::catalog::TableName;
use lalian_source::mysql::column::{Decoding, SourceKind};
use lalian_source::mysql::quote;
use lalian_source::mysql::server::Session;
use lalian_source::mysql::split::split;

use super::arguments::Arguments;

const CONDITIONS: &str = "$CONDITIONS";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Incremental {
    Append,
    LastModified,
}

pub struct Import<'a> {
    arguments: &'a Arguments,
    /// A query with `$CONDITIONS` in it.
    template: String,
    /// What the template selects from, for the bounds of a column.
    from: String,
    pub mappers: usize,
    pub incremental: Option<Incremental>,
}

impl<'a> Import<'a> {
    pub fn parse(arguments: &'a Arguments) -> Result<Self> {
        arguments.at_most_one(["--table", "--query"])?;
        let mappers = arguments.get("--num-mappers").map_or(Some(4), |count| {
            count
                .parse()
                .ok()
                .filter(|count| (1..=1000).contains(count))
        });
        let mappers = mappers
            .ok_or_else(|| error!(Options, "--num-mappers takes a number from 1 to 1000"))?;
        let (template, from) = match (arguments.get("--table"), arguments.get("--query")) {
            (Some(table), _) => {
                let columns = arguments.get("--columns").map(|list| {
                    list.split(',')
                        .map(|name| quote(name.trim()))
                        .collect::<Vec<_>>()
                        .join(", ")
                });
                // The line break ends any comment in the user's condition.
                let from = format!(
                    "{} where ({}\n)",
                    quote(table),
                    arguments.get("--where").unwrap_or("1 = 1")
                );
                (
                    format!(
                        "select {} from {from} and {CONDITIONS}",
                        columns.as_deref().unwrap_or("*")
                    ),
                    from,
                )
            }
            (_, Some(query)) if !query.contains(CONDITIONS) => refuse!(
                Options,
                "--query must hold {conditions} in its WHERE",
                hints = ["inside double quotes, write \\{conditions}"],
                conditions = CONDITIONS
            ),
            (_, Some(_)) if !arguments.has("--target-dir") => {
                refuse!(Options, "--query needs --target-dir")
            }
            (_, Some(_)) if mappers > 1 && !arguments.has("--split-by") => {
                refuse!(Options, "--query needs --split-by, or -m 1")
            }
            (_, Some(query)) => {
                let query = query.trim().trim_end_matches(';');
                (
                    query.to_owned(),
                    format!("({}\n) t1", query.replace(CONDITIONS, "(1 = 1)")),
                )
            }
            _ => refuse!(Options, "sqoop import needs --table or --query"),
        };
        let incremental = match arguments.get("--incremental") {
            None => None,
            Some(_) if !arguments.has("--check-column") => {
                refuse!(Options, "--incremental needs --check-column")
            }
            Some("append") => Some(Incremental::Append),
            Some("lastmodified") => Some(Incremental::LastModified),
            Some(other) => {
                refuse!(
                    Options,
                    "--incremental takes append or lastmodified, not {other}",
                    other = quoted(other)
                )
            }
        };
        Ok(Self {
            arguments,
            template,
            from,
            mappers,
            incremental,
        })
    }

    /// A column as the query names it, and as what it selects from does.
    fn column(&self, name: &str) -> [String; 2] {
        match self.arguments.has("--table") {
            true => [quote(name), quote(name)],
            false => [
                name.to_owned(),
                name.rsplit('.').next().unwrap_or(name).to_owned(),
            ],
        }
    }

    /// The queries, and for an incremental import the `--last-value` of the next.
    pub fn plan(&self, session: &mut Session) -> Result<(Vec<String>, Option<String>)> {
        let (increment, last_value) = self.increment(session)?;
        let ranges = match self.split_column(session)?.map(|name| self.column(&name)) {
            Some([column, inner]) => {
                let given = self.arguments.get("--boundary-query");
                let all = format!("select min({inner}), max({inner}) from {}", self.from);
                let mut ranges = split(session, &column, given.unwrap_or(&all), self.mappers)?;
                if let Some(given) = given {
                    let within = within(session, &column, given)?;
                    ranges.iter_mut().for_each(|range| *range += &within);
                }
                ranges
            }
            None => vec!["1 = 1".to_owned()],
        };
        Ok((
            ranges
                .iter()
                .map(|range| {
                    self.template
                        .replace(CONDITIONS, &format!("({range} and {increment})"))
                })
                .collect(),
            last_value,
        ))
    }

    fn split_column(&self, session: &mut Session) -> Result<Option<String>> {
        let table = self.arguments.get("--table").unwrap_or_default();
        let given = self.arguments.get("--split-by");
        if self.mappers == 1 {
            return Ok(None);
        }
        if let Some(given) = given {
            return Ok(Some(given.to_owned()));
        }
        session.describe(
            &format!("select 1 from {}", quote(table)),
            Decoding::default(),
        )?;
        let primary = session
            .indexes(&TableName {
                database: None,
                table: table.to_owned(),
            })?
            .into_iter()
            .find(|index| index.is_primary);
        match primary.and_then(|index| index.columns.into_iter().next()) {
            None if !self.arguments.has("--autoreset-to-one-mapper") => {
                refuse!(
                    Options,
                    "{table} has no primary key",
                    hints = ["give --split-by, or -m 1"],
                    table
                )
            }
            column => Ok(column),
        }
    }

    fn increment(&self, session: &mut Session) -> Result<(String, Option<String>)> {
        let (Some(mode), Some(name)) = (self.incremental, self.arguments.get("--check-column"))
        else {
            return Ok(("1 = 1".to_owned(), None));
        };
        let [column, inner] = self.column(name);
        let kind = session.describe(
            &format!("select {inner} from {}", self.from),
            Decoding::default(),
        )?[0]
            .kind;
        let is_time = matches!(
            kind,
            SourceKind::Date | SourceKind::DateTime | SourceKind::Timestamp
        );
        if matches!(kind, SourceKind::Text | SourceKind::Bytes)
            || mode == Incremental::LastModified && !is_time
        {
            refuse!(
                Options,
                "--check-column {name} cannot tell which rows are new",
                hints = ["use a time, or for append a number"],
                name
            );
        }
        let (greatest, above, below) = match mode {
            Incremental::Append => (
                session
                    .row::<Option<String>>(&format!("select max({inner}) from {}", self.from))?,
                ">",
                "<=",
            ),
            Incremental::LastModified => (session.row("select now()")?, ">=", "<"),
        };
        // Each value is checked to be a number or a time, so it is safe in SQL.
        let literal = |value: &str| match is_time {
            true if parse_timestamp(value).is_ok() => Ok(format!("'{value}'")),
            false if Numeral::parse(value).is_some() => Ok(value.to_owned()),
            _ => refuse!(
                Options,
                "--last-value {value} is no value of {name}",
                value = quoted(value),
                name
            ),
        };
        let last = self.arguments.get("--last-value");
        // Scripts begin with 0, which MySQL takes for a time before all others.
        let is_zero = |last: &&str| is_time && last.chars().all(|it| "0-: .".contains(it));
        let lower = last
            .filter(|last| !is_zero(last))
            .map(|last| literal(last).map(|last| format!("{column} {above} {last} and ")))
            .transpose()?
            .unwrap_or_default();
        let upper = greatest.as_deref().map_or(Ok("null".to_owned()), literal)?;
        Ok((
            format!("{lower}{column} {below} {upper}"),
            greatest.or(last.map(str::to_owned)),
        ))
    }
}

/// Sqoop imports no row outside the bounds of a `--boundary-query`.
fn within(session: &mut Session, column: &str, query: &str) -> Result<String> {
    let literal = |value: String| {
        if Numeral::parse(&value).is_some() {
            value
        } else {
            format!("_utf8mb4 x'{}'", Value::Bytes(value.as_bytes()))
        }
    };
    let (least, greatest): (Option<String>, Option<String>) = session.row(query)?;
    let bounds = [(">=", least), ("<=", greatest)].into_iter();
    let conditions = bounds.filter_map(|(sign, bound)| {
        Some(format!(
            " and ({column} {sign} {} or {column} is null)",
            literal(bound?)
        ))
    });
    Ok(conditions.collect())
}
