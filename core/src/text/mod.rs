//! Delimited text to columns and back. `arrow-csv` and `csv` cannot tell `""` from NULL, so lalian
//! has its own.

pub mod format;
mod header;
pub mod reader;
mod records;
pub mod writer;
