//! A `sqoop import` from MySQL into a folder.

mod arguments;
mod format;
mod query;

use lalian_core::engine::table::schema_of;
use lalian_core::{Result, error, refuse};
use serde::Serialize;

pub use self::arguments::Arguments;
use self::format::SqoopFormat;
use self::query::{Import, Incremental};
use super::java::jdbc;
use lalian_io::context::Context;
use lalian_io::output::staging::Staging;
use lalian_io::output::{FileFormat, ShapedFile};
use lalian_io::store::{HdfsSettings, Location};
use lalian_source::mysql::extract::{Extraction, Query};

#[derive(Debug, Clone, Serialize)]
pub struct Outcome {
    pub target: String,
    pub read: u64,
    /// The `--last-value` of the next incremental import.
    pub last_value: Option<String>,
    pub warnings: Vec<String>,
}

/// A path as Hadoop takes it: on the default file system unless it names one.
fn locate(arguments: &Arguments, path: &str) -> Result<Location> {
    let settings = HdfsSettings {
        config: arguments.properties.clone(),
        kerberos: None,
    };
    match arguments
        .get("-fs")
        .or(arguments.properties.get("fs.defaultFS").map(String::as_str))
    {
        _ if path.contains("://") => Location::parse_with(path, &settings),
        Some(file_system) => Location::on_file_system(file_system, path, &settings),
        None => Location::on_default_file_system(path, &settings),
    }
}

fn password(arguments: &Arguments) -> Result<Option<String>> {
    if arguments.has("-P") {
        return rpassword::prompt_password("Enter password: ")
            .map(Some)
            .map_err(|why| {
                error!(
                    Io,
                    "-P cannot ask for the password: {why}",
                    hints = ["use --password-file"],
                    why
                )
            });
    }
    let Some(path) = arguments.get("--password-file") else {
        return Ok(arguments.get("--password").map(str::to_owned));
    };
    let text = String::from_utf8_lossy(&locate(arguments, path)?.read()?).into_owned();
    Ok(Some(if arguments.has("--legacy") {
        text
    } else {
        text.trim_end_matches(['\r', '\n']).to_owned()
    }))
}

fn target(arguments: &Arguments) -> Result<Location> {
    arguments.at_most_one(["--target-dir", "--warehouse-dir"])?;
    let table = arguments.get("--table").unwrap_or_default();
    let path = match (
        arguments.get("--target-dir"),
        arguments.get("--warehouse-dir"),
    ) {
        (Some(path), _) => path.to_owned(),
        (_, warehouse) => {
            warehouse
                .iter()
                .map(|folder| format!("{}/", folder.trim_end_matches('/')))
                .collect::<String>()
                + table
        }
    };
    // A shell has already put nothing in place of a variable that was not set.
    let is_unfilled = path.trim_end_matches('/').ends_with('=')
        || path.contains("=/")
        || path.contains('$')
        || path.trim_matches('/').is_empty();
    if is_unfilled && !arguments.has("--legacy") {
        refuse!(
            Options,
            "the target {path} looks as if a variable were not set",
            hints = ["set it"],
            path = format_args!("{path:?}")
        );
    }
    locate(arguments, &path)
}

pub fn import(arguments: &Arguments, context: &Context) -> Result<Outcome> {
    arguments.at_most_one(["--delete-target-dir", "--append"])?;
    arguments.at_most_one(["--delete-target-dir", "--incremental"])?;
    let import = Import::parse(arguments)?;
    let target = target(arguments)?;
    let url = arguments.get("--connect").ok_or_else(|| {
        error!(
            Options,
            "sqoop import needs --connect jdbc:mysql://host:port/database"
        )
    })?;
    let source = jdbc(
        url,
        arguments.get("--username"),
        password(arguments)?.as_deref(),
    )?;
    let format = SqoopFormat::parse(arguments, source.tiny_is_boolean)?;

    let appends = arguments.has("--append") || import.incremental == Some(Incremental::Append);
    let staging = if appends {
        Staging::inside(&target, "sqoop")?
    } else {
        Staging::beside(&target)?
    };
    if !appends && !arguments.has("--delete-target-dir") && target.exists()? {
        refuse!(
            Conflict,
            "the target {target} exists already",
            hints = ["pass --delete-target-dir to replace it, or --append to add to it"],
            target
        );
    }
    let (queries, last_value) = import.plan(&mut source.server.connect()?)?;
    let queries: Vec<_> = queries
        .into_iter()
        .map(|sql| Query {
            server: source.server.clone(),
            sql,
        })
        .collect();
    let name = |number: usize| match &format.file {
        FileFormat::Text(text) => format!("part-m-{number:05}{}", text.suffix()),
        _ => format!("{}.parquet", super::uuid("-")),
    };
    let names: Vec<String> = (0..queries.len()).map(name).collect();
    let extraction = Extraction {
        queries,
        connections: import.mappers.min(64),
        text_protocol: false,
        ..Extraction::default()
    };
    let extracted = extraction.run(context, |mapper, columns| {
        let file = format.of(columns).create(
            &staging.file(&names[mapper])?,
            &schema_of(&format.columns(columns)),
        )?;
        let columns = columns.to_vec();
        let format = &format;
        Ok(Box::new(ShapedFile {
            file,
            shape: move |rows| format.shape(&rows, &columns),
        }))
    })?;

    context.go_on()?;
    let mut warnings = Vec::from_iter(
        (extracted.zero_dates > 0)
            .then(|| format!("{} zero date(s) became NULL", extracted.zero_dates)),
    );
    if !appends {
        staging.replace_folder()?;
    } else if extracted.rows > 0 {
        let earlier: Vec<_> = target
            .list()?
            .into_iter()
            .filter(|entry| !entry.is_hidden() && !entry.is_folder)
            .map(|entry| entry.name)
            .collect();
        let numbers = earlier.iter().filter_map(|name| {
            name.strip_prefix("part-")?
                .split(['-', '.'])
                .find_map(|digits| digits.parse::<u32>().ok())
        });
        let publish = names
            .into_iter()
            .zip((numbers.max().map_or(0, |last| last as usize + 1)..).map(name))
            .collect();
        warnings.extend(super::append(
            staging,
            &target,
            publish,
            &earlier,
            &format.file,
            arguments.has("--legacy"),
        )?);
    }
    Ok(Outcome {
        target: target.to_string(),
        read: extracted.rows,
        last_value,
        warnings,
    })
}
