//! Reads what format 1 stored. Nothing is written back: the table's next commit has the present
//! format.
//!
//! A column was its position, and columns were only added at the end. So ids follow positions, and
//! files that have no field ids are still right.

use std::collections::{BTreeMap, BTreeSet};

use lalian_core::engine::table::{
    Approximation, ColumnId, END_ID, Horizon, Layout, Ledger, LoadRecord, TableSpec,
};
use lalian_core::{Counts, Day, Kind};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

use super::{Commit, Features, FileEntry};

#[derive(Deserialize)]
struct OldCommit {
    number: u64,
    writer: String,
    ledger: OldLedger,
    files: Vec<FileEntry>,
    retired: Vec<String>,
}

#[derive(Deserialize)]
struct OldLedger {
    #[serde(deserialize_with = "spec_of_any_format")]
    layout: TableSpec,
    loads: BTreeMap<Day, OldLoad>,
}

#[derive(Deserialize)]
struct OldLoad {
    kind: Kind,
    read: u64,
    counts: Counts,
    approximate: bool,
    partial: bool,
    columns: Vec<u16>,
}

fn id_at(position: u16) -> ColumnId {
    END_ID + 1 + ColumnId::from(position)
}

/// Exports describe themselves with a spec too, and say nothing of their format.
pub fn spec_of_any_format<'de, D: Deserializer<'de>>(from: D) -> Result<TableSpec, D::Error> {
    let mut spec = Map::deserialize(from)?;
    if !spec.contains_key("last_column_id") {
        let mut last_id = END_ID;
        let columns = spec.get_mut("columns").and_then(Value::as_array_mut);
        for (position, column) in (0..=u16::MAX).zip(columns.into_iter().flatten()) {
            last_id = id_at(position);
            if let Value::Object(column) = column {
                column.insert("id".into(), last_id.into());
            }
        }
        spec.insert("last_column_id".into(), last_id.into());
        if let Some(Value::Object(convention)) = spec.get_mut("convention") {
            convention.insert("resolution".into(), "day".into());
        }
    }
    serde_json::from_value(spec.into()).map_err(D::Error::custom)
}

pub(super) fn read_commit(text: &str) -> serde_json::Result<Commit> {
    let OldCommit {
        number,
        writer,
        ledger: old,
        files,
        retired,
    } = serde_json::from_str(text)?;
    let mut ledger = Ledger::without_loads(old.layout);
    for (day, load) in old.loads {
        if load.kind == Kind::Adopted {
            ledger.horizon = Some(Horizon::Adopted { through: day });
        }
        let load = LoadRecord {
            read_at: None,
            kind: load.kind,
            read: load.read,
            counts: load.counts,
            approximate: BTreeSet::from_iter(
                load.approximate.then_some(Approximation::ChangedAgain),
            ),
            partial: load.partial,
            columns: load.columns.into_iter().map(id_at).collect(),
        };
        ledger.loads.insert(day, load);
    }
    Ok(Commit {
        number,
        writer,
        features: Features::default(),
        command: None,
        is_compaction: false,
        ledger,
        file_layout: Layout::Folder,
        files,
        retired,
        kept: Vec::new(),
        is_unmade: false,
        is_in_pipeline: false,
        dropped_days: BTreeSet::new(),
    })
}
