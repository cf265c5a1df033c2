//! The spec that a table has once it takes some input: new and wider columns, and options set or
//! repeated.

use std::collections::HashMap;

use super::header::Header;
use super::option_list::table_options;
use super::options::{Options, Timestamps, chosen, folded};
use super::spec::TableSpec;
use crate::column::types::ColumnType;
use crate::error::quoted;
use crate::terms::Control;
use crate::{Error, Result, error, limits, refuse};

/// The spec of a table, new or `stored`, that takes sources with these headers.
pub fn evolve(
    stored: Option<&TableSpec>,
    options: &Options,
    headers: &[Header],
) -> Result<TableSpec> {
    let mut spec = stored.cloned().unwrap_or_default();
    spec.convention = spec.convention.with(options)?;
    spec.timestamps = chosen(
        Control::Timestamps,
        options.timestamps.as_deref(),
        spec.timestamps,
    )?;
    spec.layout = chosen(Control::Layout, options.layout.as_deref(), spec.layout)?;
    if stored.is_none() && options.key.is_empty() {
        refuse!(
            Options,
            "a new table needs its key",
            hints = ["name the columns with {key}"],
            key = Control::Key
        );
    }
    take_columns(&mut spec, options, headers)?;
    assign_roles(&mut spec, options, headers)?;
    match stored {
        Some(stored) => refuse_contradictions(stored, &mut spec)?,
        None if spec.key.iter().any(|column| spec.ignore.contains(column)) => {
            refuse!(
                Options,
                "{ignore} names a column of {key}",
                hints = ["a key always counts"],
                ignore = Control::Ignore,
                key = Control::Key
            )
        }
        None => {}
    }
    Ok(spec)
}

/// A fault in an option's value.
pub(crate) fn within(option: Control, error: Error) -> Error {
    Error::of_template(
        error.code(),
        "{option}",
        &[],
        vec![("option", (&option).into())],
    )
    .caused_by(error)
}

fn take_columns(spec: &mut TableSpec, options: &Options, headers: &[Header]) -> Result<()> {
    let mut positions = spec.positions_by_name();
    // By each column's present name, since input and options may each use a former one.
    let mut declared = HashMap::new();
    for (name, ty) in &options.types {
        let ty = ty
            .parse::<ColumnType>()
            .map_err(|error| within(Control::Types, error))?;
        let position = positions.get(&folded(name));
        let present = position.map_or(name, |&position| &spec.columns[position].name);
        if declared
            .insert(folded(present), ty)
            .is_some_and(|other| other != ty)
        {
            refuse!(
                Options,
                "{types} names {name} twice",
                hints = ["keep one"],
                name = quoted(name),
                types = Control::Types
            );
        }
    }
    let reserved =
        [&spec.convention.start_column, &spec.convention.end_column].map(|name| folded(name));
    for header in headers {
        header.check()?;
        for (name, own_type) in &header.columns {
            let name = name.trim();
            if spec.has_dropped(name) {
                continue;
            }
            if reserved.contains(&folded(name)) {
                refuse!(
                    Columns,
                    "{source}: column {name} has the name of an interval column",
                    hints = [
                        "rename it",
                        "create the table with {start_column} and {end_column}",
                        "take a zipper table over with {adopt}",
                        "leave it out with {exclude}"
                    ],
                    exclude = Control::Exclude,
                    adopt = Control::Adopt,
                    source = header.source,
                    name,
                    start_column = Control::StartColumn,
                    end_column = Control::EndColumn
                );
            }
            let position = *positions
                .entry(folded(name))
                .or_insert_with(|| spec.add_column(name));
            let column = &mut spec.columns[position];
            let declared = declared.get(&folded(&column.name)).copied();
            let asks_for_wider = column.mask.is_none()
                && declared.is_some_and(|declared| column.ty.widened(declared).is_some());
            if !asks_for_wider && declared.or(*own_type).is_some_and(|ty| column.converts(ty)) {
                continue;
            }
            let incoming = match (*own_type, declared) {
                (None | Some(ColumnType::String | ColumnType::Void), Some(declared)) => declared,
                (None, None) if column.ty == ColumnType::Void => ColumnType::String,
                (None, None) => column.ty,
                (Some(ColumnType::String), None)
                    if column.ty == ColumnType::Timestamp
                        && spec.timestamps == Timestamps::String =>
                {
                    column.ty
                }
                (Some(own), None) => own,
                (Some(own), Some(declared)) => declared.widened(own).ok_or_else(|| {
                    error!(
                        Columns,
                        "{source}: column {name} is {own}, but {types} says {declared}",
                        source = header.source,
                        name,
                        own,
                        declared,
                        types = Control::Types
                    )
                })?,
            };
            if header.has_one_number_type
                && (column.ty, incoming) == (ColumnType::Int, ColumnType::Double)
            {
                column.ty = incoming;
            }
            column.ty = column.ty.widened(incoming).ok_or_else(|| {
                let error = error!(
                    Columns,
                    "{source}: column {name} comes as {incoming} but the table has {stored}, and \
                     only integers and decimals can widen",
                    hints = ["convert the input", "change the column's type with {alter}"],
                    alter = Control::Alter,
                    source = header.source,
                    name,
                    incoming,
                    stored = column.ty
                );
                if column.ty == ColumnType::String {
                    return error.with_hint(
                        "keep types from the start by creating the table with {control}",
                        Some(Control::Types),
                    );
                }
                error
            })?;
        }
    }
    if spec.columns.len() > limits::COLUMNS {
        refuse!(
            Limit,
            "the table would have {count} columns, and can have {limit}",
            count = spec.columns.len(),
            limit = limits::COLUMNS
        );
    }
    Ok(())
}

fn assign_roles(spec: &mut TableSpec, options: &Options, headers: &[Header]) -> Result<()> {
    let find = |spec: &TableSpec, option: Control, name: &str| {
        spec.position(name).ok_or_else(|| {
            let source = headers.first().map_or("the input", |header| &header.source);
            let found = match spec
                .columns
                .iter()
                .take(30)
                .map(|column| quoted(&column.name))
                .collect::<Vec<_>>()
            {
                names if names.is_empty() => "it has no header".to_owned(),
                names => format!("the columns are {}", names.join(", ")),
            };
            error!(
                Columns,
                "{option} names {name}, which is not in {source}: {found}",
                hints = [
                    "for a file with no header or an unusual separator, give {columns} or \
                     {delimiter}"
                ],
                option,
                name = quoted(name),
                source,
                found,
                columns = Control::Columns,
                delimiter = Control::Delimiter
            )
        })
    };
    let find_all = |spec: &TableSpec, option: Control, names: &[String], otherwise: &[usize]| {
        let found = names
            .iter()
            .map(|name| find(spec, option, name))
            .collect::<Result<Vec<_>>>()?;
        if let Some(twice) = (0..found.len()).find(|&at| found[..at].contains(&found[at])) {
            refuse!(
                Options,
                "{option} names {names} twice",
                option,
                names = quoted(&names[twice])
            );
        }
        Ok(if found.is_empty() {
            otherwise.to_vec()
        } else {
            found
        })
    };
    spec.key = find_all(spec, Control::Key, &options.key, &spec.key)?;
    spec.order_by = find_all(spec, Control::OrderBy, &options.order_by, &spec.order_by)?;
    let mut ignore = options.ignore.clone();
    ignore.retain(|name| !spec.has_dropped(name));
    spec.ignore = find_all(spec, Control::Ignore, &ignore, &spec.ignore)?;
    spec.start_from = find_all(
        spec,
        Control::StartFrom,
        &options.start_from,
        &spec.start_from,
    )?;
    if let Some(name) = &options.changed_at {
        let column = find(spec, Control::ChangedAt, name)?;
        if spec.key.contains(&column) {
            refuse!(
                Options,
                "{changed_at} names a column of {key}, so no key could change",
                hints = ["leave it out of the key"],
                changed_at = Control::ChangedAt,
                key = Control::Key
            );
        }
        spec.changed_at = Some(column);
    }
    spec.ignore.extend(spec.changed_at);
    spec.ignore.sort_unstable();
    spec.ignore.dedup();
    options
        .types
        .keys()
        .filter(|name| !spec.has_dropped(name))
        .try_for_each(|name| find(spec, Control::Types, name).map(drop))?;
    if let Some(rule) = &options.deleted_when {
        let Some((name, value)) = rule.split_once('=') else {
            refuse!(
                Options,
                "{deleted_when} {rule} should be COLUMN=VALUE, as in op=D",
                rule = quoted(rule),
                deleted_when = Control::DeletedWhen
            );
        };
        spec.deleted_when = Some((
            find(spec, Control::DeletedWhen, name)?,
            value.trim().to_owned(),
        ));
    }
    if let Some((column, value)) = &spec.deleted_when {
        spec.parse_value(*column, value)
            .map_err(|error| within(Control::DeletedWhen, error))?;
    }
    Ok(())
}

fn refuse_contradictions(stored: &TableSpec, spec: &mut TableSpec) -> Result<()> {
    // The merge that brings a column may ignore it, with or without repeating the others.
    let (old, new): (Vec<usize>, Vec<usize>) = spec
        .ignore
        .iter()
        .partition(|&&column| column < stored.columns.len());
    spec.ignore = if old.iter().all(|column| stored.ignore.contains(column)) {
        stored.ignore.clone()
    } else {
        old
    };
    for listed in table_options() {
        let option = listed.control;
        let had = (listed.stored)(stored).unwrap_or_default();
        let given = (listed.stored)(spec).unwrap_or_default();
        if had != given {
            let had = if had.is_empty() { "unset" } else { &had };
            let error = error!(
                Options,
                "the table was created with {option} {had}, which {option} {given} contradicts",
                hints = ["leave the option out", "merge into a new table"],
                option,
                had,
                given
            );
            return Err(match option {
                Control::Key
                | Control::Ignore
                | Control::StartColumn
                | Control::EndColumn
                | Control::Layout => {
                    error.with_hint("change the table with {control}", Some(Control::Alter))
                }
                _ => error,
            });
        }
    }
    spec.ignore.extend(new);
    Ok(())
}
