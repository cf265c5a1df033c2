/// Batches of many megabytes come and go, and the system allocator would fault their pages in anew each time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    lalian::main()
}
