//! What `alter` is asked for, and the columns and roles that a table has afterwards.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::column::mask::{Mask, MaskRule, Secret};
use crate::column::types::ColumnType;
use crate::error::quoted;
use crate::table::evolve::within;
use crate::table::header::Header;
use crate::table::options::{chosen, folded};
use crate::table::spec::{Column, TableSpec};
use crate::terms::Control;
use crate::{Result, refuse};

/// Changes to a table. A column may be named as it is or was called, or as `rename` calls it.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Alteration {
    /// New names by old ones.
    pub rename: BTreeMap<String, String>,
    pub retire: Vec<String>,
    pub drop: Vec<String>,
    pub retype: BTreeMap<String, String>,
    pub ignore: Vec<String>,
    pub track: Vec<String>,
    pub key: Vec<String>,
    pub mask: BTreeMap<String, String>,
    pub layout: Option<String>,
    #[serde(skip)]
    pub secret: Option<Secret>,
    /// Types in which input may come from now on, beside the column's own.
    #[serde(skip)]
    pub accept: Vec<Column>,
}

impl Alteration {
    pub(super) fn apply_to(&self, before: &TableSpec) -> Result<TableSpec> {
        if *self
            == (Self {
                secret: self.secret.clone(),
                ..Self::default()
            })
        {
            refuse!(Options, "no change is asked for");
        }
        let mut spec = before.clone();
        spec.layout = chosen(Control::Layout, self.layout.as_deref(), spec.layout)?;
        for (old, new) in &self.rename {
            rename(&mut spec, old, new.trim())?;
        }
        for name in &self.retire {
            let column = spec.find(name)?;
            refuse_if_needed(&spec, column, "retired")?;
            spec.columns[column].is_retired = true;
        }
        self.change_types(&mut spec)?;
        self.change_roles(&mut spec)?;
        for name in &self.drop {
            let column = spec.find(name)?;
            if before
                .key
                .iter()
                .any(|&key| before.columns[key].id == spec.columns[column].id)
                && !spec.key.contains(&column)
            {
                refuse!(
                    Options,
                    "{name} is still in the key, so it cannot be dropped",
                    hints = ["change the key first"],
                    name = quoted(name)
                );
            }
            drop_column(&mut spec, column)?;
        }
        if let Some((column, value)) = &spec.deleted_when {
            spec.parse_value(*column, value)
                .map_err(|error| within(Control::DeletedWhen, error.without_hints()))?;
        }
        Ok(spec)
    }

    fn change_types(&self, spec: &mut TableSpec) -> Result<()> {
        for (name, ty) in &self.retype {
            let position = spec.find(name)?;
            let column = &mut spec.columns[position];
            let ty: ColumnType = ty.parse()?;
            if ty == ColumnType::Void || column.mask.is_some() {
                refuse!(
                    Options,
                    "{name} cannot become {ty}: a masked column stays a string, and no column \
                     becomes void",
                    name = quoted(name),
                    ty
                );
            }
            column.former_types.push(column.ty);
            column.ty = ty;
        }
        for Column { name, ty } in &self.accept {
            let position = spec.find(name)?;
            spec.columns[position].former_types.push(*ty);
        }
        for (name, rule) in &self.mask {
            let position = spec.find(name)?;
            set_mask(
                spec,
                position,
                &Mask::new(rule.parse()?, self.secret.as_ref())?,
            )?;
        }
        for column in &mut spec.columns {
            for ty in std::mem::take(&mut column.former_types) {
                if ![column.ty, ColumnType::Void].contains(&ty)
                    && !column.former_types.contains(&ty)
                {
                    column.former_types.push(ty);
                }
            }
        }
        Ok(())
    }

    fn change_roles(&self, spec: &mut TableSpec) -> Result<()> {
        let find_all = |names: &[String]| {
            names
                .iter()
                .map(|name| spec.find(name))
                .collect::<Result<Vec<_>>>()
        };
        let ignore = find_all(&self.ignore)?;
        let track = find_all(&self.track)?;
        let key = find_all(&self.key)?;
        let name = |column: usize| quoted(&spec.columns[column].name);
        if let Some(&column) = ignore.iter().find(|column| track.contains(column)) {
            refuse!(
                Options,
                "{name} cannot be both ignored and tracked",
                name = name(column)
            );
        }
        if let Some(&column) = ignore
            .iter()
            .find(|column| spec.key.contains(column) || key.contains(column))
        {
            refuse!(
                Options,
                "{name} is in the key, which always counts, so it cannot be ignored",
                name = name(column)
            );
        }
        if let Some(column) = spec.changed_at.filter(|column| track.contains(column)) {
            refuse_if_needed(spec, column, "tracked")?;
        }
        for (at, &column) in key.iter().enumerate() {
            if key[..at].contains(&column) {
                refuse!(
                    Options,
                    "{key} names {name} twice",
                    key = Control::Key,
                    name = name(column)
                );
            }
            if spec.columns[column].is_retired
                || (spec.ignore.contains(&column) && !track.contains(&column))
            {
                refuse!(
                    Options,
                    "{name} is retired or ignored, so it cannot be in the key",
                    hints = ["track an ignored column with the same command"],
                    name = name(column)
                );
            }
        }
        spec.ignore.extend(ignore);
        spec.ignore.retain(|column| !track.contains(column));
        spec.ignore.sort_unstable();
        spec.ignore.dedup();
        if !key.is_empty() {
            spec.key = key;
        }
        Ok(())
    }
}

/// Gives a column a mask, or holds the one that it has against it.
pub(crate) fn set_mask(spec: &mut TableSpec, position: usize, mask: &Mask) -> Result<()> {
    // Hashes tell keys apart as well as their values do. Nothing else survives a mask.
    let mut needs = spec.clone();
    if mask.rule == MaskRule::Hash {
        needs.key.clear();
    }
    refuse_if_needed(&needs, position, &format!("masked by {}", mask.rule))?;
    let column = &mut spec.columns[position];
    let plain_type = std::mem::replace(&mut column.ty, ColumnType::String);
    let stored = column
        .mask
        .get_or_insert_with(|| mask.clone().over(plain_type));
    stored
        .admit(mask)
        .map_err(|error| error.at(format_args!("column {}", column.name)))
}

fn rename(spec: &mut TableSpec, old: &str, new: &str) -> Result<()> {
    Header::of_text("the new name", [new.to_owned()]).check()?;
    let renamed = spec.find_shown(old)?;
    if spec
        .shown_position(new)
        .is_some_and(|holder| holder != renamed)
    {
        refuse!(
            Columns,
            "the name {new} is taken: another column has it, or had it",
            new = quoted(new)
        );
    }
    match renamed.checked_sub(spec.start_position()) {
        Some(0) => spec.convention.start_column = new.to_owned(),
        Some(_) => spec.convention.end_column = new.to_owned(),
        None => {
            let column = &mut spec.columns[renamed];
            column
                .former_names
                .push(std::mem::replace(&mut column.name, new.to_owned()));
            column
                .former_names
                .retain(|name| folded(name) != folded(new));
            spec.dropped_names.remove(&folded(new));
        }
    }
    Ok(())
}

/// Refuses a fate for a column that one of the table's options names.
pub(super) fn refuse_if_needed(spec: &TableSpec, column: usize, fate: &str) -> Result<()> {
    let flag = Vec::from_iter(spec.deleted_when.iter().map(|(column, _)| *column));
    let changed_at = Vec::from_iter(spec.changed_at);
    let roles = [
        (Control::ChangedAt, &changed_at),
        (Control::OrderBy, &spec.order_by),
        (Control::StartFrom, &spec.start_from),
        (Control::DeletedWhen, &flag),
        (Control::Key, &spec.key),
    ];
    match roles
        .into_iter()
        .find(|(_, columns)| columns.contains(&column))
    {
        Some((option, _)) => refuse!(
            Options,
            "the table's {option} needs {name}, so it cannot be {fate}",
            option,
            name = quoted(&spec.columns[column].name),
            fate
        ),
        None => Ok(()),
    }
}

fn drop_column(spec: &mut TableSpec, column: usize) -> Result<()> {
    refuse_if_needed(spec, column, "dropped")?;
    let dropped = spec.columns.remove(column);
    spec.dropped_names
        .extend(dropped.every_name().map(|name| folded(name)));
    spec.ignore.retain(|&ignored| ignored != column);
    let roles = [
        &mut spec.key,
        &mut spec.order_by,
        &mut spec.ignore,
        &mut spec.start_from,
    ]
    .into_iter()
    .flatten();
    let flag = spec.deleted_when.as_mut().map(|(flag, _)| flag);
    for position in roles.chain(flag).chain(&mut spec.changed_at) {
        *position -= usize::from(*position > column);
    }
    Ok(())
}
