//! Delimited text to columns and back. `arrow-csv` and `csv` cannot tell `""` from NULL, so lalian has its own.

mod header;
pub mod reader;
mod records;
pub mod writer;
