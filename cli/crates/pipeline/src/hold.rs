//! The changes of a source or a setting that only a person can confirm. Each holds the table's
//! merges, and its message is the command to type.

use std::collections::BTreeSet;
use std::path::Path;

use lalian_core::engine::choice::Choice;
use lalian_core::engine::table::{Column, Layout, Ledger, TableColumn, TableSpec};
use lalian_core::engine::terms::Control;
use lalian_core::{Day, Result, refuse};
use serde_json::json;

use crate::TableJob;
use crate::config::DEFAULT_FILE;

/// A flag of `lalian alter`, with its value.
pub type Change = (&'static str, String);

/// A setting that contradicts the table.
struct Contradiction {
    /// Makes the table agree with the file.
    changes: Vec<Change>,
    /// Makes the file agree with the table.
    edit: String,
}

impl TableJob<'_> {
    pub(crate) fn alter_command(&self, changes: impl IntoIterator<Item = Change>) -> String {
        let mut words = ["lalian", "alter", &self.table.name]
            .map(str::to_owned)
            .to_vec();
        let file = &self.config.file;
        let elsewhere =
            (file != Path::new(DEFAULT_FILE)).then(|| ("--config", file.display().to_string()));
        for (flag, value) in changes.into_iter().chain(elsewhere) {
            words.extend([flag.to_owned(), value]);
        }
        let is_plain = |word: &str| {
            word.chars()
                .all(|c| c.is_alphanumeric() || "_-=,./".contains(c))
        };
        let quote = |word: &String| {
            if is_plain(word) {
                word.clone()
            } else {
                shlex::try_quote(word).unwrap_or_default().into_owned()
            }
        };
        Vec::from_iter(words.iter().map(quote)).join(" ")
    }

    /// Refuses a day that lacks columns, and guesses which of its new ones they have become.
    pub(crate) fn admit_columns(
        &self,
        ledger: &Ledger,
        day: Day,
        columns: &[Column],
    ) -> Result<()> {
        let spec = &ledger.spec;
        let present = present_columns(spec, columns);
        let Some((earlier_day, missing)) = ledger.missing_columns(&present, day) else {
            return Ok(());
        };
        let new = new_columns(spec, columns);
        let missing = Vec::from_iter(missing.iter().map(|&column| spec.columns[column].plain()));
        let names = Vec::from_iter(missing.iter().map(|column| column.name.as_str())).join(", ");
        let retire = |column: &Column| ("--retire", column.name.clone());
        let retire_all = self.alter_command(missing.iter().map(retire));
        if new.is_empty() {
            refuse!(
                Columns,
                "the day lacks {names}, which the load of {earlier_day} has",
                hints = [
                    "if MySQL has dropped it, type `{retire_all}`",
                    "count it as NULL with {allow}"
                ],
                names,
                earlier_day,
                retire_all,
                allow = Control::AllowMissingColumns
            );
        }
        let successors = successors(&missing, &new);
        let guess = missing
            .iter()
            .zip(successors)
            .map(|(old, successor)| match successor {
                Some(successor) => ("--rename", format!("{}={}", old.name, successor.name)),
                None => retire(old),
            });
        refuse!(
            Columns,
            "the day lacks {names}, which the load of {earlier_day} has, and has the new {new}",
            hints = [
                "if MySQL has renamed it, check and type `{rename}`",
                "if it was dropped, type `{retire_all}`",
                "count it as NULL with {allow}"
            ],
            names,
            earlier_day,
            new = Vec::from_iter(new.iter().map(|column| column.name.as_str())).join(", "),
            rename = self.alter_command(guess),
            retire_all,
            allow = Control::AllowMissingColumns
        )
    }

    /// Refuses columns among which one of the table's that `matters` may be, under a name that the
    /// table does not know. `risk` says what would become of it.
    pub(crate) fn admit_names(
        &self,
        spec: &TableSpec,
        matters: impl Fn(&TableColumn) -> bool,
        columns: &[Column],
        risk: &str,
    ) -> Result<()> {
        let present = present_columns(spec, columns);
        let is_missing = |&(position, column): &(usize, &TableColumn)| {
            matters(column) && !column.is_retired && !present.contains(&position)
        };
        let Some((_, old)) = spec.columns.iter().enumerate().find(is_missing) else {
            return Ok(());
        };
        if let [Some(new)] = successors(&[old.plain()], &new_columns(spec, columns))[..] {
            refuse!(
                Columns,
                "{old} is gone from MySQL, and if it is now {new}, it {risk}",
                hints = [
                    "check and type `{rename}`",
                    "if it was dropped, type `{retire}`"
                ],
                rename = self.alter_command([("--rename", format!("{}={}", old.name, new.name))]),
                retire = self.alter_command([("--retire", old.name.clone())]),
                old = old.name,
                new = new.name,
                risk
            );
        }
        Ok(())
    }

    pub(crate) fn admit_settings(&self, spec: &TableSpec) -> Result<()> {
        let contradictions = self.contradictions(spec);
        if !contradictions.is_empty() {
            refuse!(
                Options,
                "{file} contradicts the table",
                hints = [
                    "to change the table, type `{command}`",
                    "to keep it as it is, {edits}"
                ],
                file = self.config.file.display(),
                edits = edits(&contradictions),
                command = self.alter_command(contradictions.into_iter().flat_map(|it| it.changes))
            );
        }
        Ok(())
    }

    /// For a table that was just altered.
    pub(crate) fn settings_warning(&self, spec: &TableSpec) -> Option<String> {
        let contradictions = self.contradictions(spec);
        (!contradictions.is_empty()).then(|| {
            format!(
                "{} contradicts the table now, which holds its merges; {}",
                self.config.file.display(),
                edits(&contradictions)
            )
        })
    }

    /// Those that `alter` can end. The core refuses the others.
    fn contradictions(&self, spec: &TableSpec) -> Vec<Contradiction> {
        let options = &self.table.options;
        let mut found = Vec::new();
        let key: Option<Vec<_>> = options.key.iter().map(|name| spec.position(name)).collect();
        if let Some(key) = key.filter(|key| *key != spec.key) {
            found.push(Contradiction {
                changes: key_changes(spec, &key),
                edit: format!("set key = {}", json!(spec.names(&spec.key))),
            });
        }
        for name in &options.ignore {
            if spec
                .position(name)
                .is_some_and(|column| !spec.ignore.contains(&column))
            {
                found.push(Contradiction {
                    changes: vec![("--ignore", name.clone())],
                    edit: format!("take {name} out of ignore"),
                });
            }
        }
        for (name, rule) in &self.table.mask {
            if spec
                .position(name)
                .is_some_and(|column| spec.columns[column].mask.is_none())
            {
                found.push(Contradiction {
                    changes: vec![("--mask", format!("{name}={rule}"))],
                    edit: format!("take {name} out of mask, and read the days that wait again"),
                });
            }
        }
        if let Some(layout) = options
            .layout
            .as_ref()
            .filter(|word| Layout::of_word(word) != Some(spec.layout))
        {
            found.push(Contradiction {
                changes: vec![("--layout", layout.clone())],
                edit: format!("set layout = {}", json!(spec.layout)),
            });
        }
        let convention = &spec.convention;
        for (setting, given, stored) in [
            (
                "start_column",
                &options.start_column,
                &convention.start_column,
            ),
            ("end_column", &options.end_column, &convention.end_column),
        ] {
            if let Some(given) = given.as_ref().filter(|given| given.trim() != stored) {
                found.push(Contradiction {
                    changes: vec![("--rename", format!("{stored}={given}"))],
                    edit: format!("set {setting} = {}", json!(stored)),
                });
            }
        }
        found
    }
}

/// Where the table has these columns.
fn present_columns(spec: &TableSpec, columns: &[Column]) -> BTreeSet<usize> {
    columns
        .iter()
        .filter_map(|column| spec.position(&column.name))
        .collect()
}

/// Those that the table neither has nor has dropped.
fn new_columns<'a>(spec: &TableSpec, columns: &'a [Column]) -> Vec<&'a Column> {
    let is_new =
        |column: &&Column| spec.position(&column.name).is_none() && !spec.has_dropped(&column.name);
    columns.iter().filter(is_new).collect()
}

/// What gives a table this key.
pub fn key_changes(spec: &TableSpec, key: &[usize]) -> Vec<Change> {
    let ignored = key.iter().filter(|column| spec.ignore.contains(column));
    let mut changes =
        Vec::from_iter(ignored.map(|&column| ("--track", spec.columns[column].name.clone())));
    changes.push(("--key", spec.names(key).join(",")));
    changes
}

fn edits(contradictions: &[Contradiction]) -> String {
    Vec::from_iter(contradictions.iter().map(|it| it.edit.as_str())).join(", and ")
}

/// For each missing column, the new one that it most likely is: of its type, and then of a similar
/// name.
fn successors<'a>(missing: &[Column], new: &[&'a Column]) -> Vec<Option<&'a Column>> {
    let mut pairs = Vec::new();
    for (position, old) in missing.iter().enumerate() {
        for &column in new {
            let likeness = f64::from(old.ty.widened(column.ty).is_some())
                + strsim::sorensen_dice(&old.name, &column.name);
            pairs.push((likeness, position, column));
        }
    }
    pairs.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut successors = vec![None; missing.len()];
    for (_, position, column) in pairs {
        if successors[position].is_none() && !successors.contains(&Some(column)) {
            successors[position] = Some(column);
        }
    }
    successors
}
