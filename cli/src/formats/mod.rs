//! Files of rows: finding out what they are, reading them, and writing them.

mod columnar;
pub mod input;
pub mod json;
pub mod parquet;
mod text;
