//! Opens the files and folders of a load, each in its format.

use std::io;

use lalian_core::engine::merge::Layer;
use lalian_core::engine::table::{folded, is_among};
use lalian_core::engine::terms::Control;
use lalian_core::engine::text::TextFormat;
use lalian_core::{Result, error, refuse};

use super::file::{Format, InputFile};
use super::input::{Input, Opened, Reading};
use super::options::InputOptions;
use super::{arrow, json, orc, parquet_input, text};
use crate::settings::{parse_character, parse_encoding};
use crate::store::{LocalFile, Location};

pub const DELTA_LOG: &str = "_delta_log";

/// Opens files as the rows of a table with this key.
pub struct Opener<'a> {
    pub options: &'a InputOptions,
    pub key: &'a [String],
    /// For files of many days: folders are searched, and a partition's value fills this column where a
    /// file lacks it.
    pub partition_column: Option<&'a str>,
}

impl InputOptions {
    /// The files of a merge. The column that gives the rows' days may be that of a partition's
    /// folder, and is read even if the table is not to have it.
    pub fn open_load(
        &self,
        paths: &[String],
        key: &[String],
        date_from: Option<&str>,
    ) -> Result<Input> {
        let mut options = self.clone();
        let date_column = Vec::from_iter(date_from.map(str::to_owned));
        let hidden = Vec::from_iter(
            options
                .exclude
                .extract_if(.., |name| is_among(&date_column, name)),
        );
        let opener = Opener {
            options: &options,
            key,
            partition_column: date_from,
        };
        let mut input = opener.open_paths(paths)?;
        input.hide(&hidden);
        Ok(input)
    }
}

impl Opener<'_> {
    /// Files, folders of files, and `-` for standard input.
    pub fn open_paths(&self, paths: &[String]) -> Result<Input> {
        let mut input = Input::default();
        for path in paths {
            input.absorb(match path.as_str() {
                "-" => {
                    let spooled = LocalFile::spool(io::stdin().lock())
                        .map_err(|why| error!(Io, "cannot keep standard input: {why}", why))?;
                    self.open_file(&InputFile::kept("standard input", spooled))?
                }
                _ => self.open_location(&Location::parse(path)?)?,
            });
        }
        // Each of a folder's files may have said the same.
        input.warnings.dedup();
        let mut unseen = self.options.exclude.clone();
        unseen.retain(|name| !input.excluded.contains(&folded(name)));
        if !unseen.is_empty() && !paths.is_empty() {
            let names = unseen.join(", ");
            input
                .warnings
                .push(format!("no file has {names}, which is to be left out"));
        }
        Ok(input)
    }

    pub fn open_location(&self, location: &Location) -> Result<Input> {
        if !location.is_folder()? {
            return self.open_file(&InputFile::opened(location)?);
        }
        // A job that failed, or still runs, leaves only hidden files. One that had no rows says so
        // with _SUCCESS.
        if location
            .list()?
            .iter()
            .all(|entry| entry.is_hidden() && entry.name != "_SUCCESS")
        {
            refuse!(
                NotFound,
                "{location} is an empty folder, or holds only hidden files",
                hints = ["for a day with no rows, give a file that has only the header"],
                location
            );
        }
        self.open_folder(location, None, 0)
    }

    fn open_folder(
        &self,
        folder: &Location,
        partition: Option<&str>,
        depth: usize,
    ) -> Result<Input> {
        const DEEPEST: usize = 8;
        let mut input = Input::default();
        for entry in folder.list()? {
            let location = folder.join(&entry.name);
            if entry.name == DELTA_LOG {
                input.warnings.push(format!(
                    "{folder} is a Delta table, and is read without its log, so rows that it has \
                     replaced or deleted may be read too; export it as plain Parquet first"
                ));
            }
            if entry.is_hidden() {
                log::debug!("passing over {location}, whose name hides it");
                continue;
            }
            input.absorb(match (entry.is_folder, self.partition_column) {
                (true, None) => refuse!(
                    Input,
                    "{folder} holds the folder {name}",
                    hints = [
                        "a load is one day, so name that day's folder or files",
                        "make a load of each day with {date_from}"
                    ],
                    date_from = Control::DateFrom,
                    folder,
                    name = entry.name
                ),
                (true, _) if depth == DEEPEST => {
                    refuse!(
                        Limit,
                        "{location} lies more than {deepest} folders deep",
                        location,
                        deepest = DEEPEST
                    )
                }
                (true, _) => self.open_folder(
                    &location,
                    entry
                        .name
                        .split_once('=')
                        .map(|(_, value)| value)
                        .or(partition),
                    depth + 1,
                )?,
                (false, column) => match (
                    self.open_file(&InputFile::at(location))?,
                    column.zip(partition),
                ) {
                    (file, Some((column, value))) => file.with_constant(column, value),
                    (file, None) => file,
                },
            });
        }
        Ok(input)
    }

    pub fn open_file(&self, file: &InputFile) -> Result<Input> {
        let options = self.options;
        let format = options
            .format
            .map_or_else(|| file.format(), |format| Ok(Some(format)))?;
        let encoding = options
            .encoding
            .as_deref()
            .map_or(Ok(encoding_rs::UTF_8), parse_encoding)?;
        let character = |option, text: &Option<String>| {
            text.as_deref()
                .map(|text| parse_character(option, text))
                .transpose()
        };
        let escape = character(Control::EscapedBy, &options.escaped_by)?;
        let text_format = TextFormat {
            delimiter: character(Control::Delimiter, &options.delimiter)?
                .or((format == Some(Format::Tsv)).then_some('\t')),
            quotes: format.map(|format| format != Format::Hive),
            escape: escape.filter(char::is_ascii).map(|escape| escape as u8),
            null: options.null.clone(),
            columns: Some(options.columns.clone()).filter(|columns| !columns.is_empty()),
            key: self.key.to_vec(),
        };
        if escape.is_some_and(|escape| !escape.is_ascii())
            || matches!(text_format.delimiter, Some('\n' | '\r' | '"'))
        {
            refuse!(
                Options,
                "{escaped_by} takes an ASCII character, and {delimiter} any but a quote or a line \
                 break",
                escaped_by = Control::EscapedBy,
                delimiter = Control::Delimiter
            );
        }
        log::info!(
            "reading {} as {}",
            file.name,
            format.map_or("text".to_owned(), |format| format.to_string())
        );
        let mut input = match format {
            Some(Format::Parquet) => parquet_input::open(file, options),
            Some(Format::Orc) => orc::open(file, options),
            Some(Format::Arrow) => arrow::open(file, options),
            Some(Format::Jsonl) => json::open_lines(file, encoding),
            _ => text::open_delimited(file, encoding, text_format),
        }?
        .without(&options.exclude);
        let options = options.clone();
        let key = self.key.to_vec();
        let splits = 0..input.splits.len();
        input.files.push(Opened {
            file: file.clone(),
            reading: Reading {
                options,
                key,
                splits,
                layer: Layer::default(),
            },
        });
        Ok(input)
    }
}
