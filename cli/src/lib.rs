//! The `lalian` command: zipper tables on disk and in HDFS, fed from files and MySQL.
//!
//! Programs use the command line, the `lalian-core` crate or the Node package. This library serves lalian's own front
//! ends, and any release may change it.

mod cluster;
mod commands;
mod compat;
mod export;
mod formats;
mod mysql;
mod output;
mod pipeline;
mod settings;
mod sorter;
mod spark;
mod spill;
mod sql;
mod store;
mod table;
mod work;
mod zone;

#[doc(hidden)]
pub use commands::main;

/// What the Node package builds on.
#[doc(hidden)]
pub mod engine {
    pub use crate::formats::{Input, InputOptions, Opener, Split};
    pub use crate::pipeline::config::Config;
    pub use crate::pipeline::run::{Days, Run};
    pub use crate::spill::{Fetch, Spill};
    pub use crate::store::Location;
    pub use crate::table::Table;
    pub use crate::work::{DEFAULT_MEMORY, Event, Work, lock};
    pub use crate::zone::Zone;
}

