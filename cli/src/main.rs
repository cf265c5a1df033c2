//! The `lalian` command: zipper tables on disk, in HDFS and in object stores, fed from files and
//! MySQL.

mod commands;
mod compat;
mod spark;

/// Batches of many megabytes come and go, and the system allocator would fault their pages in anew
/// each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// By default mimalloc keeps freed pages for a second, in which a sort frees as much again as its
/// whole budget.
#[expect(unsafe_code)]
fn return_freed_memory_soon() {
    // `mi_option_purge_delay` in mimalloc.h, for which the bindings have no name.
    const PURGE_DELAY: libmimalloc_sys::mi_option_t = 15;
    const MILLISECONDS: std::ffi::c_long = 100;
    // SAFETY: the call only stores a number, and no other thread runs yet.
    unsafe { libmimalloc_sys::mi_option_set(PURGE_DELAY, MILLISECONDS) };
}

fn main() -> std::process::ExitCode {
    return_freed_memory_soon();
    commands::main()
}
