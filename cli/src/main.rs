//! The `lalian` command: zipper tables on disk, in HDFS and in object stores, fed from files and
//! MySQL.

mod allocator;
mod commands;
mod compat;
mod spark;

fn main() -> std::process::ExitCode {
    commands::main()
}
