//! JSON Lines, in and out. On the way in a number keeps its digits, and a nested value its JSON
//! text.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, RecordBatch};
use encoding_rs::Encoding;
use lalian_core::engine::column::{Cells, Value};
use lalian_core::engine::error::quoted;
use lalian_core::engine::limits::{COLUMNS, ROW_BYTES};
use lalian_core::engine::merge::Origin;
use lalian_core::engine::table::{Header, folded};
use lalian_core::{Result, error, refuse};
use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::text::decode;
use super::{Input, InputFile, Take};

#[derive(serde::Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's members in their order, doubled ones included.
type Members<'a> = Vec<(Text<'a>, &'a RawValue)>;

struct MembersVisitor;

impl<'de> Visitor<'de> for MembersVisitor {
    type Value = Members<'de>;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}

fn each_object(
    file: &InputFile,
    encoding: &'static Encoding,
    mut take: impl FnMut(u64, usize, Members) -> Result<()>,
) -> Result<()> {
    let name = &file.name;
    let mut pending = String::new();
    let mut number = 0;
    decode(file, encoding, |text, is_last| {
        let whole = if is_last {
            Some(text.len())
        } else {
            text.rfind('\n').map(|end| end + 1)
        };
        let whole = whole.map_or(0, |whole| pending.len() + whole);
        pending.push_str(text);
        for line in pending[..whole].lines() {
            number += 1;
            if line.trim().is_empty() {
                continue;
            }
            if number == 1 && line.trim_start().starts_with('[') {
                refuse!(
                    Input,
                    "{name}, line 1: the file is a JSON array, and JSON Lines has one object on \
                     each line",
                    hints = ["convert it with jq -c '.[]'"],
                    name
                );
            }
            let mut json = serde_json::Deserializer::from_str(line);
            let members = json
                .deserialize_map(MembersVisitor)
                .and_then(|members| json.end().map(|()| members));
            let members = members.map_err(|why| {
                // The parser has seen this line alone, so it calls it line 1.
                let why = why.to_string().replace("line 1 column", "character");
                error!(
                    Input,
                    "{name}, line {number}: {why}",
                    hints = ["JSON Lines has one whole object on each line"],
                    name,
                    number,
                    why
                )
            })?;
            take(number, line.len(), members)?;
        }
        pending.drain(..whole);
        if pending.len() > ROW_BYTES {
            refuse!(
                Limit,
                "{name}, line {number}: the line is longer than the limit of {limit} MiB",
                name,
                number = number + 1,
                limit = ROW_BYTES >> 20
            );
        }
        Ok(ControlFlow::Continue(()))
    })
}

/// The columns of a file, which are all the members that any of its lines has.
#[derive(Default)]
struct Columns {
    names: Vec<String>,
    positions: HashMap<String, usize>,
}

impl Columns {
    fn find(&self, name: &str) -> Option<usize> {
        self.positions
            .get(name)
            .or_else(|| self.positions.get(&folded(name)))
            .copied()
    }

    fn add(&mut self, name: &str) {
        self.positions.extend([
            (name.to_owned(), self.names.len()),
            (folded(name), self.names.len()),
        ]);
        self.names.push(name.to_owned());
    }
}

pub fn open_lines(file: &InputFile, encoding: &'static Encoding) -> Result<Input> {
    let mut columns = Columns::default();
    let mut last_seen = HashMap::new();
    each_object(file, encoding, |line, _, members| {
        for (Text(name), _) in members {
            if columns.find(&name).is_none() {
                columns.add(&name);
            }
            if columns.names.len() > COLUMNS {
                refuse!(
                    Limit,
                    "{name}, line {line}: the objects have more than {columns} different members",
                    name = file.name,
                    line,
                    columns = COLUMNS
                );
            }
            if last_seen.insert(columns.find(&name), line) == Some(line) {
                refuse!(
                    Input,
                    "{name}, line {line}: the object has {name} twice",
                    hints = ["keep one"],
                    name = quoted(name),
                    line
                );
            }
        }
        Ok(())
    })?;
    let header = Header {
        omits_nulls: true,
        ..Header::of_text(&file.name, columns.names.clone())
    };
    let file = file.clone();
    let split = Box::new(move |take: Take| read_lines(&file, encoding, &columns, take));
    Ok(Input::new(vec![header], vec![split]))
}

fn read_lines(
    file: &InputFile,
    encoding: &'static Encoding,
    columns: &Columns,
    take: Take,
) -> Result<()> {
    const BATCH_BYTES: usize = 2 << 20;
    let mut builders: Vec<_> = columns
        .names
        .iter()
        .map(|_| StringBuilder::with_capacity(0, 0))
        .collect();
    let mut lines = Vec::new();
    let mut bytes = 0;
    let mut hand_over = |builders: &mut [StringBuilder], lines: Vec<u64>| {
        if lines.is_empty() {
            return Ok(());
        }
        let arrays = builders
            .iter_mut()
            .map(|builder| Arc::new(builder.finish()) as ArrayRef);
        take(
            RecordBatch::try_from_iter(columns.names.iter().zip(arrays))?,
            Origin::lines(&file.name, lines),
        )
    };
    each_object(file, encoding, |line, length, members| {
        if members.is_empty() {
            return Ok(());
        }
        let mut values = vec![None; builders.len()];
        for (Text(name), raw) in members {
            let column = columns
                .find(&name)
                .ok_or_else(|| file.unreadable("it changed while it was read"))?;
            values[column] = match raw.get() {
                "null" => None,
                string if string.starts_with('"') => Some(
                    serde_json::from_str::<Text>(string)
                        .map_err(|why| {
                            error!(
                                Input,
                                "{name}, line {line}: {why}",
                                name = file.name,
                                line,
                                why
                            )
                        })?
                        .0,
                ),
                other => Some(other.into()),
            };
        }
        builders
            .iter_mut()
            .zip(values)
            .for_each(|(builder, value)| builder.append_option(value));
        lines.push(line);
        bytes += length + 4 * builders.len();
        if bytes >= BATCH_BYTES {
            bytes = 0;
            hand_over(&mut builders, std::mem::take(&mut lines))?;
        }
        Ok(())
    })?;
    hand_over(&mut builders, lines)
}

/// A value as JSON. Decimals are strings, since most readers would make a float of a number.
pub fn to_json(value: Value<'_>) -> serde_json::Value {
    match value {
        Value::Null => serde_json::Value::Null,
        Value::Boolean(value) => value.into(),
        Value::Int(value) => value.into(),
        Value::Double(number) if number.is_finite() => number.into(),
        Value::Float(number) if number.is_finite() => value
            .to_string()
            .parse::<f64>()
            .unwrap_or(number.into())
            .into(),
        other => other.to_string().into(),
    }
}

/// Writes each row as an object on a line.
pub fn write_lines(batch: &RecordBatch, out: &mut String) -> Result<()> {
    use fmt::Write;
    let names = batch
        .schema_ref()
        .fields()
        .iter()
        .map(|field| serde_json::Value::from(field.name().as_str()).to_string());
    let columns: Vec<_> = names.zip(Cells::of_batch(batch)?).collect();
    for row in 0..batch.num_rows() {
        for (position, (name, cells)) in columns.iter().enumerate() {
            // Writing to a string cannot fail.
            _ = write!(
                out,
                "{}{name}:{}",
                if position == 0 { '{' } else { ',' },
                to_json(cells.get(row))
            );
        }
        out.push_str("}\n");
    }
    Ok(())
}
