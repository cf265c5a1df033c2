//! Builds mimalloc once more, with a setting for which its crate has no feature. The linker takes
//! this copy, which comes first.
//!
//! By default mimalloc gives each thread 4 MiB for each size of buffer from 84 to 512 KiB, as
//! Parquet's pages are. With Linux's huge pages, that is a third of a daily merge's memory.

use std::env;
use std::path::PathBuf;

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var("CARGO_CFG_TARGET_OS").as_deref() != Ok("linux") {
        return;
    }
    let include = env::var_os("DEP_MIMALLOC_INCLUDE_DIR").expect("libmimalloc-sys names it");
    let include = PathBuf::from(include);
    cc::Build::new()
        .file(include.join("../src/static.c"))
        .include(&include)
        .define("MI_ENABLE_LARGE_PAGES", "0")
        .define("MI_BUILD_RELEASE", None)
        .define("NDEBUG", None)
        .flag("-ftls-model=initial-exec")
        .opt_level(3)
        .warnings(false)
        .link_lib_modifier("+whole-archive")
        .compile("mimalloc_without_large_pages");
}
