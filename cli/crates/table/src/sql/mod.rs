//! SQL for the engines that read lalian's files: DDL, and the usual queries on a zipper table.

pub mod ddl;
mod dialect;
mod lake;
pub mod queries;
mod views;

use serde::Serialize;

pub use self::dialect::Dialect;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Statement {
    pub table: String,
    pub purpose: &'static str,
    pub sql: String,
}

/// The statements as a script, each with a comment that says what it is for.
pub fn script(statements: &[Statement]) -> String {
    let commented = |statement: &Statement| match statement.sql.starts_with("--") {
        true => format!("{}\n", statement.sql),
        false => format!(
            "-- {}\n{};\n",
            statement.purpose.replace('_', " "),
            statement.sql
        ),
    };
    statements
        .iter()
        .map(commented)
        .collect::<Vec<_>>()
        .join("\n")
}
