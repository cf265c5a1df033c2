//! Files of rows: finding out what they are, and reading them.

mod columnar;
mod file;
mod input;
pub mod json;
mod opener;
mod options;
pub mod parquet;
mod recipe;
pub mod snappy;
mod text;

pub use self::file::{Format, InputFile};
pub use self::input::{Input, Skim, Split, Take};
pub use self::opener::{DELTA_LOG, Opener};
pub use self::options::InputOptions;
pub use self::recipe::Recipe;

/// Hive's name for the partition of rows whose partition column is NULL.
pub const HIVE_NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
