//! Iceberg's log, in format 2 and as a Hadoop table, which needs no catalog service. Each version
//! stands alone: one snapshot, whose one manifest lists all the files.

use std::collections::HashMap;

use apache_avro::types::Value as Avro;
use apache_avro::{Codec, Schema, Writer};
use lalian_core::Result;
use lalian_core::engine::column::ColumnType;
use lalian_core::engine::table::{Column, ColumnId};
use serde_json::{Value as Json, json};

use super::statistics::{ColumnStatistics, columns_with_ids};
use super::{ICEBERG_LOG, Version, row_files, unwritable};
use crate::commit::{Commit, FileEntry};
use crate::folder::DATA;

pub const HINT: &str = "version-hint.text";

/// Iceberg counts from 1, and Delta from 0.
pub fn hint(number: u64) -> String {
    (number + 1).to_string()
}

/// The version to which a file belongs, as Delta counts.
pub fn number_of(name: &str) -> Option<u64> {
    name.strip_prefix('v')?
        .split_once('.')?
        .0
        .parse::<u64>()
        .ok()?
        .checked_sub(1)
}

/// The names and the bytes of the manifest, the list of manifests, and the metadata.
pub(super) fn files(version: &Version, commit: &Commit) -> Result<[(String, Vec<u8>); 3]> {
    let snapshot = version.number as i64 + 1;
    let [manifest_name, list_name, metadata_name] =
        ["manifest.avro", "snapshot.avro", "metadata.json"]
            .map(|ending| format!("v{snapshot}.{ending}"));
    let address = |name: &str| format!("{}/{ICEBERG_LOG}/{name}", version.address);
    let spec = &commit.ledger.spec;
    let columns = columns_with_ids(spec);
    let fields = columns.iter().map(|(id, Column { name, ty })| {
        json!({"id": id, "name": name, "required": false, "type": type_name(*ty)})
    });
    let schema = json!({"type": "struct", "schema-id": 0, "fields": Vec::from_iter(fields)});

    let types = HashMap::from_iter(columns.iter().map(|(id, column)| (*id, column.ty)));
    let files = Vec::from_iter(row_files(commit).filter(|entry| entry.rows() > 0));
    let entries = files
        .iter()
        .map(|entry| manifest_entry(entry, &version.address, snapshot, &types));
    let facts = [
        ("schema", schema.to_string()),
        ("schema-id", "0".into()),
        ("partition-spec", "[]".into()),
        ("partition-spec-id", "0".into()),
        ("content", "data".into()),
    ];
    let manifest = avro_file("manifest_entry", entries.collect(), &facts)?;

    let listed = vec![
        ("manifest_path", 500, Datum::Text(address(&manifest_name))),
        ("manifest_length", 501, Datum::Long(manifest.len() as i64)),
        ("partition_spec_id", 502, Datum::Int(0)),
        ("content", 517, Datum::Int(0)),
        ("sequence_number", 515, Datum::Long(snapshot)),
        ("min_sequence_number", 516, Datum::Long(snapshot)),
        ("added_snapshot_id", 503, Datum::Long(snapshot)),
        ("added_files_count", 504, Datum::Int(files.len() as i32)),
        ("existing_files_count", 505, Datum::Int(0)),
        ("deleted_files_count", 506, Datum::Int(0)),
        ("added_rows_count", 512, Datum::Long(commit.rows() as i64)),
        ("existing_rows_count", 513, Datum::Long(0)),
        ("deleted_rows_count", 514, Datum::Long(0)),
    ];
    let facts = ["snapshot-id", "sequence-number"].map(|name| (name, snapshot.to_string()));
    let list = avro_file("manifest_file", vec![listed], &facts)?;

    let millis = version.shown.at * 1000;
    let mut metadata = json!({
        "format-version": 2,
        "table-uuid": version.table_id,
        "location": version.address,
        "last-sequence-number": snapshot,
        "last-updated-ms": millis,
        "last-column-id": spec.last_column_id,
        "current-schema-id": 0,
        "schemas": [schema],
        "default-spec-id": 0,
        "partition-specs": [{"spec-id": 0, "fields": []}],
        "last-partition-id": 999,
        "default-sort-order-id": 0,
        "sort-orders": [{"order-id": 0, "fields": []}],
        // Or another engine's clean-up would remove the files that lalian keeps for undo.
        "properties": {"gc.enabled": "false"},
    });
    // A table with no rows has no snapshot.
    if !files.is_empty() {
        metadata["current-snapshot-id"] = json!(snapshot);
        metadata["refs"] = json!({"main": {"snapshot-id": snapshot, "type": "branch"}});
        metadata["snapshots"] = json!([{
            "snapshot-id": snapshot,
            "sequence-number": snapshot,
            "timestamp-ms": millis,
            "schema-id": 0,
            "manifest-list": address(&list_name),
            "summary": {
                "operation": "overwrite",
                "total-records": commit.rows().to_string(),
                "total-data-files": files.len().to_string(),
            },
        }]);
    }
    Ok([
        (manifest_name, manifest),
        (list_name, list),
        (metadata_name, metadata.to_string().into_bytes()),
    ])
}

fn type_name(ty: ColumnType) -> String {
    match ty {
        ColumnType::TinyInt | ColumnType::SmallInt => "int".into(),
        ColumnType::BigInt => "long".into(),
        ColumnType::Void => "string".into(),
        _ => ty.to_string(),
    }
}

fn manifest_entry(
    entry: &FileEntry,
    table: &str,
    snapshot: i64,
    types: &HashMap<ColumnId, ColumnType>,
) -> Record {
    const ADDED: i32 = 1;
    let by_column = |first_id, ty, value: &dyn Fn(&ColumnStatistics) -> Option<Avro>| {
        let pairs = entry
            .columns
            .iter()
            .filter_map(|column| Some((column.id as i32, value(column)?)));
        Datum::Map(first_id, ty, pairs.collect())
    };
    let side = |side: usize| {
        move |column: &ColumnStatistics| {
            bound(&column.bounds.as_ref()?[side], *types.get(&column.id)?).map(Avro::Bytes)
        }
    };
    let rows = entry.rows() as i64;
    let file = vec![
        ("content", 134, Datum::Int(0)),
        (
            "file_path",
            100,
            Datum::Text(format!("{table}/{DATA}/{}.parquet", entry.name)),
        ),
        ("file_format", 101, Datum::Text("PARQUET".into())),
        ("partition", 102, Datum::Record(Vec::new())),
        ("record_count", 103, Datum::Long(rows)),
        ("file_size_in_bytes", 104, Datum::Long(entry.bytes as i64)),
        (
            "value_counts",
            109,
            by_column(119, "long", &|_| Some(Avro::Long(rows))),
        ),
        (
            "null_value_counts",
            110,
            by_column(121, "long", &|it| Some(Avro::Long(it.nulls as i64))),
        ),
        ("lower_bounds", 125, by_column(126, "bytes", &side(0))),
        ("upper_bounds", 128, by_column(129, "bytes", &side(1))),
    ];
    vec![
        ("status", 0, Datum::Int(ADDED)),
        ("snapshot_id", 1, Datum::Long(snapshot)),
        ("sequence_number", 3, Datum::Long(snapshot)),
        ("file_sequence_number", 4, Datum::Long(snapshot)),
        ("data_file", 2, Datum::Record(file)),
    ]
}

/// In what the specification calls its single-value serialization.
fn bound(stored: &str, ty: ColumnType) -> Option<Vec<u8>> {
    Some(match ty {
        ColumnType::String | ColumnType::Void => stored.into(),
        ColumnType::BigInt | ColumnType::Timestamp => {
            stored.parse::<i64>().ok()?.to_le_bytes().into()
        }
        ColumnType::Decimal { .. } => {
            let digits: i128 = stored.parse().ok()?;
            let sign_bits = digits.leading_zeros().max(digits.leading_ones());
            digits.to_be_bytes()[(sign_bits as usize - 1) / 8..].into()
        }
        _ => stored.parse::<i32>().ok()?.to_le_bytes().into(),
    })
}

/// Each field's name, its id in the specification, and its value. The schema is read off these.
type Record = Vec<(&'static str, i32, Datum)>;

enum Datum {
    Int(i32),
    Long(i64),
    Text(String),
    Record(Record),
    /// By column id. It has the field id of its key, which that of its value follows, and the type
    /// of its values.
    Map(i32, &'static str, Vec<(i32, Avro)>),
}

fn record_schema(name: &str, record: &[(&str, i32, Datum)]) -> Json {
    let fields = record.iter().map(|(name, id, datum)| {
        let ty = match datum {
            Datum::Int(_) => json!("int"),
            Datum::Long(_) => json!("long"),
            Datum::Text(_) => json!("string"),
            Datum::Record(inner) => record_schema(&format!("r{id}"), inner),
            Datum::Map(key, ty, _) => json!({"type": "array", "logicalType": "map", "items": {
                "type": "record",
                "name": format!("k{key}_v{}", key + 1),
                "fields": [{"name": "key", "type": "int", "field-id": key}, {"name": "value", "type": ty, "field-id": key + 1}],
            }}),
        };
        json!({"name": name, "type": ty, "field-id": id})
    });
    json!({"type": "record", "name": name, "fields": Vec::from_iter(fields)})
}

fn record_value(record: Record) -> Avro {
    let pair = |(key, value)| {
        Avro::Record(vec![
            ("key".into(), Avro::Int(key)),
            ("value".into(), value),
        ])
    };
    let fields = record.into_iter().map(|(name, _, datum)| {
        let value = match datum {
            Datum::Int(number) => Avro::Int(number),
            Datum::Long(number) => Avro::Long(number),
            Datum::Text(text) => Avro::String(text),
            Datum::Record(inner) => record_value(inner),
            Datum::Map(_, _, pairs) => Avro::Array(pairs.into_iter().map(pair).collect()),
        };
        (name.to_owned(), value)
    });
    Avro::Record(fields.collect())
}

fn avro_file(name: &str, records: Vec<Record>, facts: &[(&str, String)]) -> Result<Vec<u8>> {
    let schema = record_schema(name, records.first().map_or(&[], |record| record));
    let write = || {
        let schema = Schema::parse_str(&schema.to_string())?;
        // With no codec the header names none, and pyiceberg assumes one.
        let mut writer =
            Writer::with_codec(&schema, Vec::new(), Codec::Deflate(Default::default()))?;
        writer.add_user_metadata("format-version".into(), "2")?;
        for (name, value) in facts {
            writer.add_user_metadata((*name).into(), value)?;
        }
        writer.extend(records.into_iter().map(record_value))?;
        writer.into_inner()
    };
    write().map_err(unwritable)
}
