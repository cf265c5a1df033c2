//! Delta's log: a file of JSON actions for each version, and now and then all of them as Parquet.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use lalian_core::engine::column::{ColumnType, Value};
use lalian_core::engine::table::{Column, ColumnId};
use lalian_core::{Day, Result};
use lalian_io::formats::parquet::{failed, properties};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, parquet_to_arrow_schema};
use parquet::schema::parser::parse_message_type;
use parquet::schema::types::SchemaDescriptor;
use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use super::statistics::columns_with_ids;
use super::{Version, row_files, unwritable};
use crate::commit::{Commit, FileEntry};
use crate::folder::DATA;

pub const LAST_CHECKPOINT: &str = "_last_checkpoint";
/// No other writer knows this feature, so each refuses the table. Readers pay it no heed.
const ONLY_WRITER: &str = "lalian";

pub fn commit_name(number: u64) -> String {
    format!("{number:020}.json")
}

pub fn checkpoint_name(number: u64) -> String {
    format!("{number:020}.checkpoint.parquet")
}

/// The version to which a file belongs.
pub fn number_of(name: &str) -> Option<u64> {
    name.split_once('.')?.0.parse().ok()
}

pub(super) fn version_in(commit: &[u8]) -> Option<Version> {
    let mut first: Json = serde_json::Deserializer::from_slice(commit)
        .into_iter()
        .next()?
        .ok()?;
    serde_json::from_value(first.get_mut("commitInfo")?.get_mut(ONLY_WRITER)?.take()).ok()
}

pub(super) fn commit(
    version: &Version,
    last: Option<&Version>,
    commit: &Commit,
    changes_rows: bool,
) -> Result<Vec<u8>> {
    let millis = version.shown.at * 1000;
    let mut actions = vec![json!({"commitInfo": {
        "timestamp": millis,
        "operation": if changes_rows { "MERGE" } else { "OPTIMIZE" },
        "operationParameters": {},
        "engineInfo": concat!("lalian/", env!("CARGO_PKG_VERSION")),
        ONLY_WRITER: version,
    }})];
    let columns = columns_with_ids(&commit.ledger.spec);
    actions.extend(description(version, &columns));
    let was_shown = |name: &String| last.is_some_and(|last| last.files.contains(name));
    let columns = HashMap::from_iter(columns);
    for entry in row_files(commit).filter(|entry| !was_shown(&entry.name)) {
        actions.push(add(version, entry, &columns, changes_rows)?);
    }
    for name in last
        .iter()
        .flat_map(|last| last.files.difference(&version.files))
    {
        actions.push(json!({"remove": {"path": path(name), "deletionTimestamp": millis, "dataChange": changes_rows}}));
    }
    Ok(String::from_iter(actions.iter().map(|action| format!("{action}\n"))).into_bytes())
}

fn path(name: &str) -> String {
    format!("{DATA}/{name}.parquet")
}

/// The protocol and the metadata. Every file has the columns' present names, so none is mapped.
fn description(version: &Version, columns: &[(ColumnId, Column)]) -> [Json; 2] {
    let protocol = if columns
        .iter()
        .any(|(_, column)| column.ty == ColumnType::Timestamp)
    {
        json!({
            "minReaderVersion": 3,
            "minWriterVersion": 7,
            "readerFeatures": ["timestampNtz"],
            "writerFeatures": ["timestampNtz", ONLY_WRITER],
        })
    } else {
        json!({"minReaderVersion": 1, "minWriterVersion": 7, "writerFeatures": [ONLY_WRITER]})
    };
    let fields = columns.iter().map(|(_, Column { name, ty })| {
        json!({"name": name, "type": type_name(*ty), "nullable": true, "metadata": {}})
    });
    let metadata = json!({
        "id": version.table_id,
        "format": {"provider": "parquet", "options": {}},
        "schemaString": json!({"type": "struct", "fields": Vec::from_iter(fields)}).to_string(),
        "partitionColumns": [],
        "configuration": {},
        "createdTime": version.shown.at * 1000,
    });
    [json!({"protocol": protocol}), json!({"metaData": metadata})]
}

fn type_name(ty: ColumnType) -> String {
    match ty {
        ColumnType::TinyInt => "byte".into(),
        ColumnType::SmallInt => "short".into(),
        ColumnType::Int => "integer".into(),
        ColumnType::BigInt => "long".into(),
        ColumnType::Timestamp => "timestamp_ntz".into(),
        ColumnType::Void => "string".into(),
        _ => ty.to_string(),
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Stats<'a> {
    num_records: usize,
    min_values: BTreeMap<&'a str, Box<RawValue>>,
    max_values: BTreeMap<&'a str, Box<RawValue>>,
    null_count: BTreeMap<&'a str, u64>,
}

fn add(
    version: &Version,
    entry: &FileEntry,
    columns: &HashMap<ColumnId, Column>,
    changes_rows: bool,
) -> Result<Json> {
    let mut stats = Stats {
        num_records: entry.rows(),
        ..Stats::default()
    };
    for statistics in &entry.columns {
        let Some(Column { name, ty }) = columns.get(&statistics.id) else {
            continue;
        };
        stats.null_count.insert(name, statistics.nulls);
        if let Some([least, greatest]) = &statistics.bounds {
            stats
                .min_values
                .extend(bound(least, *ty, false).map(|value| (name.as_str(), value)));
            stats
                .max_values
                .extend(bound(greatest, *ty, true).map(|value| (name.as_str(), value)));
        }
    }
    Ok(json!({"add": {
        "path": path(&entry.name),
        "partitionValues": {},
        "size": entry.bytes,
        "modificationTime": version.shown.at * 1000,
        "dataChange": changes_rows,
        "stats": serde_json::to_string(&stats).map_err(unwritable)?,
    }}))
}

/// Raw, so that a decimal is written with its own digits.
fn bound(stored: &str, ty: ColumnType, is_upper: bool) -> Option<Box<RawValue>> {
    let day = |day: Option<Day>| day.filter(|&day| Some(day) >= Day::from_ymd(1, 1, 1));
    let text = match ty {
        ColumnType::String | ColumnType::Void => json!(stored).to_string(),
        ColumnType::Decimal { scale, .. } => {
            // Trino reads it through a double, which keeps 15 digits.
            let digits: i128 = stored.parse().ok()?;
            (digits.abs() < 10_i128.pow(15)).then(|| Value::Decimal(digits, scale).to_string())?
        }
        ColumnType::Date => format!("\"{}\"", day(Day::from_epoch(stored.parse().ok()?))?),
        ColumnType::Timestamp => {
            // Delta's are in milliseconds.
            const MILLIS_PER_DAY: i64 = 86_400_000;
            let micros: i64 = stored.parse().ok()?;
            let millis = micros
                .checked_add(if is_upper { 999 } else { 0 })?
                .div_euclid(1000);
            let day = day(Day::from_epoch(millis.div_euclid(MILLIS_PER_DAY)))?;
            let time = millis.rem_euclid(MILLIS_PER_DAY);
            format!(
                "\"{day}T{}.{:03}\"",
                Value::Time(time / 1000 * 1_000_000),
                time % 1000
            )
        }
        _ => stored.to_owned(),
    };
    RawValue::from_string(text).ok()
}

fn checkpoint_schema() -> String {
    let map = |name| {
        format!(
            "optional group {name} (MAP) {{ repeated group key_value {{ required binary key \
             (STRING); optional binary value (STRING); }} }}"
        )
    };
    let list = |name| {
        format!(
            "optional group {name} (LIST) {{ repeated group list {{ optional binary element \
             (STRING); }} }}"
        )
    };
    let text = |name| format!("optional binary {name} (STRING);");
    let long = |name| format!("optional int64 {name};");
    let int = |name| format!("optional int32 {name};");
    let group =
        |name, fields: &[String]| format!("optional group {name} {{ {} }}", fields.join(" "));
    let data_change = || "optional boolean dataChange;".to_owned();
    let actions = [
        group(
            "txn",
            &[text("appId"), long("version"), long("lastUpdated")],
        ),
        group(
            "add",
            &[
                text("path"),
                map("partitionValues"),
                long("size"),
                long("modificationTime"),
                data_change(),
                text("stats"),
                map("tags"),
            ],
        ),
        group(
            "remove",
            &[text("path"), long("deletionTimestamp"), data_change()],
        ),
        group(
            "metaData",
            &[
                text("id"),
                text("name"),
                text("description"),
                group("format", &[text("provider"), map("options")]),
                text("schemaString"),
                list("partitionColumns"),
                map("configuration"),
                long("createdTime"),
            ],
        ),
        group(
            "protocol",
            &[
                int("minReaderVersion"),
                int("minWriterVersion"),
                list("readerFeatures"),
                list("writerFeatures"),
            ],
        ),
    ];
    format!("message checkpoint {{ {} }}", actions.join(" "))
}

/// With the file that points at it.
pub(super) fn checkpoint(version: &Version, commit: &Commit) -> Result<(Vec<u8>, Vec<u8>)> {
    let columns = columns_with_ids(&commit.ledger.spec);
    let mut actions = description(version, &columns).to_vec();
    let columns = HashMap::from_iter(columns);
    for entry in row_files(commit) {
        actions.push(add(version, entry, &columns, false)?);
    }
    let message = parse_message_type(&checkpoint_schema()).map_err(failed)?;
    let schema = Arc::new(
        parquet_to_arrow_schema(&SchemaDescriptor::new(message.into()), None).map_err(failed)?,
    );
    let mut decoder = arrow_json::ReaderBuilder::new(schema.clone()).build_decoder()?;
    decoder.serialize(&actions)?;
    let options = ArrowWriterOptions::new()
        .with_properties(properties().build())
        .with_skip_arrow_metadata(true);
    let mut writer =
        ArrowWriter::try_new_with_options(Vec::new(), schema, options).map_err(failed)?;
    decoder
        .flush()?
        .iter()
        .try_for_each(|rows| writer.write(rows))
        .map_err(failed)?;
    let pointer = json!({"version": version.number, "size": actions.len()});
    Ok((
        writer.into_inner().map_err(failed)?,
        pointer.to_string().into_bytes(),
    ))
}
