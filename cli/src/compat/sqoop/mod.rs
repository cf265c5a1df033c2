//! A `sqoop import` from MySQL into a folder, and from there into Hive.

mod arguments;
mod format;
mod hive;
mod query;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use lalian_core::engine::table::schema_of;
use lalian_core::{Result, error, refuse};
use serde::Serialize;

pub use self::arguments::Arguments;
use self::format::SqoopFormat;
use self::hive::HiveImport;
use self::query::{Import, Incremental};
use super::jdbc::jdbc;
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

fn settings(arguments: &Arguments) -> HdfsSettings {
    let mut config = arguments.properties.clone();
    config.extend(
        arguments
            .get("-fs")
            .map(|it| ("fs.defaultFS".to_owned(), it.to_owned())),
    );
    HdfsSettings {
        config,
        kerberos: None,
    }
}

fn names_file_system(path: &str) -> bool {
    path.split_once(":/")
        .is_some_and(|(scheme, _)| !scheme.contains('/'))
}

/// A path as Hadoop takes it: on the default file system unless it names one, and with no default
/// on the local disk.
fn locate(arguments: &Arguments, path: &str) -> Result<Location> {
    let settings = settings(arguments);
    if !names_file_system(path)
        && let Some(file_system) = settings.default_file_system()?
    {
        return Location::on_file_system(&file_system, path, &settings);
    }
    Location::parse_with(path, &settings)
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

fn target_path(arguments: &Arguments) -> Result<String> {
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
    Ok(path)
}

pub fn import(arguments: &Arguments, context: &Context) -> Result<Outcome> {
    arguments.at_most_one(["--delete-target-dir", "--append"])?;
    arguments.at_most_one(["--delete-target-dir", "--incremental"])?;
    let import = Import::parse(arguments)?;
    let hive = HiveImport::parse(arguments)?;
    let path = target_path(arguments)?;
    let target = locate(arguments, &path)?;
    let mut warnings = Vec::new();
    if !names_file_system(&path) && settings(arguments).default_file_system()?.is_none() {
        warnings.push(format!(
            "{target} is on this machine's disk, since no Hadoop configuration names a cluster; set \
             HADOOP_CONF_DIR, or begin the path with hdfs:// or file://"
        ));
    }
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
    let script = OnceLock::new();
    let has_nulls = AtomicBool::new(false);
    let extracted = extraction.run(context, |mapper, columns| {
        if let Some(hive) = &hive {
            _ = script.set(hive.script(&format, columns, &target)?);
        }
        let file = format.of(columns).create(
            &staging.file(&names[mapper])?,
            &schema_of(&format.columns(columns)),
        )?;
        let columns = columns.to_vec();
        let (format, has_nulls) = (&format, &has_nulls);
        Ok(Box::new(ShapedFile {
            file,
            shape: move |rows| {
                has_nulls.fetch_or(super::has_nulls(&rows), Ordering::Relaxed);
                format.shape(&rows, &columns)
            },
        }))
    })?;

    context.go_on()?;
    let says_null = ["--null-string", "--null-non-string", "--legacy"]
        .iter()
        .any(|flag| arguments.has(flag));
    if format.is_text() && !says_null && hive.is_none() && has_nulls.into_inner() {
        warnings.push(
            "NULL is written as \\N, where Sqoop writes null; say which is meant with --null-string \
             and --null-non-string"
                .to_owned(),
        );
    }
    warnings.extend(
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
    if let Some((hive, script)) = hive.zip(script.get())
        && (!appends || extracted.rows > 0)
    {
        hive.run(script, &target)?;
        // Hive moves the files away, or from a local disk copies them.
        if !appends {
            target.remove_folder()?;
        }
    }
    Ok(Outcome {
        target: target.to_string(),
        read: extracted.rows,
        last_value,
        warnings,
    })
}
