//! Flags that several commands share: a table's options, and how to read files.

use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use lalian_core::engine::choice::Choice;
use lalian_core::engine::table::{DayFormat, Interval, Timestamps, parse_types};
use lalian_core::{Options, Result};

use lalian_io::formats::{Format, InputOptions};

pub fn one_of<T: Choice>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::WORDS).try_map(|word| T::of_word(&word).ok_or("there is no such choice"))
}

#[derive(Args)]
#[command(next_help_heading = "Options of the table (stored by the command that creates it)")]
pub struct TableFlags {
    /// The columns of the business key
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    key: Vec<String>,
    /// Among one load's rows for a key, the greatest by these columns wins
    #[arg(long, value_name = "C,D", value_delimiter = ',')]
    order_by: Vec<String>,
    /// A change in these columns alone makes no version
    #[arg(long, value_name = "C,D", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Such a row deletes its key, as in op=D
    #[arg(long, value_name = "COLUMN=VALUE")]
    deleted_when: Option<String>,
    /// In the first load, a row starts on the day of the first of these columns that is not NULL
    #[arg(long, value_name = "C,D", value_delimiter = ',')]
    start_from: Vec<String>,
    /// Types for text input in Hive's names, as in price=decimal(11,2),day=date [default: string]
    #[arg(long, value_name = "C=TYPE,...")]
    types: Vec<String>,
    /// How files store times. Hive 2 and 3 need string [default: native]
    #[arg(long, value_name = "HOW", ignore_case = true, value_parser = PossibleValuesParser::new(Timestamps::WORDS))]
    timestamps: Option<String>,
    #[command(flatten)]
    convention: ConventionFlags,
}

#[derive(Args)]
pub struct ConventionFlags {
    /// The column with a row's first day [a new table's default: start_time]
    #[arg(long, value_name = "NAME")]
    start_column: Option<String>,
    /// The column with a row's end [a new table's default: end_time]
    #[arg(long, value_name = "NAME")]
    end_column: Option<String>,
    /// The end of an open row: a day, null, or a token such as 9999-99-99 [a new table's default: 9999-12-31]
    #[arg(long, value_name = "TOKEN")]
    open_end: Option<String>,
    /// With half-open, a row ends on the day that replaces it [a new table's default: closed]
    #[arg(long, value_name = "KIND", ignore_case = true, value_parser = PossibleValuesParser::new(Interval::WORDS))]
    interval: Option<String>,
    /// Days as strings in one of two spellings, or as DATE columns [a new table's default: yyyy-MM-dd]
    #[arg(long, value_name = "FORMAT", ignore_case = true, value_parser = PossibleValuesParser::new(DayFormat::WORDS))]
    day_format: Option<String>,
}

impl ConventionFlags {
    pub fn options(self) -> Options {
        let mut options = Options::default();
        (options.start_column, options.end_column) = (self.start_column, self.end_column);
        (options.open_end, options.interval, options.day_format) = (self.open_end, self.interval, self.day_format);
        options
    }
}

impl TableFlags {
    pub fn options(self) -> Result<Options> {
        let mut options = self.convention.options();
        (options.key, options.order_by, options.ignore, options.start_from) =
            (self.key, self.order_by, self.ignore, self.start_from);
        (options.deleted_when, options.timestamps) = (self.deleted_when, self.timestamps);
        options.types = parse_types(&self.types.join(","))?;
        Ok(options)
    }
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct InputFlags {
    /// The files' format [default: by their content and names]
    #[arg(long, value_parser = one_of::<Format>(), ignore_case = true)]
    format: Option<Format>,
    /// The character between fields, such as ';', '\t' or '\001' [default: found from the first lines]
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<String>,
    /// The field that stands for NULL [default: an empty one in CSV, \N in Hive text]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Option<String>,
    /// The text's encoding, such as gbk [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The columns of text that has no header. Unless a file is named .csv, it is then read as Hive text
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// The escape character of Hive text, as in the table's ESCAPED BY
    #[arg(long, value_name = "CHAR")]
    escaped_by: Option<String>,
}

impl InputFlags {
    pub fn options(self) -> InputOptions {
        let Self { format, delimiter, null, encoding, columns, escaped_by } = self;
        InputOptions { format, delimiter, null, encoding, columns, escaped_by }
    }
}
