//! Files of rows: finding out what they are, and reading them.

mod arrow;
mod clock;
mod columnar;
pub mod dictionary_label;
mod file;
mod input;
pub mod json;
pub mod lzop;
mod opener;
mod options;
pub(crate) mod orc;
pub mod parquet;
mod parquet_input;
mod parquet_sizes;
mod recipe;
pub mod snappy;
mod text;

pub(crate) use self::clock::WRITER_ZONE;
pub use self::file::{Format, InputFile};
pub use self::input::{Input, Skim, Split, Take};
pub use self::opener::{DELTA_LOG, Opener};
pub use self::options::InputOptions;
pub use self::recipe::Recipe;

/// Hive's name for the partition of rows whose partition column is NULL.
pub const HIVE_NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
