//! MySQL and MariaDB as a source: connecting, looking at tables, and the one extraction job that
//! all commands use.

pub(crate) mod binlog;
pub mod catalog;
pub mod column;
pub mod database;
mod decode;
pub mod extract;
mod failure;
mod poll;
mod replica;
pub mod server;
mod session;
pub mod split;
pub mod survey;
mod window;

/// A name as MySQL's SQL takes it, whatever it holds.
pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
