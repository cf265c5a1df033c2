//! What a server says of its tables.

use lalian_core::Result;
use mysql::prelude::Queryable;

use super::column::{Decoding, SourceColumn};
use super::quote;
use super::session::Session;
use super::split::expand;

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

    fn whole(name: &str) -> Self {
        Self {
            database: None,
            table: name.to_owned(),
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

    pub(super) fn parameters(&self) -> (Option<String>, String) {
        (self.database.clone(), self.table.clone())
    }
}

pub(super) const IS_TABLE: &str = "table_schema = coalesce(?, database()) and table_name = ?";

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
    /// No two rows have the same values in `columns`, unless one is NULL.
    pub is_unique: bool,
    pub takes_null: bool,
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

    /// The tables that a name or a pattern of shards stands for, each with its own name. A table
    /// that is called just so wins, dots and brackets included.
    pub(super) fn tables_meant(&mut self, pattern: &str) -> Result<Vec<(String, TableName)>> {
        let whole = TableName::whole(pattern);
        if pattern.contains(['.', '[']) && self.table_comment(&whole)?.is_some() {
            return Ok(vec![(pattern.to_owned(), whole)]);
        }
        let names = expand(pattern)?.into_iter();
        Ok(names
            .map(|name| (name.clone(), TableName::parse(&name)))
            .collect())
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

    /// From the primary key on, and then from the shortest.
    pub fn indexes(&mut self, table: &TableName) -> Result<Vec<Index>> {
        let sql = format!(
            "select index_name, column_name, non_unique = 0, nullable <> '' from \
             information_schema.statistics where {IS_TABLE} order by index_name, seq_in_index"
        );
        let rows: Vec<(String, Option<String>, bool, bool)> =
            self.rows(&sql, table.parameters())?;
        let indexes = rows.chunk_by(|a, b| a.0 == b.0).map(|parts| Index {
            is_primary: parts[0].0 == "PRIMARY",
            // A part that is an expression has no column.
            is_unique: parts
                .iter()
                .all(|(_, column, is_unique, _)| *is_unique && column.is_some()),
            takes_null: parts.iter().any(|(.., takes_null)| *takes_null),
            columns: parts
                .iter()
                .map_while(|(_, column, ..)| column.clone())
                .collect(),
        });
        let mut indexes = Vec::from_iter(indexes);
        indexes.sort_by_key(|index| (!index.is_primary, index.columns.len()));
        Ok(indexes)
    }

    /// The columns that a query would give. It is prepared, and not run.
    pub fn describe(&mut self, sql: &str, decoding: Decoding) -> Result<Vec<SourceColumn>> {
        log::debug!("{}: preparing {sql}", self.server);
        let failed = |why| self.server.failure(&why);
        let statement = self.connection.prep(sql).map_err(failed)?;
        let columns = statement
            .columns()
            .iter()
            .map(|column| SourceColumn::of(column, decoding))
            .collect();
        // The driver would answer from its cache next time, even after an ALTER TABLE.
        self.connection.close(statement).map_err(failed)?;
        Ok(columns)
    }
}
