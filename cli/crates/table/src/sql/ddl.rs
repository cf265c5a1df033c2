//! External tables over lalian's folders, and the statements that keep them up to date.

use std::collections::HashMap;

use lalian_core::engine::column::ColumnType;
use lalian_core::engine::error::quoted;
use lalian_core::engine::table::{Column, Layout, folded};
use lalian_core::engine::terms::{Control, Terms};
use lalian_core::{Result, refuse};
use serde::{Deserialize, Serialize};

use super::{Dialect, Statement};

/// The format of a folder's files.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StorageFormat {
    Parquet,
    /// Parquet with INT96 timestamps.
    HiveParquet,
    Orc,
    Text {
        delimiter: char,
        escape: Option<char>,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Comments {
    pub table: String,
    /// By folded name.
    pub columns: HashMap<String, String>,
}

#[derive(Debug, Clone)]
pub struct External {
    pub name: String,
    pub columns: Vec<Column>,
    pub comments: Comments,
    pub address: String,
    pub stored: StorageFormat,
    /// The column by which subfolders are named, as in `dt=2026-03-01`.
    pub partitioned_by: Option<String>,
    pub layout: Layout,
}

impl External {
    fn statement(&self, purpose: &'static str, sql: String) -> Statement {
        Statement {
            table: self.name.clone(),
            purpose,
            sql,
        }
    }

    /// Refuses names that would not stay text. No quoting keeps Hive and Spark from filling in a
    /// variable.
    pub fn check(&self, dialect: Dialect) -> Result<()> {
        let mut names = self.columns.iter().map(|it| &it.name).chain([&self.name]);
        match names.find(|name| dialect.is_hive_like() && name.contains("${")) {
            Some(name) => refuse!(
                Columns,
                "{dialect} would take the name {name} for a variable, and put its value there",
                hints = ["rename it, as a column can be with {alter}"],
                dialect,
                name = quoted(name),
                alter = Control::Alter
            ),
            None => Ok(()),
        }
    }

    /// What may keep this engine from reading the files.
    pub fn warnings(&self, dialect: Dialect, terms: Terms) -> Vec<String> {
        let table = self.name.rsplit('.').next().unwrap_or_default();
        let name = (dialect.is_hive_like() && !table.is_ascii()).then(|| {
            format!("Hive's metastore takes only ASCII in a table's name, so give {table} another")
        });
        name.into_iter()
            .chain(self.warning_of_files(dialect, terms))
            .collect()
    }

    fn warning_of_files(&self, dialect: Dialect, terms: Terms) -> Option<String> {
        if dialect.is_mysql_like() {
            if let (Layout::Lake, Err(reason)) = (self.layout, self.place_in_catalog(dialect)) {
                return Some(reason);
            }
            return Some(format!(
                "the SQL for {dialect} follows its manual and is untested; add the store's \
                 credentials to it"
            ));
        }
        if self.layout == Layout::Lake {
            return (dialect == Dialect::Hive).then(|| {
                format!(
                    "only Hive 4 reads a lake table such as {}; for an older one, export it",
                    self.name
                )
            });
        }
        let is_parquet = matches!(
            self.stored,
            StorageFormat::Parquet | StorageFormat::HiveParquet
        ) && dialect == Dialect::Hive;
        if let Some(column) = self.columns.iter().find(|column| {
            is_parquet
                && column
                    .name
                    .contains([' ', ',', ';', '{', '}', '(', ')', '=', '\t', '\n'])
        }) {
            return Some(format!(
                "Hive cannot read the Parquet column {:?} of {}, because of the signs in its \
                 name; export it as text or ORC",
                column.name, self.name
            ));
        }
        let native = self.columns.iter().find(|column| {
            column.ty == ColumnType::Timestamp && self.stored == StorageFormat::Parquet
        })?;
        let (engine, way_out) = match dialect {
            Dialect::Hive => ("Hive before 4.0", "export it"),
            Dialect::Spark => (
                "Spark before 3.4",
                "write timestamp for timestamp_ntz and set spark.sql.session.timeZone to UTC",
            ),
            _ => return None,
        };
        Some(format!(
            "{engine} cannot read the native timestamps of {}.{}; build the table with {} string, \
             or {way_out}",
            self.name,
            native.name,
            terms.spell(Control::Timestamps)
        ))
    }

    pub(super) fn column_type(&self, column: &Column, dialect: Dialect) -> String {
        match (column.ty, self.stored) {
            (ColumnType::Timestamp, StorageFormat::Parquet) if dialect == Dialect::Spark => {
                "timestamp_ntz".to_owned()
            }
            // Text holds bytes as hexadecimal digits.
            (ColumnType::Binary, StorageFormat::Text { .. }) => {
                dialect.column_type(ColumnType::String)
            }
            (ty, _) => dialect.column_type(ty),
        }
    }

    fn definition(&self, column: &Column, dialect: Dialect) -> String {
        let comment = self
            .comments
            .columns
            .get(&folded(&column.name))
            .map(|text| comment(" ", &for_metastore(text), dialect))
            .unwrap_or_default();
        // ORC files have their names in lower case, and Spark would ask Hive's reader for them as
        // they stand here.
        let name = if self.stored == StorageFormat::Orc {
            column.name.to_lowercase()
        } else {
            column.name.clone()
        };
        format!(
            "{} {}{comment}",
            dialect.name(&name),
            self.column_type(column, dialect)
        )
    }

    /// The partition column's name, which is not its folders' where a column has that name already.
    fn partition_column(&self) -> Option<String> {
        let is_taken = |name: &String| {
            self.columns
                .iter()
                .any(|column| folded(&column.name) == *name)
        };
        self.partitioned_by.clone().map(|name| {
            if is_taken(&name) {
                format!("lalian_{name}")
            } else {
                name
            }
        })
    }

    /// As Trino's procedures take them.
    pub(super) fn schema_and_table(&self, dialect: Dialect) -> String {
        let (schema, name) = self
            .name
            .rsplit_once('.')
            .unwrap_or(("default", &self.name));
        format!("{}, {}", dialect.text(schema), dialect.text(name))
    }

    pub fn create(&self, dialect: Dialect) -> Statement {
        if self.layout == Layout::Lake {
            return self.statement("create_table", self.register(dialect));
        }
        let table = dialect.table(&self.name);
        let address = dialect.text(&self.address);
        let mut columns: Vec<_> = self
            .columns
            .iter()
            .map(|column| self.definition(column, dialect))
            .collect();
        let partition = self.partition_column();
        if dialect == Dialect::Trino {
            columns.extend(
                partition
                    .iter()
                    .map(|name| format!("{} varchar", dialect.name(name))),
            );
        }
        let columns = columns.join(",\n  ");
        let comment = comment("\n", &self.comments.table, dialect);
        let sql = match dialect {
            _ if dialect.has_views() => self.view_of_files(dialect),
            Dialect::Trino => {
                let partition = partition
                    .map(|name| format!(", partitioned_by = array[{}]", dialect.text(&name)))
                    .unwrap_or_default();
                format!(
                    "create table if not exists {table} (\n  {columns}\n){comment}\nwith \
                     (external_location = {address}, {}{partition})",
                    self.trino_format()
                )
            }
            _ => {
                let partition = partition
                    .map(|name| format!("\npartitioned by ({} string)", dialect.name(&name)))
                    .unwrap_or_default();
                // Spark's own reader is the one that knows native timestamps.
                // Its location makes such a table external, and Spark 3.0 refuses the word.
                let (external, using, storage) = match (dialect, self.stored) {
                    (Dialect::Spark, StorageFormat::Parquet) => {
                        ("", "\nusing parquet", format!("location {address}"))
                    }
                    _ => (" external", "", self.hive_storage(dialect, &address)),
                };
                format!(
                    "create{external} table if not exists {table} (\n  \
                     {columns}\n){using}{comment}{partition}\n{storage}"
                )
            }
        };
        self.statement("create_table", sql)
    }

    fn hive_storage(&self, dialect: Dialect, address: &str) -> String {
        let format = match self.stored {
            StorageFormat::Parquet | StorageFormat::HiveParquet => "stored as parquet".to_owned(),
            StorageFormat::Orc => "stored as orc".to_owned(),
            StorageFormat::Text { delimiter, escape } => {
                let escaped = escape
                    .map(|escape| format!(" escaped by {}", dialect.text(&escape.to_string())))
                    .unwrap_or_default();
                format!(
                    "row format delimited fields terminated by {}{escaped}\nstored as textfile",
                    dialect.text(&delimiter.to_string())
                )
            }
        };
        let breaks = matches!(
            self.stored,
            StorageFormat::Text {
                escape: Some(_),
                ..
            }
        )
        .then_some("\ntblproperties ('serialization.escape.crlf' = 'true')");
        format!("{format}\nlocation {address}{}", breaks.unwrap_or_default())
    }

    fn trino_format(&self) -> String {
        let character = |character: char| format!("U&'\\{:04X}'", u32::from(character));
        match self.stored {
            StorageFormat::Parquet | StorageFormat::HiveParquet => "format = 'PARQUET'".to_owned(),
            StorageFormat::Orc => "format = 'ORC'".to_owned(),
            StorageFormat::Text { delimiter, escape } => {
                let escape = escape
                    .map(|escape| {
                        format!(", textfile_field_separator_escape = {}", character(escape))
                    })
                    .unwrap_or_default();
                format!(
                    "format = 'TEXTFILE', textfile_field_separator = {}{escape}",
                    character(delimiter)
                )
            }
        }
    }

    /// Statements that add and drop partitions, each given as its value and the name of its folder.
    pub fn partitions(
        &self,
        added: &[(String, String)],
        dropped: &[String],
        dialect: Dialect,
    ) -> Vec<Statement> {
        let Some(column) = self.partition_column() else {
            return Vec::new();
        };
        if added.is_empty() && dropped.is_empty() {
            return Vec::new();
        }
        let table = dialect.table(&self.name);
        let partition = |value: &str| {
            format!(
                "partition ({} = {})",
                dialect.name(&column),
                dialect.text(value)
            )
        };
        match dialect {
            _ if dialect.has_views() => Vec::new(),
            Dialect::Trino => {
                let table = self.schema_and_table(dialect);
                vec![self.statement(
                    "add_partition",
                    format!("call system.sync_partition_metadata({table}, 'FULL')"),
                )]
            }
            _ => {
                let add = added.iter().map(|(value, folder)| {
                    let location = dialect.text(&format!("{}/{folder}", self.address));
                    self.statement(
                        "add_partition",
                        format!(
                            "alter table {table} add if not exists {} location {location}",
                            partition(value)
                        ),
                    )
                });
                add.chain(dropped.iter().map(|value| {
                    self.statement(
                        "drop_partition",
                        format!("alter table {table} drop if exists {}", partition(value)),
                    )
                }))
                .collect()
            }
        }
    }

    /// Statements that bring a table that was created with other columns up to date, unless it must
    /// be created anew.
    pub fn alter(&self, before: &[Column], dialect: Dialect) -> Option<Vec<Statement>> {
        if self.layout == Layout::Lake && !dialect.has_views() {
            return Some(Vec::new());
        }
        let table = dialect.table(&self.name);
        let stays = |old: &Column| {
            self.columns
                .iter()
                .any(|column| folded(&column.name) == folded(&old.name))
        };
        if !before.iter().all(stays) {
            return None;
        }
        let changes = self.columns.iter().filter_map(|column| {
            let name = dialect.name(&column.name);
            let definition = self.definition(column, dialect);
            Some(
                match (
                    before
                        .iter()
                        .find(|old| folded(&old.name) == folded(&column.name)),
                    dialect,
                ) {
                    (Some(old), _)
                        if dialect.column_type(old.ty) == dialect.column_type(column.ty) =>
                    {
                        return None;
                    }
                    (None, Dialect::Hive | Dialect::Spark) => {
                        Some(format!("alter table {table} add columns ({definition})"))
                    }
                    // Hive refuses a change of type that is no widening.
                    (Some(old), Dialect::Hive) if old.ty.widened(column.ty) == Some(column.ty) => {
                        Some(format!(
                            "alter table {table} change column {name} {definition}"
                        ))
                    }
                    _ => None,
                },
            )
        });
        changes
            .map(|sql| Some(self.statement("alter_table", sql?)))
            .collect()
    }

    /// Dropping an external table leaves its files.
    pub fn drop(&self, dialect: Dialect) -> Statement {
        let table = dialect.table(&self.name);
        let sql = match (dialect, self.layout) {
            _ if dialect.has_views() => format!("drop view if exists {table}"),
            (Dialect::Trino, Layout::Lake) => format!(
                "call system.unregister_table({})",
                self.schema_and_table(dialect)
            ),
            _ => format!("drop table if exists {table}"),
        };
        self.statement("drop_table", sql)
    }

    /// Makes an engine that caches file lists read them again. Hive keeps none, and has no such
    /// statement.
    pub fn refresh(&self, dialect: Dialect) -> Option<Statement> {
        let sql = format!("refresh table {}", dialect.table(&self.name));
        match dialect {
            Dialect::Spark => Some(sql),
            Dialect::Hive => Some(format!(
                "-- Spark and Impala cache file lists, and need: {}",
                sql.replace(char::is_control, " ")
            )),
            Dialect::Trino | Dialect::Duckdb | Dialect::Starrocks | Dialect::Doris => None,
        }
        .map(|sql| self.statement("refresh", sql))
    }
}

fn comment(before: &str, text: &str, dialect: Dialect) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("{before}comment {}", dialect.text(text))
    }
}

/// As much of a column's comment as Hive's metastore holds, counted as Java counts.
fn for_metastore(comment: &str) -> String {
    let mut length = 0;
    let fits = |character: &char| {
        length += character.len_utf16();
        length <= 256
    };
    comment.chars().take_while(fits).collect()
}
