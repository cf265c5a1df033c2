//! A table's intervals as conditions in SQL. The caller quotes names and literals for its dialect.

use super::convention::OpenEnd;
use super::options::{Interval, Timestamps};
use super::spec::TableSpec;
use crate::column::types::ColumnType;
use crate::moment::Moment;

/// Makes a literal of a type from its text.
pub type Literal<'a> = &'a dyn Fn(&str, ColumnType) -> String;

impl TableSpec {
    /// The type that files have for a column of this one.
    pub fn stored_type(&self, ty: ColumnType) -> ColumnType {
        if ty == ColumnType::Timestamp && self.timestamps == Timestamps::String {
            ColumnType::String
        } else {
            ty
        }
    }

    /// A moment as a literal of the interval columns' type.
    pub fn sql_bound(&self, moment: Moment, literal: Literal) -> String {
        let convention = &self.convention;
        let ty = self.stored_type(convention.column_type());
        literal(&convention.spell(moment), ty)
    }

    /// The condition that a row is open, given its end column.
    pub fn sql_is_open(&self, end: &str, literal: Literal) -> String {
        match &self.convention.open_end {
            OpenEnd::Null => format!("{end} is null"),
            OpenEnd::At(moment) => format!("{end} = {}", self.sql_bound(*moment, literal)),
            OpenEnd::Token(token) => format!("{end} = {}", literal(token, ColumnType::String)),
        }
    }

    /// The condition that a row holds at `bound`, an expression of the interval columns' type.
    pub fn sql_holds_at(&self, [start, end]: [&str; 2], bound: &str, literal: Literal) -> String {
        let lasts = match self.convention.interval {
            Interval::Closed => format!("{end} >= {bound}"),
            Interval::HalfOpen => format!("{end} > {bound}"),
        };
        match self.convention.open_end {
            OpenEnd::At(_) => format!("{start} <= {bound} and {lasts}"),
            _ => format!(
                "{start} <= {bound} and ({lasts} or {})",
                self.sql_is_open(end, literal)
            ),
        }
    }
}
