//! The one list of a table's options. The flags, the keys of `lalian.toml` and the check for
//! contradictions follow it.

use std::collections::BTreeMap;

use super::options::{DayFormat, Interval, Layout, Options, Timestamps, folded};
use super::spec::TableSpec;
use crate::choice::Choice;
use crate::terms::Control;

pub struct TableOption {
    pub control: Control,
    pub value_name: &'static str,
    /// All that it takes, if it is a choice.
    pub words: &'static [&'static str],
    pub help: &'static str,
    pub slot: fn(&mut Options) -> Slot<'_>,
    /// A table's value as it would be typed, unless later merges may give another.
    pub(crate) stored: fn(&TableSpec) -> Option<String>,
}

/// Where [`Options`] keeps one option.
pub enum Slot<'a> {
    Columns(&'a mut Vec<String>),
    Word(&'a mut Option<String>),
    Types(&'a mut BTreeMap<String, String>),
}

/// The options that say what a table's columns are for.
pub const COLUMN_OPTIONS: &[TableOption] = &[
    TableOption {
        control: Control::Key,
        value_name: "A,B",
        words: &[],
        help: "The columns of the business key",
        slot: |options| Slot::Columns(&mut options.key),
        stored: |spec| Some(spec.names(&spec.key).join(",")),
    },
    TableOption {
        control: Control::ChangedAt,
        value_name: "COLUMN",
        words: &[],
        help: "The time of each row's change. Every change within a day is then a version, and the \
               bounds are times",
        slot: |options| Slot::Word(&mut options.changed_at),
        stored: |spec| Some(spec.names(spec.changed_at.as_slice()).concat()),
    },
    TableOption {
        control: Control::OrderBy,
        value_name: "C,D",
        words: &[],
        help: "Among one load's rows for a key, the greatest by these columns wins",
        slot: |options| Slot::Columns(&mut options.order_by),
        stored: |spec| Some(spec.names(&spec.order_by).join(",")),
    },
    TableOption {
        control: Control::Ignore,
        value_name: "C,D",
        words: &[],
        help: "A change in these columns alone makes no version",
        slot: |options| Slot::Columns(&mut options.ignore),
        stored: |spec| Some(spec.names(&spec.ignore).join(",")),
    },
    TableOption {
        control: Control::DeletedWhen,
        value_name: "COLUMN=VALUE",
        words: &[],
        help: "Such a row deletes its key, as in op=D",
        slot: |options| Slot::Word(&mut options.deleted_when),
        stored: |spec| match &spec.deleted_when {
            Some((column, value)) => Some(format!("{}={value}", spec.columns[*column].name)),
            None => Some(String::new()),
        },
    },
    TableOption {
        control: Control::StartFrom,
        value_name: "C,D",
        words: &[],
        help: "In the first load, a row starts on the day of the first of these columns that is \
               not NULL",
        slot: |options| Slot::Columns(&mut options.start_from),
        stored: |spec| Some(spec.names(&spec.start_from).join(",")),
    },
    TableOption {
        control: Control::Types,
        value_name: "C=TYPE,...",
        words: &[],
        help: "Types for text input in Hive's names, as in price=decimal(11,2),day=date [default: \
               string]",
        slot: |options| Slot::Types(&mut options.types),
        stored: |_| None,
    },
    TableOption {
        control: Control::Timestamps,
        value_name: "HOW",
        words: Timestamps::WORDS,
        help: "How files store times. Hive 2 and 3 need string [default: native]",
        slot: |options| Slot::Word(&mut options.timestamps),
        stored: |spec| Some(spec.timestamps.to_string()),
    },
    TableOption {
        control: Control::Layout,
        value_name: "LAYOUT",
        words: Layout::WORDS,
        help: "A plain folder of Parquet files, or a lake table that reads as Delta and as \
               Iceberg [default: folder, and lake on an object store]",
        slot: |options| Slot::Word(&mut options.layout),
        stored: |spec| Some(spec.layout.to_string()),
    },
];

/// The options that say how a table writes its intervals.
pub const CONVENTION_OPTIONS: &[TableOption] = &[
    TableOption {
        control: Control::StartColumn,
        value_name: "NAME",
        words: &[],
        help: "The column with a row's first day [a new table's default: start_time]",
        slot: |options| Slot::Word(&mut options.start_column),
        stored: |spec| Some(spec.convention.start_column.clone()),
    },
    TableOption {
        control: Control::EndColumn,
        value_name: "NAME",
        words: &[],
        help: "The column with a row's end [a new table's default: end_time]",
        slot: |options| Slot::Word(&mut options.end_column),
        stored: |spec| Some(spec.convention.end_column.clone()),
    },
    TableOption {
        control: Control::OpenEnd,
        value_name: "TOKEN",
        words: &[],
        help: "The end of an open row: a day, null, or a token such as 9999-99-99 [a new table's \
               default: 9999-12-31]",
        slot: |options| Slot::Word(&mut options.open_end),
        stored: |spec| Some(spec.convention.open_end.to_string()),
    },
    TableOption {
        control: Control::Interval,
        value_name: "KIND",
        words: Interval::WORDS,
        help: "With half-open, a row ends on the day that replaces it [a new table's default: \
               closed]",
        slot: |options| Slot::Word(&mut options.interval),
        stored: |spec| Some(spec.convention.interval.to_string()),
    },
    TableOption {
        control: Control::DayFormat,
        value_name: "FORMAT",
        words: DayFormat::WORDS,
        help: "Days as strings in one of two spellings, or as DATE columns [a new table's \
               default: yyyy-MM-dd]",
        slot: |options| Slot::Word(&mut options.day_format),
        stored: |spec| Some(spec.convention.day_format.to_string()),
    },
];

pub fn table_options() -> impl Iterator<Item = &'static TableOption> {
    COLUMN_OPTIONS.iter().chain(CONVENTION_OPTIONS)
}

impl Options {
    /// These options, with `base`'s wherever these say nothing.
    #[doc(hidden)]
    #[must_use]
    pub fn over(&self, base: &Self) -> Self {
        let mut options = self.clone();
        let mut base = base.clone();
        for option in table_options() {
            match ((option.slot)(&mut options), (option.slot)(&mut base)) {
                (Slot::Columns(own), Slot::Columns(base)) if own.is_empty() => own.append(base),
                (Slot::Word(own @ None), Slot::Word(base)) => *own = base.take(),
                (Slot::Types(own), Slot::Types(base)) => {
                    base.retain(|name, _| own.keys().all(|given| folded(given) != folded(name)));
                    own.append(base);
                }
                _ => {}
            }
        }
        options
    }
}
