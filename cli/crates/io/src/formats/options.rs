//! How to read files, where their names and contents do not tell.

use serde::{Deserialize, Serialize};

use super::file::Format;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct InputOptions {
    pub format: Option<Format>,
    pub delimiter: Option<String>,
    /// The field that stands for NULL.
    pub null: Option<String>,
    pub encoding: Option<String>,
    /// The columns of text that has no header.
    pub columns: Vec<String>,
    pub escaped_by: Option<String>,
    /// The columns to leave out.
    pub exclude: Vec<String>,
    /// The zone in which a file's instants become times on the wall clock.
    pub time_zone: Option<String>,
}
