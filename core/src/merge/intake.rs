//! Turns a source's batch into rows of the table: its columns, in its order and types, each with a
//! key.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, Int16Array, RecordBatch, new_null_array};
use arrow_schema::{DataType, Field};
use serde::{Deserialize, Serialize};

use super::timing::Timing;
use crate::column::mask::Secret;
use crate::column::number::Numeral;
use crate::column::types::ColumnType;
use crate::moment::Moment;
use crate::sort::{Order, pick_rows, rows_where};
use crate::table::bounds::Bounds;
use crate::table::header::Header;
use crate::table::options::folded;
use crate::table::spec::TableSpec;
use crate::terms::Control;
use crate::{Day, Error, Result, error, refuse};

/// Where a batch's rows came from, so that a refusal can point at one.
#[derive(Debug, Clone)]
pub struct Origin {
    pub source: String,
    position: Position,
    pub layer: Layer,
}

/// A load may be made of layers. For a key, a higher layer wins, and within one a delete wins over a
/// row of the same moment.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layer {
    pub number: u8,
    /// The rows say how their keys stood when the day ended, and leave its earlier changes alone.
    pub is_fix: bool,
    /// The rows are keys to delete.
    pub deletes: bool,
}

impl Layer {
    fn rank(self) -> i16 {
        i16::from(self.number) << 2 | i16::from(self.is_fix) << 1 | i16::from(self.deletes)
    }

    pub(crate) fn of_rank(rank: i16) -> Self {
        Self {
            number: (rank >> 2) as u8,
            is_fix: rank & 2 != 0,
            deletes: rank & 1 != 0,
        }
    }
}

#[derive(Debug, Clone)]
enum Position {
    /// The line on which each row starts.
    Lines(Vec<u64>),
    /// How many rows of the source came before the batch.
    After(u64),
}

impl Origin {
    pub fn rows_after(source: &str, rows: u64) -> Self {
        Self {
            source: source.to_owned(),
            position: Position::After(rows),
            layer: Layer::default(),
        }
    }

    pub fn lines(source: &str, lines: Vec<u64>) -> Self {
        Self {
            source: source.to_owned(),
            position: Position::Lines(lines),
            layer: Layer::default(),
        }
    }

    /// That of some of the rows.
    #[must_use]
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        Self {
            source: self.source.clone(),
            position: match &self.position {
                Position::Lines(lines) => Position::Lines(lines[rows].to_vec()),
                Position::After(before) => Position::After(before + rows.start as u64),
            },
            layer: self.layer,
        }
    }

    pub fn place(&self, row: usize) -> String {
        match &self.position {
            Position::Lines(lines) => format!("{}, line {}", self.source, lines[row]),
            Position::After(before) => format!("{}, row {}", self.source, before + row as u64 + 1),
        }
    }

    /// Adds the place of a column's row to an error.
    pub fn locator<'a>(&'a self, column: &'a str) -> impl Fn(Option<usize>, Error) -> Error + 'a {
        move |row, error| {
            error.at(format_args!(
                "{}, column {column}",
                row.map_or_else(|| self.source.clone(), |row| self.place(row))
            ))
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Intake {
    spec: TableSpec,
    positions: HashMap<String, usize>,
    drop_null_keys: bool,
    pub timing: Option<Timing>,
    /// It stays in this process.
    #[serde(skip)]
    pub secret: Option<Secret>,
}

impl Intake {
    pub fn new(spec: &TableSpec, drop_null_keys: bool) -> Self {
        let positions = spec.positions_by_name();
        Self {
            spec: spec.clone(),
            positions,
            drop_null_keys,
            timing: None,
            secret: None,
        }
    }

    /// The rows of a load: the table's columns, the rank of the row's [`Layer`], and its moment
    /// unless all have the same. They are ordered by key and moment.
    pub fn order(&self) -> Order {
        let rank = Field::new("", DataType::Int16, false);
        let moment = Field::new("", ColumnType::Timestamp.arrow(), false);
        let is_timed = self.timing.is_some();
        Order {
            schema: self
                .spec
                .schema_with([rank].into_iter().chain(is_timed.then_some(moment))),
            key: self.spec.key.clone(),
            then_by: is_timed.then_some(self.spec.columns.len() + 1),
        }
    }

    /// The table's columns that a source has, which must include the key.
    pub fn positions(&self, header: &Header) -> Result<BTreeSet<usize>> {
        let mut names = BTreeMap::new();
        for (name, _) in &header.columns {
            if let Some(&column) = self.positions.get(&folded(name))
                && let Some(other) = names.insert(column, name)
            {
                refuse!(
                    Columns,
                    "{source} has both {other} and {name}, which are two names of one column",
                    hints = ["keep one"],
                    source = header.source,
                    other,
                    name
                );
            }
        }
        let present = BTreeSet::from_iter(names.into_keys());
        match self
            .spec
            .key
            .iter()
            .find(|column| !present.contains(column))
        {
            Some(&column) => refuse!(
                Columns,
                "{source} lacks the key column {name}",
                hints = [
                    "for a file with no header or an unusual separator, give {columns} or \
                     {delimiter}"
                ],
                source = header.source,
                name = self.spec.columns[column].name,
                columns = Control::Columns,
                delimiter = Control::Delimiter
            ),
            None => Ok(present),
        }
    }

    /// The batch's rows in the table's columns. Other columns are left out.
    pub fn admit(
        &self,
        batch: &RecordBatch,
        origin: &Origin,
    ) -> Result<(RecordBatch, InputStatistics)> {
        let all = self.typed(batch, origin)?;
        let rows = self.with_keys(&all, origin)?;
        let mut statistics = InputStatistics::of(&self.spec, &rows, all.num_rows());
        statistics.has_fixes = origin.layer.is_fix && self.spec.changed_at.is_some();
        if self.timing.is_some() {
            let moments: &Bounds = all.column(all.num_columns() - 1).as_primitive();
            let day = |&micros: &i64| Moment(micros).day();
            for run in moments.values().chunk_by(|a, b| day(a) == day(b)) {
                *statistics.by_day.entry(day(&run[0])).or_default() += run.len() as u64;
            }
        }
        Ok((rows, statistics))
    }

    fn typed(&self, batch: &RecordBatch, origin: &Origin) -> Result<RecordBatch> {
        let mut columns: Vec<Option<ArrayRef>> = vec![None; self.spec.columns.len()];
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            if let Some(&at) = self.positions.get(&folded(field.name())) {
                let column = &self.spec.columns[at];
                let locate = origin.locator(field.name());
                // Such a column may take any type later, which would change its values.
                if column.ty == ColumnType::Void && array.logical_null_count() < array.len() {
                    return Err(locate(
                        None,
                        error!(
                            Value,
                            "a column of type void holds only NULL",
                            hints = ["give it another with {types}"],
                            types = Control::Types
                        ),
                    ));
                }
                columns[at] = Some(column.take(array, self.secret.as_ref(), &locate)?);
            }
        }
        if origin.layer.deletes
            && self
                .spec
                .key
                .iter()
                .any(|&column| columns[column].is_none())
        {
            refuse!(
                Columns,
                "{source} lists deletes under another key than the table's",
                hints = [
                    "merge the day into a table with that key, and change the key afterwards with \
                     {alter}"
                ],
                source = origin.source,
                alter = Control::Alter
            );
        }
        let changed_at = self.spec.changed_at.and_then(|at| columns[at].as_ref());
        let moments = match &self.timing {
            Some(timing) => Some(timing.moments(&self.spec, batch, changed_at, origin)?),
            None => None,
        };
        let columns = columns.into_iter().zip(&self.spec.columns);
        let mut nulls = HashMap::new();
        let columns = columns.map(|(array, column)| {
            array.unwrap_or_else(|| {
                let of_type = nulls.entry(column.ty.arrow());
                of_type
                    .or_insert_with_key(|ty| new_null_array(ty, batch.num_rows()))
                    .clone()
            })
        });
        // A daily table has no earlier changes for a fix to leave alone.
        let layer = Layer {
            is_fix: origin.layer.is_fix && self.spec.changed_at.is_some(),
            ..origin.layer
        };
        let mut columns = Vec::from_iter(columns);
        columns.push(Arc::new(Int16Array::from_value(
            layer.rank(),
            batch.num_rows(),
        )));
        columns.extend(moments.map(|moments| Arc::new(moments) as ArrayRef));
        Ok(RecordBatch::try_new(self.order().schema, columns)?)
    }

    /// Refuses a row with NULL in its key, or drops it.
    fn with_keys(&self, rows: &RecordBatch, origin: &Origin) -> Result<RecordBatch> {
        if self
            .spec
            .key
            .iter()
            .all(|&column| rows.column(column).null_count() == 0)
        {
            return Ok(rows.clone());
        }
        let null_in = |row| {
            self.spec
                .key
                .iter()
                .find(|&&column| rows.column(column).is_null(row))
        };
        if !self.drop_null_keys
            && let Some((row, &column)) =
                (0..rows.num_rows()).find_map(|row| Some((row, null_in(row)?)))
        {
            refuse!(
                NullKey,
                "{place}: the key column {name} is NULL",
                hints = [
                    "correct the row",
                    "merge with {drop_null_keys} to drop such rows"
                ],
                place = origin.place(row),
                name = self.spec.columns[column].name,
                drop_null_keys = Control::DropNullKeys
            );
        }
        let kept = rows_where(rows.num_rows(), |row| null_in(row).is_none());
        pick_rows(rows, &kept)
    }
}

/// What must be known of a whole load before any of its keys can be settled.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct InputStatistics {
    pub read: u64,
    pub dropped_null_keys: u64,
    /// The rows read for each day, where rows have moments.
    pub(crate) by_day: BTreeMap<Day, u64>,
    pub(crate) has_fixes: bool,
    /// The string columns of `--order-by` that hold a number, and those that hold other text.
    pub(crate) with_numbers: BTreeSet<usize>,
    pub(crate) with_words: BTreeSet<usize>,
}

impl InputStatistics {
    fn of(spec: &TableSpec, rows: &RecordBatch, read: usize) -> Self {
        let with = |is_number: bool| {
            let has = |column: &usize| {
                let texts = rows.column(*column).as_string_opt::<i32>();
                texts
                    .into_iter()
                    .flatten()
                    .flatten()
                    .any(|text| Numeral::parse(text).is_some() == is_number)
            };
            spec.order_by.iter().copied().filter(has).collect()
        };
        Self {
            read: read as u64,
            dropped_null_keys: (read - rows.num_rows()) as u64,
            with_numbers: with(true),
            with_words: with(false),
            ..Self::default()
        }
    }

    /// The rows that were admitted.
    pub fn kept(&self) -> u64 {
        self.read - self.dropped_null_keys
    }

    pub fn absorb(&mut self, other: Self) {
        self.read += other.read;
        self.dropped_null_keys += other.dropped_null_keys;
        for (day, read) in other.by_day {
            *self.by_day.entry(day).or_default() += read;
        }
        self.has_fixes |= other.has_fixes;
        self.with_numbers.extend(other.with_numbers);
        self.with_words.extend(other.with_words);
    }
}
