//! What lalian needs of a machine: a memory budget and threads, stores, sorting, and files of rows
//! in and out.
//!
//! This library serves lalian's own front ends, and any release may change it.

pub mod context;
pub mod formats;
pub mod output;
pub mod settings;
pub mod sorter;
pub mod spill;
pub mod store;
pub mod zone;
