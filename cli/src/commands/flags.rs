//! Flags that several commands share: a table's options, and how to read files.

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use lalian_core::engine::choice::Choice;
use lalian_core::engine::table::{
    COLUMN_OPTIONS, CONVENTION_OPTIONS, Slot, TableOption, parse_types,
};
use lalian_core::engine::terms::Terms;
use lalian_core::{Options, Result};
use lalian_io::formats::{Format, InputOptions};

pub fn one_of<T: Choice>() -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(T::WORDS)
        .try_map(|word| T::of_word(&word).ok_or("there is no such choice"))
}

/// A flag for each of a table's options, or for those of its convention alone. The core judges
/// their values.
pub struct OptionFlags<const ALL: bool>(ArgMatches);

pub type TableFlags = OptionFlags<true>;
pub type ConventionFlags = OptionFlags<false>;

fn long_name(option: &TableOption) -> &'static str {
    let flag = Terms::CommandLine.name(option.control).unwrap_or_default();
    flag.trim_start_matches('-')
}

impl<const ALL: bool> OptionFlags<ALL> {
    fn list() -> impl Iterator<Item = &'static TableOption> {
        let of_columns = if ALL { COLUMN_OPTIONS } else { &[] };
        of_columns.iter().chain(CONVENTION_OPTIONS)
    }

    pub fn options(&self) -> Result<Options> {
        let mut options = Options::default();
        for option in Self::list() {
            let given = self.0.get_many::<String>(long_name(option));
            let mut given: Vec<String> = given.into_iter().flatten().cloned().collect();
            match (option.slot)(&mut options) {
                Slot::Columns(columns) => *columns = given,
                Slot::Word(word) => *word = given.pop(),
                Slot::Types(types) => *types = parse_types(&given.join(","))?,
            }
        }
        Ok(options)
    }
}

impl<const ALL: bool> Args for OptionFlags<ALL> {
    fn augment_args(command: Command) -> Command {
        let heading = if ALL {
            "Options of the table (stored by the command that creates it)"
        } else {
            "The other's convention"
        };
        let flags = Self::list().map(|option| {
            let name = long_name(option);
            let flag = Arg::new(name)
                .long(name)
                .value_name(option.value_name)
                .help(option.help)
                .help_heading(heading);
            match (option.slot)(&mut Options::default()) {
                Slot::Columns(_) => flag.action(ArgAction::Append).value_delimiter(','),
                Slot::Types(_) => flag.action(ArgAction::Append),
                Slot::Word(_) if option.words.is_empty() => flag,
                Slot::Word(_) => flag
                    .ignore_case(true)
                    .value_parser(PossibleValuesParser::new(option.words)),
            }
        });
        command.args(flags)
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const ALL: bool> FromArgMatches for OptionFlags<ALL> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        Ok(Self(matches.clone()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0 = matches.clone();
        Ok(())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct InputFlags {
    /// The files' format [default: by their content and names]
    #[arg(long, value_parser = one_of::<Format>(), ignore_case = true)]
    format: Option<Format>,
    /// The character between fields, such as ';', '\t' or '\001' [default: found from the first
    /// lines]
    #[arg(long, value_name = "CHAR")]
    delimiter: Option<String>,
    /// The field that stands for NULL [default: an empty one in CSV, \N in Hive text]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    null: Option<String>,
    /// The text's encoding, such as gbk [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The columns of text that has no header. Unless a file is named .csv, it is then read as
    /// Hive text
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// The escape character of Hive text, as in the table's ESCAPED BY
    #[arg(long, value_name = "CHAR")]
    escaped_by: Option<String>,
    /// Leave these columns out
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    exclude: Vec<String>,
    /// The zone in which to read instants, such as the timestamps that Spark and Hive write to
    /// Parquet [default: what the file says, or UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,
}

impl InputFlags {
    pub fn options(self) -> InputOptions {
        let Self {
            format,
            delimiter,
            null,
            encoding,
            columns,
            escaped_by,
            exclude,
            time_zone,
        } = self;
        InputOptions {
            format,
            delimiter,
            null,
            encoding,
            columns,
            escaped_by,
            exclude,
            time_zone,
        }
    }
}
