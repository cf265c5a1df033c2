//! The `lalian` command: zipper tables on disk and in HDFS, fed from files and MySQL.
//!
//! Programs use the command line, the `lalian-core` crate or the Node package. The modules here serve lalian's own
//! front ends, and any release may change them.

mod commands;
mod compat;
mod export;
#[doc(hidden)]
pub mod formats;
mod mysql;
mod output;
#[doc(hidden)]
pub mod pipeline;
mod sorter;
#[doc(hidden)]
pub mod spill;
mod sql;
#[doc(hidden)]
pub mod store;
#[doc(hidden)]
pub mod table;
#[doc(hidden)]
pub mod work;

#[doc(hidden)]
pub use self::mysql::zone::Zone;
#[doc(hidden)]
pub use commands::main;

/// Hive's name for the partition of rows whose partition column is NULL.
const HIVE_NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";
