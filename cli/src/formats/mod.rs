//! Files of rows: finding out what they are, and reading them.

mod columnar;
mod file;
mod input;
pub mod json;
mod opener;
pub mod parquet;
mod recipe;
pub mod snappy;
mod text;

pub use self::file::{Format, InputFile};
pub use self::input::{Input, Skim, Split, Take};
pub use self::opener::{InputOptions, Opener};
pub use self::recipe::Recipe;
