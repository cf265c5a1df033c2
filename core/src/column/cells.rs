//! Reads any flat Arrow array one [`Value`] at a time, and turns it into a column of a table's
//! type.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, RecordBatch, new_null_array};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, TimeUnit};

use super::builder::ColumnBuilder;
use super::types::ColumnType;
use super::value::Value;
use crate::day::{MICROS_PER_DAY, MICROS_PER_SECOND};
use crate::{Day, Error, Result, refuse};

type Getter<'a> = Box<dyn Fn(usize) -> Value<'a> + Sync + 'a>;

/// The values of one array.
pub struct Cells<'a> {
    nulls: Option<NullBuffer>,
    get: Getter<'a>,
}

fn primitive<'a, T: ArrowPrimitiveType>(
    array: &'a dyn Array,
    value: impl Fn(T::Native) -> Value<'a> + Sync + 'a,
) -> Getter<'a> {
    let values = array.as_primitive::<T>().values();
    Box::new(move |row| value(values[row]))
}

macro_rules! each {
    ($array:expr, $variant:ident) => {{
        let array = $array;
        Box::new(move |row| Value::$variant(array.value(row)))
    }};
}

impl<'a> Cells<'a> {
    pub fn of(array: &'a dyn Array) -> Result<Self> {
        use {DataType as A, TimeUnit::*};
        let int = |value: i32| Value::Int(value.into());
        let times = |factor: i64| move |value: i64| Value::Timestamp(value.saturating_mul(factor));
        let get: Getter<'a> = match *array.data_type() {
            A::Null => Box::new(|_| Value::Null),
            A::Boolean => each!(array.as_boolean(), Boolean),
            A::Int8 => primitive::<Int8Type>(array, move |value| int(value.into())),
            A::Int16 => primitive::<Int16Type>(array, move |value| int(value.into())),
            A::Int32 => primitive::<Int32Type>(array, int),
            A::Int64 => primitive::<Int64Type>(array, Value::Int),
            A::UInt8 => primitive::<UInt8Type>(array, move |value| int(value.into())),
            A::UInt16 => primitive::<UInt16Type>(array, move |value| int(value.into())),
            A::UInt32 => primitive::<UInt32Type>(array, |value| Value::Int(value.into())),
            A::UInt64 => primitive::<UInt64Type>(array, |value| Value::Decimal(value.into(), 0)),
            A::Float16 => primitive::<Float16Type>(array, |value| Value::Float(value.to_f32())),
            A::Float32 => primitive::<Float32Type>(array, Value::Float),
            A::Float64 => primitive::<Float64Type>(array, Value::Double),
            A::Decimal32(_, scale) => primitive::<Decimal32Type>(array, move |value| {
                Value::Decimal(value.into(), scale as u8)
            }),
            A::Decimal64(_, scale) => primitive::<Decimal64Type>(array, move |value| {
                Value::Decimal(value.into(), scale as u8)
            }),
            A::Decimal128(_, scale) => {
                primitive::<Decimal128Type>(array, move |value| Value::Decimal(value, scale as u8))
            }
            A::Utf8 => each!(array.as_string::<i32>(), Text),
            A::LargeUtf8 => each!(array.as_string::<i64>(), Text),
            A::Utf8View => each!(array.as_string_view(), Text),
            A::Binary => each!(array.as_binary::<i32>(), Bytes),
            A::LargeBinary => each!(array.as_binary::<i64>(), Bytes),
            A::BinaryView => each!(array.as_binary_view(), Bytes),
            A::FixedSizeBinary(_) => each!(array.as_fixed_size_binary(), Bytes),
            A::Date32 => primitive::<Date32Type>(array, |days| Value::Date(Day(days))),
            A::Date64 => primitive::<Date64Type>(array, times(1000)),
            A::Timestamp(Second, _) => {
                primitive::<TimestampSecondType>(array, times(MICROS_PER_SECOND))
            }
            A::Timestamp(Millisecond, _) => {
                primitive::<TimestampMillisecondType>(array, times(1000))
            }
            A::Timestamp(Microsecond, _) => {
                primitive::<TimestampMicrosecondType>(array, Value::Timestamp)
            }
            A::Timestamp(Nanosecond, _) => {
                whole_micros::<TimestampNanosecondType>(array, Value::Timestamp)?
            }
            A::Time32(Second) => primitive::<Time32SecondType>(array, |s| {
                Value::Time(i64::from(s) * MICROS_PER_SECOND)
            }),
            A::Time32(Millisecond) => {
                primitive::<Time32MillisecondType>(array, |ms| Value::Time(i64::from(ms) * 1000))
            }
            A::Time64(Microsecond) => primitive::<Time64MicrosecondType>(array, Value::Time),
            A::Time64(Nanosecond) => whole_micros::<Time64NanosecondType>(array, Value::Time)?,
            A::Dictionary(..) if array.as_any_dictionary().values().is_empty() => {
                Box::new(|_| Value::Null)
            }
            A::Dictionary(..) => {
                let dictionary = array.as_any_dictionary();
                let keys = dictionary.normalized_keys();
                let values = Self::of(dictionary.values())?;
                Box::new(move |row| values.get(keys[row]))
            }
            ref other => refuse!(Columns, "lalian cannot store the type {other}", other),
        };
        Ok(Self {
            nulls: array.nulls().cloned(),
            get,
        })
    }

    /// The values of every column of a batch.
    pub fn of_batch(batch: &'a RecordBatch) -> Result<Vec<Self>> {
        batch
            .columns()
            .iter()
            .map(|column| Self::of(column))
            .collect()
    }

    #[inline]
    pub fn get(&self, row: usize) -> Value<'a> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            Value::Null
        } else {
            (self.get)(row)
        }
    }
}

fn whole_micros<'a, T: ArrowPrimitiveType<Native = i64>>(
    array: &'a dyn Array,
    value: fn(i64) -> Value<'a>,
) -> Result<Getter<'a>> {
    if array
        .as_primitive::<T>()
        .iter()
        .flatten()
        .any(|nanos| nanos % 1000 != 0)
    {
        refuse!(
            Value,
            "it has times finer than a microsecond, which lalian does not round",
            hints = ["round them or make them strings"]
        );
    }
    Ok(primitive::<T>(array, move |nanos| value(nanos / 1000)))
}

/// The array as a column of type `ty`, with every value unchanged. `locate` adds the place to a
/// row's refusal.
pub fn convert(
    array: &ArrayRef,
    ty: ColumnType,
    locate: &dyn Fn(Option<usize>, Error) -> Error,
) -> Result<ArrayRef> {
    if *array.data_type() == ty.arrow() && is_in_range(array, ty) {
        return Ok(array.clone());
    }
    if array.logical_null_count() == array.len() {
        return Ok(new_null_array(&ty.arrow(), array.len()));
    }
    let cells = Cells::of(array).map_err(|error| locate(None, error))?;
    let mut builder = ColumnBuilder::new(ty, array.len());
    let texts = array.as_string_opt::<i32>();
    for row in 0..array.len() {
        match texts {
            Some(texts) if texts.is_valid(row) => builder.push_text(texts.value(row)),
            _ => builder.push(cells.get(row)),
        }
        .map_err(|error| locate(Some(row), error))?;
    }
    Ok(builder.finish())
}

/// Arrow's types hold more than Hive's: years past 9999, and digits past a decimal's precision.
fn is_in_range(array: &ArrayRef, ty: ColumnType) -> bool {
    fn all<T: ArrowPrimitiveType>(array: &ArrayRef, least: T::Native, greatest: T::Native) -> bool {
        array
            .as_primitive::<T>()
            .values()
            .iter()
            .fold(true, |all, value| all & (least..=greatest).contains(value))
    }
    let midnight = |day: Day| i64::from(day.0) * MICROS_PER_DAY;
    match ty {
        ColumnType::Date => all::<Date32Type>(array, Day::FIRST.0, Day::LAST.0),
        ColumnType::Timestamp => all::<TimestampMicrosecondType>(
            array,
            midnight(Day::FIRST),
            midnight(Day::LAST.next()) - 1,
        ),
        ColumnType::Decimal { precision, .. } => {
            let greatest = 10_i128.pow(precision.into()) - 1;
            all::<Decimal128Type>(array, -greatest, greatest)
        }
        _ => true,
    }
}
