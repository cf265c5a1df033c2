//! The usual queries on a zipper table. The conditions on its intervals are the core's.

use lalian_core::engine::column::ColumnType;
use lalian_core::engine::table::TableSpec;
use lalian_core::{Day, Result};

use super::{Dialect, Statement};

/// Open rows, the slice of `day`, the history of `key` or of an example, and a point-in-time join.
pub fn usual(
    name: &str,
    spec: &TableSpec,
    day: Day,
    key: &[String],
    dialect: Dialect,
) -> Result<Vec<Statement>> {
    let convention = &spec.convention;
    let table = dialect.table(name);
    let text = |text: &str| dialect.text(text);
    let [start, end] =
        [&convention.start_column, &convention.end_column].map(|name| dialect.name(name));
    let key_names: Vec<String> = spec
        .names(&spec.key)
        .iter()
        .map(|name| dialect.name(name))
        .collect();

    if !key.is_empty() {
        spec.parse_key(key)?;
    }
    let is_key = spec
        .key
        .iter()
        .zip(&key_names)
        .enumerate()
        .map(|(at, (&column, name))| {
            // A number has passed the check above, so it is safe without quotes.
            match (key.get(at), spec.columns[column].ty) {
                (None, ty) if ty.arrow().is_numeric() => format!("{name} = 1"),
                (None, ColumnType::String) => format!("{name} = 'KEY'"),
                (None, _) => format!("{name} = null"),
                (Some(value), ty) if ty.arrow().is_numeric() && !ty.arrow().is_floating() => {
                    format!("{name} = {}", value.trim())
                }
                (Some(value), ColumnType::String) => format!("{name} = {}", text(value)),
                (Some(value), ColumnType::Binary) if dialect != Dialect::Trino => {
                    format!("{name} = unhex({})", text(value))
                }
                (Some(value), ty) => format!(
                    "{name} = cast({} as {})",
                    text(value),
                    dialect.column_type(ty)
                ),
            }
        });

    // The time is cut to its day first. As it stands, 2026-03-01 10:00 would sort after the end
    // 2026-03-01.
    let event_day = dialect.day_of("e.event_time", convention.day_format);
    let holds = convention.sql_holds_on(
        [&format!("z.{start}"), &format!("z.{end}")],
        &event_day,
        &text,
    );
    let same_key = key_names
        .iter()
        .map(|name| format!("z.{name} = e.{name}"))
        .collect::<Vec<_>>()
        .join(" and ");
    let values = (0..spec.columns.len())
        .filter(|column| !spec.key.contains(column))
        .map(|column| dialect.name(&spec.columns[column].name));
    let values: String = values
        .chain([start.clone(), end.clone()])
        .map(|name| format!(", z.{name}"))
        .collect();

    let queries = [
        (
            "open_rows",
            format!(
                "select * from {table} where {}",
                convention.sql_is_open(&end, &text)
            ),
        ),
        (
            "slice",
            format!(
                "select * from {table} where {}",
                convention.sql_holds_on([&start, &end], &convention.sql_day(day), &text)
            ),
        ),
        (
            "history",
            format!(
                "select * from {table} where {} order by {start}",
                is_key.collect::<Vec<_>>().join(" and ")
            ),
        ),
        (
            "point_in_time_join",
            format!(
                "select e.*{values}\nfrom events e\nleft join {table} z\n  on {same_key}\n  and \
                 {holds}"
            ),
        ),
    ];
    Ok(queries
        .map(|(purpose, sql)| Statement {
            table: name.to_owned(),
            purpose,
            sql,
        })
        .into())
}
