//! The spec that a table has once it takes some input: new and wider columns, and options set or repeated.

use std::collections::HashMap;

use super::header::Header;
use super::spec::{Column, TableSpec};
use super::options::{Options, Timestamps, chosen, folded};
use crate::column::types::ColumnType;
use crate::error::quoted;
use crate::{Result, error, limits, refuse};

/// The spec of a table, new or `stored`, that takes sources with these headers.
pub fn evolve(stored: Option<&TableSpec>, options: &Options, headers: &[Header]) -> Result<TableSpec> {
    let mut spec = stored.cloned().unwrap_or_default();
    spec.convention = spec.convention.with(options)?;
    spec.timestamps = chosen("--timestamps", options.timestamps.as_deref(), spec.timestamps)?;
    if stored.is_none() && options.key.is_empty() {
        refuse!(Options, "a new table needs its key: name the columns with --key");
    }
    take_columns(&mut spec, options, headers)?;
    assign_roles(&mut spec, options, headers)?;
    match stored {
        Some(stored) => refuse_contradictions(stored, &mut spec)?,
        None if spec.key.iter().any(|column| spec.ignore.contains(column)) => {
            refuse!(Options, "--ignore names a column of --key; a key always counts")
        }
        None => {}
    }
    Ok(spec)
}

fn take_columns(spec: &mut TableSpec, options: &Options, headers: &[Header]) -> Result<()> {
    let mut declared = HashMap::new();
    for (name, ty) in &options.types {
        let ty = ty.parse::<ColumnType>().map_err(|error| error.at("--types"))?;
        if declared.insert(folded(name), ty).is_some_and(|other| other != ty) {
            refuse!(Options, "--types names {} twice; keep one", quoted(name));
        }
    }
    let reserved = [&spec.convention.start_column, &spec.convention.end_column].map(|name| folded(name));
    let mut positions: HashMap<_, _> = spec.columns.iter().enumerate().map(|(at, c)| (folded(&c.name), at)).collect();
    for header in headers {
        header.check()?;
        for (name, own_type) in &header.columns {
            let (name, folded) = (name.trim(), folded(name));
            if reserved.contains(&folded) {
                refuse!(
                    Columns,
                    "{}: column {name} has the name of an interval column; rename it, or create the table with \
                     --start-column and --end-column (to take over a zipper table, use lalian adopt)",
                    header.source
                );
            }
            let declared = declared.get(&folded).copied();
            let position = *positions.entry(folded).or_insert_with(|| {
                spec.columns.push(Column { name: name.to_owned(), ty: ColumnType::Void });
                spec.columns.len() - 1
            });
            let column = &mut spec.columns[position];
            let incoming = match (*own_type, declared) {
                (None | Some(ColumnType::String | ColumnType::Void), Some(declared)) => declared,
                (None, None) if column.ty == ColumnType::Void => ColumnType::String,
                (None, None) => column.ty,
                (Some(ColumnType::String), None)
                    if column.ty == ColumnType::Timestamp && spec.timestamps == Timestamps::String =>
                {
                    column.ty
                }
                (Some(own), None) => own,
                (Some(own), Some(declared)) => declared.widened(own).ok_or_else(|| {
                    error!(Columns, "{}: column {name} is {own}, but --types says {declared}", header.source)
                })?,
            };
            if header.has_one_number_type && (column.ty, incoming) == (ColumnType::Int, ColumnType::Double) {
                column.ty = incoming;
            }
            let hint = if column.ty == ColumnType::String {
                "; to keep types from the start, create the table with --types"
            } else {
                ""
            };
            column.ty = column.ty.widened(incoming).ok_or_else(|| {
                error!(
                    Columns,
                    "{}: column {name} comes as {incoming} but the table has {}, and only integers and decimals can \
                     widen. Convert the input, or give the column a new name{hint}",
                    header.source,
                    column.ty
                )
            })?;
        }
    }
    if spec.columns.len() > limits::COLUMNS {
        refuse!(Limit, "the table would have {} columns, and can have {}", spec.columns.len(), limits::COLUMNS);
    }
    Ok(())
}

fn assign_roles(spec: &mut TableSpec, options: &Options, headers: &[Header]) -> Result<()> {
    let find = |spec: &TableSpec, flag: &str, name: &str| {
        spec.position(name).ok_or_else(|| {
            let source = headers.first().map_or("the input", |header| &header.source);
            let found = match spec.columns.iter().take(30).map(|column| quoted(&column.name)).collect::<Vec<_>>() {
                names if names.is_empty() => "it has no header".to_owned(),
                names => format!("the columns are {}", names.join(", ")),
            };
            error!(
                Columns,
                "{flag} names {}, which is not in {source}: {found}. For a file with no header or an unusual separator, \
                 give --columns or --delimiter",
                quoted(name)
            )
        })
    };
    let find_all = |spec: &TableSpec, flag: &str, names: &[String], otherwise: &[usize]| {
        let found = names.iter().map(|name| find(spec, flag, name)).collect::<Result<Vec<_>>>()?;
        if let Some(twice) = (0..found.len()).find(|&at| found[..at].contains(&found[at])) {
            refuse!(Options, "{flag} names {} twice", quoted(&names[twice]));
        }
        Ok(if found.is_empty() { otherwise.to_vec() } else { found })
    };
    spec.key = find_all(spec, "--key", &options.key, &spec.key)?;
    spec.order_by = find_all(spec, "--order-by", &options.order_by, &spec.order_by)?;
    spec.ignore = find_all(spec, "--ignore", &options.ignore, &spec.ignore)?;
    spec.start_from = find_all(spec, "--start-from", &options.start_from, &spec.start_from)?;
    spec.ignore.sort_unstable();
    options.types.keys().try_for_each(|name| find(spec, "--types", name).map(drop))?;
    if let Some(rule) = &options.deleted_when {
        let Some((name, value)) = rule.split_once('=') else {
            refuse!(Options, "--deleted-when {} should be COLUMN=VALUE, as in op=D", quoted(rule));
        };
        spec.deleted_when = Some((find(spec, "--deleted-when", name)?, value.trim().to_owned()));
    }
    if let Some((column, value)) = &spec.deleted_when {
        spec.parse_value(*column, value).map_err(|error| error.at("--deleted-when"))?;
    }
    Ok(())
}

fn refuse_contradictions(stored: &TableSpec, spec: &mut TableSpec) -> Result<()> {
    // The merge that brings a column may ignore it, with or without repeating the others.
    let (old, new): (Vec<usize>, Vec<usize>) = spec.ignore.iter().partition(|&&column| column < stored.columns.len());
    spec.ignore = if old.iter().all(|column| stored.ignore.contains(column)) { stored.ignore.clone() } else { old };
    for ((flag, had), (_, given)) in settings(stored).into_iter().zip(settings(spec)) {
        if had != given {
            let had = if had.is_empty() { format!("no {flag}") } else { format!("{flag} {had}") };
            refuse!(
                Options,
                "the table was created with {had}, which {flag} {given} contradicts; leave the option out, or merge \
                 into a new table"
            );
        }
    }
    spec.ignore.extend(new);
    Ok(())
}

/// Each stored option by its flag, as it would be typed.
fn settings(spec: &TableSpec) -> [(&'static str, String); 11] {
    let list = |columns| spec.names(columns).join(",");
    let deleted_when =
        spec.deleted_when.iter().map(|(column, value)| format!("{}={value}", spec.columns[*column].name));
    [
        ("--key", list(&spec.key)),
        ("--order-by", list(&spec.order_by)),
        ("--ignore", list(&spec.ignore)),
        ("--deleted-when", deleted_when.collect()),
        ("--start-from", list(&spec.start_from)),
        ("--start-column", spec.convention.start_column.clone()),
        ("--end-column", spec.convention.end_column.clone()),
        ("--open-end", spec.convention.open_end.to_string()),
        ("--interval", spec.convention.interval.to_string()),
        ("--day-format", spec.convention.day_format.to_string()),
        ("--timestamps", spec.timestamps.to_string()),
    ]
}
