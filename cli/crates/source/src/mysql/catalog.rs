//! What a server says of its tables.

use lalian_core::Result;
use mysql::prelude::Queryable;

use super::column::{Decoding, SourceColumn};
use super::quote;
use super::server::Session;

/// A table, in the session's database unless it names another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableName {
    pub database: Option<String>,
    pub table: String,
}

impl TableName {
    pub fn parse(name: &str) -> Self {
        match name.split_once('.') {
            Some((database, table)) => Self {
                database: Some(database.to_owned()),
                table: table.to_owned(),
            },
            None => Self {
                database: None,
                table: name.to_owned(),
            },
        }
    }

    pub fn sql(&self) -> String {
        self.database
            .iter()
            .chain([&self.table])
            .map(|name| quote(name))
            .collect::<Vec<_>>()
            .join(".")
    }

    fn parameters(&self) -> (Option<String>, String) {
        (self.database.clone(), self.table.clone())
    }
}

const IS_TABLE: &str = "table_schema = coalesce(?, database()) and table_name = ?";

#[derive(Debug, Clone)]
pub struct CatalogColumn {
    pub name: String,
    pub comment: String,
    /// The server sets it whenever the row changes.
    pub is_set_on_update: bool,
}

#[derive(Debug, Clone)]
pub struct Index {
    pub is_primary: bool,
    /// Unique, with no column that may be NULL.
    pub is_key: bool,
    pub columns: Vec<String>,
}

impl Session {
    pub fn table_names(&mut self) -> Result<Vec<String>> {
        self.rows(
            "select table_name from information_schema.tables where table_schema = database() and \
             table_type <> 'VIEW' order by 1",
            (),
        )
    }

    /// The table's comment, if the user can see such a table.
    pub fn table_comment(&mut self, table: &TableName) -> Result<Option<String>> {
        Ok(self
            .rows(
                &format!(
                    "select coalesce(table_comment, '') from information_schema.tables where \
                     {IS_TABLE}"
                ),
                table.parameters(),
            )?
            .pop())
    }

    /// The columns that the user can see, invisible ones too.
    pub fn columns(&mut self, table: &TableName) -> Result<Vec<CatalogColumn>> {
        let sql = format!(
            "select column_name, column_comment, extra from information_schema.columns where \
             {IS_TABLE} order by ordinal_position"
        );
        let rows: Vec<(String, String, Option<String>)> = self.rows(&sql, table.parameters())?;
        let column = |(name, comment, extra): (_, _, Option<String>)| CatalogColumn {
            name,
            comment,
            is_set_on_update: extra.is_some_and(|extra| extra.to_lowercase().contains("on update")),
        };
        Ok(rows.into_iter().map(column).collect())
    }

    pub fn indexes(&mut self, table: &TableName) -> Result<Vec<Index>> {
        let sql = format!(
            "select index_name, column_name, non_unique = 0 and nullable = '' from \
             information_schema.statistics where {IS_TABLE} order by index_name, seq_in_index"
        );
        let rows: Vec<(String, Option<String>, bool)> = self.rows(&sql, table.parameters())?;
        let indexes = rows.chunk_by(|a, b| a.0 == b.0).map(|parts| Index {
            is_primary: parts[0].0 == "PRIMARY",
            is_key: parts
                .iter()
                .all(|(_, column, is_key)| *is_key && column.is_some()),
            columns: parts
                .iter()
                .map_while(|(_, column, _)| column.clone())
                .collect(),
        });
        Ok(indexes.collect())
    }

    /// The columns that a query would give. It is prepared, and not run.
    pub fn describe(&mut self, sql: &str, decoding: Decoding) -> Result<Vec<SourceColumn>> {
        log::debug!("{}: preparing {sql}", self.server);
        let statement = self
            .connection
            .prep(sql)
            .map_err(|why| self.server.failure(&why, false))?;
        Ok(statement
            .columns()
            .iter()
            .map(|column| SourceColumn::of(column, decoding))
            .collect())
    }
}
