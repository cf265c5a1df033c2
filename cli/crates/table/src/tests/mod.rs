//! The table on a store: the law, and all-or-nothing commits.

mod crashes;
mod distributed;
mod export;
mod faulty;
mod law;
mod lookup;
mod sharing;
mod undo;

use std::sync::Arc;

use bytes::Bytes;
use lalian_core::engine::merge::Layer;
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::text::CsvWriter;
use lalian_core::{Code, Merge, Options, Result, Summary};
use lalian_io::context::{Context, DEFAULT_MEMORY};
use lalian_io::formats::{Input, InputFile, InputOptions, Opener};
use lalian_io::store::Location;

use super::Table;
use crate::tests::faulty::FaultyStore;

/// A context so narrow that a few rows make many files, ranges and spills.
fn narrow_context(batch_budget: usize) -> Context {
    let mut context = Context::new(DEFAULT_MEMORY).unwrap();
    context.batch_budget = batch_budget;
    context
}

fn table_in(store: &FaultyStore, context: &Context) -> Table {
    Table::new(Location::new(Arc::new(store.clone()), "table"), context)
}

fn as_new_command(table: &Table) -> Table {
    Table {
        author: Table::new(table.location().clone(), &table.context).author,
        ..table.clone()
    }
}

fn table_on_disk(context: &Context) -> (tempfile::TempDir, Table) {
    let folder = tempfile::tempdir().unwrap();
    let table = Table::new(
        Location::parse(folder.path().join("table").to_str().unwrap()).unwrap(),
        context,
    );
    (folder, table)
}

/// Merges the layers from memory, or from files beside a table on disk if a cluster's tasks are to
/// read them.
fn merge_layers(
    table: &Table,
    layers: &[(Layer, String)],
    options: &Options,
    merge: &Merge,
) -> Result<Summary> {
    let open = |key: &[String]| {
        let opener = Opener {
            options: &InputOptions::default(),
            key,
            partition_column: None,
        };
        let mut input = Input::default();
        for (layer, csv) in layers {
            let name = format!("load{}.csv", "+".repeat(layer.number.into()));
            let file = if table.cluster.is_some() {
                let file = table.location().parent().join(&name);
                file.remove().and_then(|()| file.write(csv.as_bytes()))?;
                InputFile::at(file)
            } else {
                InputFile::kept(&name, Arc::new(Bytes::from(csv.clone())))
            };
            input.absorb(opener.open_file(&file)?.in_layer(*layer));
        }
        Ok(input)
    };
    table.merge(open, options, merge)
}

fn merge_csv(table: &Table, csv: &str, options: &Options, merge: &Merge) -> Result<Summary> {
    merge_layers(table, &[(Layer::default(), csv.to_owned())], options, merge)
}

fn all_rows(table: &Table) -> Result<String> {
    let scan = table.scan(DayFilter::All, None)?;
    let mut csv = String::new();
    CsvWriter::default().header(&scan.spec.shown_schema(), &mut csv);
    scan.map(Ok)
        .try_for_each(|rows| CsvWriter::default().rows(&rows?, &mut csv))?;
    Ok(csv)
}

/// All that lalian says of a table, or nothing if there is none.
fn state(table: &Table) -> Option<String> {
    match table.ledger() {
        Err(error) if error.code() == Code::NotFound => None,
        ledger => Some(format!(
            "{:?}\n{}",
            ledger
                .map(|ledger| (ledger.log(), ledger.spec.layout))
                .unwrap(),
            all_rows(table).unwrap()
        )),
    }
}

/// The files of the last version in Delta's log if there is one, and else `*.parquet`.
fn files_seen_from_outside(folder: &Location) -> Vec<String> {
    let log = folder.join("_delta_log");
    let mut versions = log.list().unwrap().into_iter();
    let Some(last) = versions.rfind(|entry| entry.name.ends_with(".json")) else {
        let names = folder.list().unwrap().into_iter().map(|entry| entry.name);
        return names.filter(|name| name.ends_with(".parquet")).collect();
    };
    let actions = log.join(&last.name).read().unwrap();
    let mut actions =
        serde_json::Deserializer::from_slice(&actions).into_iter::<serde_json::Value>();
    let first = actions.next().unwrap().unwrap();
    let names = first["commitInfo"]["lalian"]["files"].as_array().unwrap();
    names
        .iter()
        .map(|name| format!("data/{}.parquet", name.as_str().unwrap()))
        .collect()
}

/// The sorted lines that an engine finds, unless it fails.
fn seen_from_outside(table: &Table) -> Option<Vec<String>> {
    let opener = Opener {
        options: &InputOptions::default(),
        key: &[],
        partition_column: None,
    };
    let mut csv = String::new();
    for name in files_seen_from_outside(table.location()) {
        let rows = opener
            .open_location(&table.location().join(&name))
            .and_then(|input| input.into_rows())
            .ok()?;
        rows.batches
            .iter()
            .for_each(|(batch, _)| CsvWriter::default().rows(batch, &mut csv).unwrap());
    }
    Some(sorted_lines(&csv))
}

fn sorted_lines(text: &str) -> Vec<String> {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

/// The table passes its check, and other engines see exactly its rows.
fn assert_sound(table: &Table, story: &str) {
    let check = table.check().unwrap();
    assert!(
        check.problems.is_empty() && check.warnings.is_empty(),
        "{story}: {check:?}"
    );
    assert_eq!(
        seen_from_outside(table),
        Some(sorted_lines(
            all_rows(table).unwrap().split_once('\n').unwrap().1
        )),
        "{story}"
    );
}
