//! What a table is: its options, its columns, its loads, and the parts in which its rows are kept.

pub mod bounds;
pub mod column_ids;
pub mod convention;
pub mod evolve;
pub mod header;
pub mod ledger;
pub mod option_list;
pub mod options;
pub mod soundness;
pub mod spec;
mod sql;
pub mod storage;
pub mod versions;
