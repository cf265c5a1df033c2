//! Delta detection and the zipper merge (SCD type 2) on Arrow columns, with no IO, clock or thread.
//!
//! A table is a function of its loads, one a day. Any sequence of merges and rollbacks gives
//! exactly the rows that a clean build of the surviving loads, in day order, gives.
//!
//! ```
//! use lalian_core::{MemoryTable, Merge, Options, Rows, to_csv};
//!
//! let mut table = MemoryTable::new(Options::with_key(["id"]));
//! // The second of March comes late.
//! for (day, status) in [("2026-03-01", "unpaid"), ("2026-03-03", "unpaid"), ("2026-03-02", "frozen")] {
//!     table.merge(&Rows::from_csv(&format!("id,status\n1,{status}"))?, &Merge::delta(day.parse()?))?;
//! }
//! assert_eq!(to_csv(&table.all()?)?, "\
//! id,status,start_time,end_time
//! 1,unpaid,2026-03-01,2026-03-01
//! 1,frozen,2026-03-02,2026-03-02
//! 1,unpaid,2026-03-03,9999-12-31
//! ");
//! # Ok::<(), lalian_core::Error>(())
//! ```

// The model that the tests share with the table on disk names this crate as its users do.
#[cfg(test)]
extern crate self as lalian_core;

mod alter;
#[cfg(feature = "arrow2")]
pub mod arrow2;
mod choice;
mod column;
mod day;
mod error;
mod journal;
#[cfg(feature = "js")]
mod js;
mod key;
#[cfg(test)]
mod law;
mod limits;
mod memory;
mod merge;
mod migration;
mod moment;
mod read;
mod rows;
mod sort;
mod table;
mod terms;
mod text;
mod window;

pub use day::Day;
pub use error::{Code, Error, Result};
pub use memory::MemoryTable;
pub use merge::rollback::Rollback;
pub use merge::{Merge, Summary};
pub use read::audit::{Problem, ProblemKind};
pub use read::diff::{Change, ChangeKind, Diff};
pub use rows::Rows;
pub use table::ledger::{Counts, Gap, Kind, Log, LogEntry};
pub use table::options::Options;
pub use text::writer::to_csv;

/// What lalian's own front ends build on. It is no part of the public interface, and any release
/// may change it.
#[doc(hidden)]
pub mod engine {
    #[cfg(feature = "js")]
    pub mod js {
        pub use crate::js::*;
    }

    pub mod alter {
        pub use crate::alter::erase::{Erased, Erasure, KeyTexts, KnownKeys};
        pub use crate::alter::expire::Expiry;
        pub use crate::alter::request::Alteration;
        pub use crate::alter::{Altered, Extent, Rewrite, Rewritten};
    }

    pub mod choice {
        pub use crate::choice::Choice;
    }

    pub mod column {
        pub use crate::column::builder::ColumnBuilder;
        pub use crate::column::cells::{Cells, convert};
        pub use crate::column::mask::{Mask, MaskRule, Secret};
        pub use crate::column::number::Numeral;
        pub use crate::column::retype::retype;
        pub use crate::column::types::ColumnType;
        pub use crate::column::value::Value;
    }

    pub mod day {
        pub use crate::day::{MICROS_PER_DAY, MICROS_PER_SECOND, parse_timestamp};
        pub use crate::moment::Moment;
    }

    pub mod error {
        pub use crate::error::{Details, Fill, Hint, quoted, without_password};
    }

    pub mod migration {
        pub use crate::migration::OtherTableReader;
        pub use crate::migration::classic::Classic;
        pub use crate::migration::compare::{Disagreement, disagreements};
        pub use crate::migration::repair::{Repair, repair};
    }

    pub mod journal {
        pub use crate::journal::{Images, Journal, LoadPart};
    }

    pub mod key {
        pub use crate::key::{Key, KeyRange, Keys};
        pub use crate::window::{OneKeyPiece, Share, Window};
    }

    pub mod limits {
        pub use crate::limits::{COLUMNS, ROW_BYTES};
    }

    pub mod merge {
        pub use crate::merge::changes::{Changes, Edits, EditsByPart, MergeCounts, Sweep};
        pub use crate::merge::intake::{InputStatistics, Layer, Origin};
        pub use crate::merge::reconcile::{Discrepancy, keys_absent};
        pub use crate::merge::rollback::DroppedLoad;
        pub use crate::merge::undo::{Operation, Undo, count_versions};
        pub use crate::merge::{HeavyKey, Plan, is_mass_delete};
    }

    pub mod read {
        pub use crate::read::audit::audit;
        pub use crate::read::diff::diff;
        pub use crate::read::select::{DayFilter, Selection};
    }

    pub mod sort {
        pub use crate::sort::{
            IN_TURN, MakeColumns, Order, concat, detached, pick, pick_rows, rows_where, slices,
        };
    }

    pub mod table {
        pub use crate::table::bounds::{BoundRuns, Bounds};
        pub use crate::table::column_ids::{ColumnId, ColumnIds, END_ID};
        pub use crate::table::convention::{Convention, Resolution};
        pub use crate::table::evolve::evolve;
        pub use crate::table::header::Header;
        pub use crate::table::ledger::{Approximation, Horizon, Ledger, LoadRecord};
        pub use crate::table::option_list::{
            COLUMN_OPTIONS, CONVENTION_OPTIONS, Slot, TableOption, table_options,
        };
        pub use crate::table::options::{
            DayFormat, Interval, Layout, Timestamps, folded, is_among, parse_types,
        };
        pub use crate::table::soundness::require;
        pub use crate::table::spec::{Column, TableColumn, TableSpec, is_same_column, schema_of};
        pub use crate::table::storage::{
            FileKind, FileStatistics, Part, Storage, parts_where, read_closes, read_rows,
            read_rows_in,
        };
        pub use crate::table::versions::{Span, byte_size, closes, conform, starts, weight};
    }

    pub mod terms {
        pub use crate::terms::{Control, Terms};
    }

    pub mod text {
        pub use crate::text::format::TextFormat;
        pub use crate::text::reader::{TextReader, string_schema};
        pub use crate::text::writer::CsvWriter;
    }
}
