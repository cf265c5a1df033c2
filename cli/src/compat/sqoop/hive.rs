//! `--hive-import`: the DDL and the `LOAD DATA` that follow the files, run by Hive's own client.

use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use lalian_core::engine::column::ColumnType;
use lalian_core::engine::table::folded;
use lalian_core::{Result, error, refuse};
use lalian_io::output::FileFormat;
use lalian_io::output::text::{Codec, DelimiterConflict};
use lalian_io::store::Location;
use lalian_source::mysql::column::SourceColumn;
use lalian_table::sql::Dialect::Hive;

use super::arguments::Arguments;
use super::format::SqoopFormat;

pub struct HiveImport<'a> {
    arguments: &'a Arguments,
    table: String,
    /// The column and its value.
    partition: Option<(&'a str, &'a str)>,
    types: HashMap<String, String>,
    client: PathBuf,
}

/// In Hive's own folder, or on `PATH`.
fn find_client(arguments: &Arguments) -> Result<PathBuf> {
    let home = arguments.get("--hive-home").map(PathBuf::from);
    let home = home.or(std::env::var_os("HIVE_HOME").map(PathBuf::from));
    let mut folders = Vec::from_iter(home.map(|home| home.join("bin")));
    folders.extend(std::env::split_paths(
        &std::env::var_os("PATH").unwrap_or_default(),
    ));
    let names = &["hive", "beeline"][usize::from(arguments.has("--hs2-url"))..];
    let mut places = names
        .iter()
        .flat_map(|name| folders.iter().map(move |it| it.join(name)));
    places.find(|place| place.is_file()).ok_or_else(|| {
        error!(
            NotFound,
            "--hive-import needs {names}, which is not here",
            hints = ["set HIVE_HOME, or put it on PATH"],
            names = names.join(" or ")
        )
    })
}

impl<'a> HiveImport<'a> {
    pub fn parse(arguments: &'a Arguments) -> Result<Option<Self>> {
        if !arguments.has("--hive-import") {
            return Ok(None);
        }
        let Some(table) = arguments.get("--hive-table").or(arguments.get("--table")) else {
            refuse!(Options, "--hive-import of a --query needs --hive-table");
        };
        let partition = ["--hive-partition-key", "--hive-partition-value"];
        let partition = match partition.map(|flag| arguments.get(flag)) {
            [None, None] => None,
            [Some(key), Some(value)] if !value.is_empty() => Some((key, value)),
            _ => refuse!(
                Options,
                "--hive-partition-key and --hive-partition-value need each other",
                hints = ["is a variable unset?"]
            ),
        };
        let database = arguments
            .get("--hive-database")
            .filter(|_| !table.contains('.'));
        Ok(Some(Self {
            arguments,
            table: Hive.table(&database.map_or(table.to_owned(), |it| format!("{it}.{table}"))),
            partition,
            types: arguments.types("--map-column-hive")?,
            client: find_client(arguments)?,
        }))
    }

    pub fn script(
        &self,
        format: &SqoopFormat,
        columns: &[SourceColumn],
        files: &Location,
    ) -> Result<String> {
        let Self { table, .. } = self;
        let mut definitions = Vec::new();
        for (source, stored) in columns.iter().zip(format.columns(columns)) {
            let name = &source.name;
            if name.contains("${")
                || self
                    .partition
                    .is_some_and(|(key, _)| folded(key) == folded(name))
            {
                refuse!(
                    Columns,
                    "Hive would take the column {name} for a variable or for the partition",
                    hints = ["leave it out, or give it another name in a --query"],
                    name
                );
            }
            let ty = if format.is_text() {
                self.type_of_text(format, source)
            } else {
                stored.ty
            };
            let ty = self
                .types
                .get(&folded(name))
                .cloned()
                .unwrap_or(ty.to_string());
            definitions.push(format!("{} {ty}", Hive.name(name)));
        }
        let when = |flag, text: &'static str| if self.arguments.has(flag) { text } else { "" };
        let if_absent = if self.arguments.has("--create-hive-table") {
            ""
        } else {
            "if not exists "
        };
        let [partitioned, partition] =
            self.partition
                .map_or_else(Default::default, |(key, value)| {
                    let key = Hive.name(key);
                    [
                        format!("partitioned by ({key} string)\n"),
                        format!(" partition ({key} = {})", Hive.text(value)),
                    ]
                });
        let address = files.address()?;
        Ok(format!(
            "create table {if_absent}{table} (\n  {}\n)\n{partitioned}{};\n\
             load data {}inpath {} {}into table {table}{partition};\n",
            definitions.join(",\n  "),
            storage(&format.file),
            if address.starts_with("file:") {
                "local "
            } else {
                ""
            },
            Hive.text(&address),
            when("--hive-overwrite", "overwrite "),
        ))
    }

    /// Sqoop makes days and times strings, and decimals doubles, which loses digits.
    fn type_of_text(&self, format: &SqoopFormat, column: &SourceColumn) -> ColumnType {
        match (format.mapped(column), column.ty) {
            (Some(ty), _) => ty,
            _ if format.is_boolean(column.kind) => ColumnType::Boolean,
            (_, ColumnType::Decimal { .. }) if self.arguments.has("--legacy") => ColumnType::Double,
            (_, ColumnType::SmallInt) => ColumnType::Int,
            (_, ColumnType::Float) => ColumnType::Double,
            (_, ty) if ty.arrow().is_numeric() => ty,
            _ => ColumnType::String,
        }
    }

    pub fn run(&self, script: &str, files: &Location) -> Result<()> {
        let client = self.client.display();
        let failed = |why| error!(Io, "cannot run {client}: {why}", client, why);
        let mut file = tempfile::Builder::new()
            .suffix(".sql")
            .tempfile()
            .map_err(failed)?;
        file.write_all(script.as_bytes()).map_err(failed)?;
        let mut command = Command::new(&self.client);
        for (ours, theirs) in [("--hs2-url", "-u"), ("--hs2-user", "-n")] {
            command.args(
                self.arguments
                    .get(ours)
                    .into_iter()
                    .flat_map(|value| [theirs, value]),
            );
        }
        let status = command
            .arg("-f")
            .arg(file.path())
            .env_remove("MYSQL_PWD")
            .stdin(Stdio::null())
            .stdout(std::io::stderr())
            .status()
            .map_err(failed)?;
        if !status.success() {
            refuse!(
                Io,
                "the rows are in {files}, but {client} did not load them ({status})",
                hints = ["see what it said above, and import again with --delete-target-dir"],
                files,
                client,
                status
            );
        }
        Ok(())
    }
}

fn storage(format: &FileFormat) -> String {
    let FileFormat::Text(text) = format else {
        return "stored as parquet".to_owned();
    };
    let mut storage = format!(
        "row format delimited fields terminated by {}",
        Hive.text(&text.delimiter)
    );
    if let DelimiterConflict::Escape(escape) = text.conflict {
        storage += &format!(" escaped by {}", Hive.text(&escape.to_string()));
    }
    storage += if text.codec == Some(Codec::Lzop) {
        "\nstored as inputformat 'com.hadoop.mapred.DeprecatedLzoTextInputFormat'\n\
         outputformat 'org.apache.hadoop.hive.ql.io.HiveIgnoreKeyTextOutputFormat'"
    } else {
        "\nstored as textfile"
    };
    if matches!(text.conflict, DelimiterConflict::Escape(_)) {
        storage += "\ntblproperties ('serialization.escape.crlf' = 'true')";
    }
    storage
}
