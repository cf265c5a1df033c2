//! The usual queries on a zipper table. The conditions on its intervals are the core's.

use lalian_core::Result;
use lalian_core::engine::column::ColumnType;
use lalian_core::engine::day::Moment;
use lalian_core::engine::table::TableSpec;

use super::{Dialect, Statement};

/// Open rows, the slice at `as_of`, the history of `key` or of an example, a point-in-time join, a
/// view of numbered versions, and the number of records each time that a version starts.
pub fn usual(
    name: &str,
    spec: &TableSpec,
    as_of: Moment,
    key: &[String],
    dialect: Dialect,
) -> Result<Vec<Statement>> {
    let convention = &spec.convention;
    let table = dialect.table(name);
    let text = |text: &str| dialect.text(text);
    let literal = |text: &str, ty| dialect.literal(text, ty);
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
                (Some(value), ColumnType::Binary) if dialect == Dialect::Trino => {
                    format!("{name} = from_hex({})", text(value))
                }
                (Some(value), ColumnType::Timestamp) if dialect == Dialect::Trino => {
                    format!("{name} = cast({} as timestamp(6))", text(value))
                }
                (Some(value), ColumnType::Binary) => {
                    format!("{name} = unhex({})", text(value))
                }
                (Some(value), ty) => format!(
                    "{name} = cast({} as {})",
                    text(value),
                    dialect.column_type(ty)
                ),
            }
        });

    let event_time = dialect.bound_of("e.event_time", spec);
    let holds = spec.sql_holds_at(
        [&format!("z.{start}"), &format!("z.{end}")],
        &event_time,
        &literal,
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
                spec.sql_is_open(&end, &literal)
            ),
        ),
        (
            "slice",
            format!(
                "select * from {table} where {}",
                spec.sql_holds_at([&start, &end], &spec.sql_bound(as_of, &literal), &literal)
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
        ("versions_view", versions_view(name, spec, dialect)),
        (
            "counts_by_day",
            format!(
                "select d.{start}, count(*) as records\nfrom (select distinct {start} from \
                 {table}) d\ncross join {table} z\nwhere {}\ngroup by d.{start}\norder by \
                 d.{start}",
                spec.sql_holds_at(
                    [&format!("z.{start}"), &format!("z.{end}")],
                    &format!("d.{start}"),
                    &literal
                )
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

/// The surrogate key rests on the key and the start alone, so no other version's coming or going
/// changes it.
fn versions_view(name: &str, spec: &TableSpec, dialect: Dialect) -> String {
    let convention = &spec.convention;
    let [start, end] =
        [&convention.start_column, &convention.end_column].map(|name| dialect.name(name));
    let key = Vec::from_iter(spec.names(&spec.key).iter().map(|name| dialect.name(name)));
    let md5 = |text: &str| match dialect {
        Dialect::Trino => format!("lower(to_hex(md5(to_utf8({text}))))"),
        _ => format!("md5({text})"),
    };
    let string = dialect.column_type(ColumnType::String);
    // Each column is hashed by itself, so that ("a", "bc") and ("ab", "c") differ.
    let parts =
        spec.key
            .iter()
            .zip(&key)
            .map(|(&column, name)| match (spec.columns[column].ty, dialect) {
                (ColumnType::Binary, Dialect::Trino) => md5(&format!("to_hex({name})")),
                (ColumnType::Binary, _) => md5(&format!("hex({name})")),
                _ => md5(&format!("cast({name} as {string})")),
            });
    let parts = Vec::from_iter(parts.chain([format!("cast({start} as {string})")]));
    let free = |wanted: &str| {
        let mut name = wanted.to_owned();
        while spec.position(&name).is_some() {
            name.insert_str(0, "zip_");
        }
        name
    };
    format!(
        "create or replace view {} as\nselect z.*,\n  {} as {},\n  row_number() over (partition \
         by {} order by {start}) as {},\n  {} as {}\nfrom {} z",
        dialect.table(&format!("{name}_versions")),
        spec.sql_is_open(&end, &|text, ty| dialect.literal(text, ty)),
        free("is_current"),
        key.join(", "),
        free("version_number"),
        md5(&format!("concat({})", parts.join(", "))),
        free("version_key"),
        dialect.table(name),
    )
}
