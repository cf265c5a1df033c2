//! A DataX job from `mysqlreader` to `hdfswriter` or `txtfilewriter`. All of it is understood
//! before any work starts.

mod json;
mod reader;
mod rows;
mod settings;
mod values;
mod writer;

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};

use lalian_core::engine::error::quoted;
use lalian_core::{Result, error, refuse};
use lalian_io::context::Context;
use lalian_io::output::staging::Staging;
use lalian_io::output::text::DelimiterConflict;
use lalian_io::output::{FileFormat, ShapedFile};
use lalian_io::zone::Zone;
use serde::Serialize;

use self::reader::Reader;
use self::rows::{Damage, Shaper};
use self::settings::JobSetting;
use self::values::Conversions;
use self::writer::{WriteMode, Writer};

pub struct Job {
    reader: Reader,
    writer: Writer,
    conversions: Conversions,
    damage: Damage,
    warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    pub read: u64,
    pub dirty: u64,
    pub bytes: u64,
    pub warnings: Vec<String>,
}

/// The variables in `-Dname=value` words, which a shell would split once more.
pub fn parse_variables(text: &str) -> Result<HashMap<String, String>> {
    let words =
        shlex::split(text).ok_or_else(|| error!(Options, "-p has a quote that is never closed"))?;
    let definitions = words
        .iter()
        .filter_map(|word| word.strip_prefix("-D")?.split_once('='));
    Ok(definitions
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect())
}

impl Job {
    /// `conflict` is what becomes of a delimiter inside a value, if the user has said.
    pub fn parse(
        text: &str,
        variables: &HashMap<String, String>,
        conflict: Option<DelimiterConflict>,
        zone: Option<Zone>,
        legacy: bool,
    ) -> Result<Self> {
        let (text, mut unset) = json::substitute(text, variables);
        unset.retain(|_| !legacy);
        let json = json::parse(&text)?;
        let root = JobSetting::root(&json, &unset);
        let contents = root.at("job.content").items();
        let content = contents
            .first()
            .ok_or_else(|| error!(Options, "job.content must list a reader and a writer"))?;
        if let Some(transformer) = content.at("transformer").items().first() {
            refuse!(
                Options,
                "the transformer {raw} is not supported",
                hints = ["do its work in the reader's SQL"],
                raw = quoted(transformer.at("name").raw().unwrap_or_default())
            );
        }
        if let Some(handler) = ["job.preHandler", "job.postHandler"]
            .into_iter()
            .find(|handler| root.at(handler).at("pluginName").text().is_some())
        {
            refuse!(
                Options,
                "{handler} is not supported",
                hints = ["run that step before or after the job"],
                handler
            );
        }
        content.at("reader.name").choice(&[("mysqlreader", ())])?;
        let parameters = content.at("writer.parameter");
        let conflict = conflict.unwrap_or(if legacy {
            DelimiterConflict::Ignore
        } else {
            DelimiterConflict::Refuse
        });
        let is_hdfs = content
            .at("writer.name")
            .choice(&[("hdfswriter", true), ("txtfilewriter", false)])?;
        let reader = Reader::parse(&root, &content.at("reader.parameter"))?;
        let writer = if is_hdfs {
            Writer::hdfs(&parameters, conflict, zone, legacy)?
        } else {
            Writer::text_file(&parameters, conflict)?
        };
        let conversions = Conversions {
            legacy,
            is_text: matches!(writer.format, FileFormat::Text(_)),
            is_parquet: matches!(writer.format, FileFormat::Parquet(_)),
            zone: root
                .at("common.column.timeZone")
                .text()
                .unwrap_or("GMT+8")
                .parse()?,
            date_pattern: writer.date_pattern.clone(),
        };
        let mut warnings = Vec::from_iter(
            (contents.len() > 1)
                .then(|| "only the first entry of job.content runs, as in DataX".to_owned()),
        );
        let types = writer.columns.iter().flatten().map(|column| column.ty);
        warnings.extend(
            writer
                .format
                .doubt_of_zone(types)
                .map(|doubt| doubt.to_string()),
        );
        Ok(Self {
            reader,
            writer,
            conversions,
            damage: Damage::parse(&root.at("job.setting.errorLimit"))?,
            warnings,
        })
    }

    pub fn run(self, context: &Context) -> Result<Outcome> {
        let Self {
            reader,
            writer,
            conversions,
            damage,
            mut warnings,
        } = self;
        let folder = &writer.folder;
        if writer.is_hdfs() && folder.can_rename() && !(folder.exists()? && folder.is_folder()?) {
            refuse!(
                NotFound,
                "the folder {folder} does not exist",
                hints = ["create it first, as with `hdfs dfs -mkdir -p`"],
                folder
            );
        }
        let staging = Staging::inside(folder, &writer.file_name)?;
        let earlier_files = || match writer.earlier_files()? {
            files if writer.mode == WriteMode::NonConflict && !files.is_empty() => {
                refuse!(
                    Conflict,
                    "{folder} holds {files} already, and writeMode is nonConflict",
                    hints = ["remove it, or use truncate"],
                    folder,
                    files = files[0]
                )
            }
            files => Ok(files),
        };
        earlier_files()?;

        let extraction = reader.plan()?;
        let has_rows = Vec::from_iter(extraction.queries.iter().map(|_| AtomicBool::new(false)));
        let has_nulls = AtomicBool::new(false);
        let extracted = extraction.run(context, |task, columns| {
            let shaper = Shaper::new(
                &conversions,
                &damage,
                context,
                columns,
                writer.columns.as_deref(),
            );
            let has_rows = &has_rows[task];
            let file = writer
                .format
                .create(&staging.file(&task.to_string())?, &shaper.schema())?;
            let has_nulls = &has_nulls;
            let shape = move |rows| {
                let rows = shaper.shape(&rows)?;
                has_rows.fetch_or(rows.num_rows() > 0, Ordering::Relaxed);
                has_nulls.fetch_or(super::has_nulls(&rows), Ordering::Relaxed);
                Ok(rows)
            };
            Ok(Box::new(ShapedFile { file, shape }))
        })?;
        warnings.extend(damage.conclude(extracted.rows)?);
        if writer.has_own_null && has_nulls.into_inner() {
            warnings.push(
                "NULL is written as \\N, where DataX writes nothing; for a Hive table with `null \
                 defined as ''`, set the writer's nullFormat to \"\", and otherwise to \"\\\\N\""
                    .to_owned(),
            );
        }
        warnings.extend(
            (extracted.zero_dates > 0)
                .then(|| format!("{} zero date(s) became NULL", extracted.zero_dates)),
        );

        let tasks = has_rows
            .iter()
            .enumerate()
            .filter(|(_, has_rows)| has_rows.load(Ordering::Relaxed) || !writer.is_hdfs());
        let publish = tasks
            .map(|(task, _)| (task.to_string(), writer.new_file_name()))
            .collect();
        context.go_on()?;
        match writer.mode {
            WriteMode::Truncate => staging.exchange_files(earlier_files()?, publish)?,
            _ => warnings.extend(super::append(
                staging,
                folder,
                publish,
                &earlier_files()?,
                &writer.format,
                conversions.legacy,
            )?),
        }
        Ok(Outcome {
            read: extracted.rows,
            dirty: damage.dirty(),
            bytes: extracted.bytes,
            warnings,
        })
    }
}
