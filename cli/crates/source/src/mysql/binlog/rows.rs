//! Cuts a rows event into the bytes of each value, by the table map that came before it.

use std::borrow::Cow;

use mysql::consts::ColumnType as Wire;

use super::cursor::{Bitmap, Cursor};
use super::packed::Decimal;

/// A column's type, as far as a table map tells it.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Field {
    /// With its bytes.
    Integer(u8),
    Float,
    Double,
    Decimal(Decimal),
    Bit,
    Year,
    Date,
    /// These three have their digits after the second.
    Time(u8),
    DateTime(u8),
    Timestamp(u8),
    /// These three are as MySQL 5.5 stored them.
    OldTime,
    OldDateTime,
    OldTimestamp,
    /// CHAR or BINARY, without its padding.
    Fixed,
    /// Any other text or bytes.
    Varying,
    /// The same, behind MariaDB's header of compression.
    Compressed,
    Enum,
    Set,
    Json,
}

#[derive(Clone, Copy)]
enum Width {
    Bytes(usize),
    /// The value follows its length, which takes so many bytes.
    Prefixed(usize),
}

/// How a table's rows were written at one moment.
pub struct TableMap {
    pub fields: Vec<Field>,
    widths: Vec<Width>,
}

impl TableMap {
    /// From the part of the event that follows the table's name.
    pub fn parse(mut event: Cursor) -> Option<Self> {
        let types = event.packed_bytes()?;
        let mut details = Cursor(event.packed_bytes()?);
        let columns = types.iter().map(|&ty| column(ty, &mut details));
        let (fields, widths) = columns.collect::<Option<_>>()?;
        details.0.is_empty().then_some(Self { fields, widths })
    }
}

fn column(ty: u8, details: &mut Cursor) -> Option<(Field, Width)> {
    use Width::{Bytes, Prefixed};
    use Wire::*;
    const BLOB_COMPRESSED: u8 = 140;
    const VARCHAR_COMPRESSED: u8 = 141;
    let up_to = |longest: usize| Prefixed(if longest > 255 { 2 } else { 1 });
    let blob = |details: &mut Cursor| details.size(1).filter(|size| (1..=4).contains(size));
    let with_fraction = |field: fn(u8) -> Field, whole: usize, digits: u8| {
        (digits <= 6).then(|| {
            (
                field(digits),
                Bytes(whole + usize::from(digits.div_ceil(2))),
            )
        })
    };
    let integer = |bytes| (Field::Integer(bytes), Bytes(bytes.into()));
    Some(match ty.try_into() {
        Err(_) if ty == BLOB_COMPRESSED => (Field::Compressed, Prefixed(blob(details)?)),
        Err(_) if ty == VARCHAR_COMPRESSED => (Field::Compressed, up_to(details.size(2)?)),
        Ok(MYSQL_TYPE_TINY) => integer(1),
        Ok(MYSQL_TYPE_SHORT) => integer(2),
        Ok(MYSQL_TYPE_INT24) => integer(3),
        Ok(MYSQL_TYPE_LONG) => integer(4),
        Ok(MYSQL_TYPE_LONGLONG) => integer(8),
        Ok(MYSQL_TYPE_FLOAT) => details.byte().and(Some((Field::Float, Bytes(4))))?,
        Ok(MYSQL_TYPE_DOUBLE) => details.byte().and(Some((Field::Double, Bytes(8))))?,
        Ok(MYSQL_TYPE_NEWDECIMAL) => {
            let decimal = Decimal::new(details.byte()?, details.byte()?)?;
            (Field::Decimal(decimal), Bytes(decimal.width()))
        }
        Ok(MYSQL_TYPE_BIT) => {
            let bits = details.size(1)? + 8 * details.size(1)?;
            (bits <= 64).then_some((Field::Bit, Bytes(bits.div_ceil(8))))?
        }
        Ok(MYSQL_TYPE_YEAR) => (Field::Year, Bytes(1)),
        Ok(MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE) => (Field::Date, Bytes(3)),
        Ok(MYSQL_TYPE_TIME2) => with_fraction(Field::Time, 3, details.byte()?)?,
        Ok(MYSQL_TYPE_DATETIME2) => with_fraction(Field::DateTime, 5, details.byte()?)?,
        Ok(MYSQL_TYPE_TIMESTAMP2) => with_fraction(Field::Timestamp, 4, details.byte()?)?,
        Ok(MYSQL_TYPE_TIME) => (Field::OldTime, Bytes(3)),
        Ok(MYSQL_TYPE_DATETIME) => (Field::OldDateTime, Bytes(8)),
        Ok(MYSQL_TYPE_TIMESTAMP) => (Field::OldTimestamp, Bytes(4)),
        Ok(MYSQL_TYPE_VARCHAR) => (Field::Varying, up_to(details.size(2)?)),
        Ok(MYSQL_TYPE_BLOB | MYSQL_TYPE_GEOMETRY | MYSQL_TYPE_VECTOR) => {
            (Field::Varying, Prefixed(blob(details)?))
        }
        Ok(MYSQL_TYPE_JSON) => (Field::Json, Prefixed(blob(details)?)),
        Ok(MYSQL_TYPE_STRING) => {
            // The real type, in which two inverted bits are the length's highest.
            let real = details.byte()?;
            let length = details.size(1)? | usize::from(!real & 0x30) << 4;
            match (real | 0x30).try_into() {
                Ok(MYSQL_TYPE_STRING) => (Field::Fixed, up_to(length)),
                Ok(MYSQL_TYPE_ENUM) if length <= 2 => (Field::Enum, Bytes(length)),
                Ok(MYSQL_TYPE_SET) if length <= 8 => (Field::Set, Bytes(length)),
                _ => return None,
            }
        }
        _ => return None,
    })
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Operation {
    Insert,
    Update,
    Delete,
}

/// One kind of rows event.
#[derive(Clone, Copy)]
pub struct RowsKind {
    pub operation: Operation,
    has_extra_header: bool,
    is_compressed: bool,
    /// Its JSON values may be lists of edits.
    is_partial: bool,
}

impl RowsKind {
    pub fn of(event_type: u8) -> Option<Self> {
        use Operation::*;
        Some(Self {
            operation: match event_type {
                23 | 30 | 166 | 169 => Insert,
                24 | 31 | 39 | 167 | 170 => Update,
                25 | 32 | 168 | 171 => Delete,
                _ => return None,
            },
            has_extra_header: matches!(event_type, 30..=39 | 169..),
            is_compressed: event_type >= 166,
            is_partial: event_type == 39,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cell<'a> {
    /// The image leaves the column out.
    Absent,
    Null,
    Value(&'a [u8]),
    /// Edits to the JSON document of the before-image.
    Edits(&'a [u8]),
}

/// A row's change. The image that it does not have is empty.
pub struct Row<'a> {
    pub before: &'a [Cell<'a>],
    pub after: &'a [Cell<'a>],
}

/// Those that an image has.
#[derive(Clone, Copy)]
struct Columns<'a> {
    bitmap: Bitmap<'a>,
    count: usize,
}

pub struct RowsEvent<'a> {
    kind: RowsKind,
    map: &'a TableMap,
    before: Option<Columns<'a>>,
    after: Option<Columns<'a>>,
    rows: Cow<'a, [u8]>,
}

impl<'a> RowsEvent<'a> {
    /// From the part of the event that follows the table's id and the flags.
    pub fn parse(kind: RowsKind, mut event: Cursor<'a>, map: &'a TableMap) -> Option<Self> {
        if kind.has_extra_header {
            let length = event.size(2)?;
            event.take(length.checked_sub(2)?)?;
        }
        let count = event.packed().filter(|&count| count == map.fields.len())?;
        let mut columns = |unless| {
            if kind.operation == unless {
                return Some(None);
            }
            let bitmap = event.bitmap(count)?;
            let count = (0..count).filter(|&column| bitmap.has(column)).count();
            Some(Some(Columns { bitmap, count }))
        };
        Some(Self {
            kind,
            map,
            before: columns(Operation::Insert)?,
            after: columns(Operation::Delete)?,
            rows: if kind.is_compressed {
                event.inflate()?.into()
            } else {
                event.0.into()
            },
        })
    }

    /// Whether each image has the column.
    pub fn has(&self, column: usize) -> bool {
        self.before
            .iter()
            .chain(&self.after)
            .all(|image| image.bitmap.has(column))
    }

    /// Hands over some rows at a time.
    pub fn for_each(&self, mut take: impl FnMut(&[Row]) -> Option<()>) -> Option<()> {
        const CELLS_AT_A_TIME: usize = 4096;
        let width = self.map.fields.len();
        let [before, after] = [self.before, self.after].map(|image| image.map_or(0, |_| width));
        let mut bytes = Cursor(&self.rows);
        while !bytes.0.is_empty() {
            let mut cells = Vec::with_capacity(CELLS_AT_A_TIME + before + after);
            while let left @ 1.. = bytes.0.len()
                && cells.len() < CELLS_AT_A_TIME
            {
                self.row(&mut bytes, &mut cells)?;
                // Images of no columns would never end.
                if bytes.0.len() == left || width == 0 {
                    return None;
                }
            }
            let rows = cells.chunks(before + after).map(|cells| Row {
                before: &cells[..before],
                after: &cells[before..],
            });
            take(&Vec::from_iter(rows))?;
        }
        Some(())
    }

    /// Adds the cells of its images.
    #[inline]
    fn row<'r>(&self, bytes: &mut Cursor<'r>, cells: &mut Vec<Cell<'r>>) -> Option<()> {
        const PARTIAL_JSON: usize = 1;
        if let Some(columns) = self.before {
            self.image(bytes, columns, cells)?;
        }
        let Some(columns) = self.after else {
            return Some(());
        };
        if !self.kind.is_partial || bytes.packed()? & PARTIAL_JSON == 0 {
            return self.image(bytes, columns, cells);
        }
        let fields = &self.map.fields;
        let documents = (0..fields.len()).filter(|&column| fields[column] == Field::Json);
        let edited = bytes.bitmap(documents.clone().count())?;
        let start = cells.len();
        self.image(bytes, columns, cells)?;
        for (bit, column) in documents.enumerate() {
            if let (true, Cell::Value(edits)) = (edited.has(bit), cells[start + column]) {
                cells[start + column] = Cell::Edits(edits);
            }
        }
        Some(())
    }

    #[inline]
    fn image<'r>(
        &self,
        bytes: &mut Cursor<'r>,
        columns: Columns,
        cells: &mut Vec<Cell<'r>>,
    ) -> Option<()> {
        let widths = &self.map.widths;
        let mut rest = *bytes;
        let nulls = rest.bitmap(columns.count)?;
        let has_all = columns.count == widths.len();
        let mut present = 0;
        let start = cells.len();
        cells.resize(start + widths.len(), Cell::Absent);
        for (column, (cell, width)) in cells[start..].iter_mut().zip(widths).enumerate() {
            if has_all || columns.bitmap.has(column) {
                *cell = match *width {
                    _ if nulls.has(present) => Cell::Null,
                    Width::Bytes(count) => Cell::Value(rest.take(count)?),
                    Width::Prefixed(count) => Cell::Value(rest.prefixed(count)?),
                };
                present += 1;
            }
        }
        *bytes = rest;
        Some(())
    }
}
