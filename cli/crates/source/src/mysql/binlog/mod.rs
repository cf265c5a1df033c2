//! The binary log of MySQL and MariaDB, read as a batch: from the end of one day to the present.
//!
//! ```text
//! table        a table's bookmark: a cut in each server's log, and its layout there
//! changes      reads the logs for many tables, and says what they showed of each
//! server_log   finds a cut again, by its position, its GTIDs or its day
//! dump, event  the events
//! reader       their transactions: committed or not, and on which day
//! router       their tables: row images for a tap, or a gap
//! rows, value  a row's bytes, and what they mean
//! ```
//!
//! No DDL is parsed, and nothing is guessed. Whatever cannot be read as rows of known columns is a
//! gap, after which the pipeline reads the table whole.

mod cascade;
mod changes;
mod charset;
mod cursor;
mod dump;
mod event;
#[cfg(test)]
mod fuzz;
mod json;
mod layout;
mod packed;
mod position;
mod reader;
mod router;
mod rows;
mod server_log;
mod setup;
mod statement;
mod table;
mod tap;
mod timeline;
mod value;

pub use self::changes::{Changes, Reading, read_logs};
pub(super) use self::server_log::{Known, ServerLog};
pub use self::table::{Bookmark, Subscription, TableLog};
