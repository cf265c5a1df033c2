//! MySQL and MariaDB as a source: connecting, looking at tables, and the one extraction job that
//! all commands use.

pub mod catalog;
pub mod column;
mod decode;
pub mod extract;
pub mod replica;
pub mod server;
pub mod split;

/// A name as MySQL's SQL takes it, whatever it holds.
pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}
