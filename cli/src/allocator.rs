//! Batches of many megabytes come and go. Pages that go back to the system must be cleared again,
//! which can be a quarter of a job's time, and pages that are kept count against its budget.

use std::time::Duration;

/// It keeps freed pages for a second, in which a sort frees as much again as its whole budget.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const LOOK_EVERY: Duration = Duration::from_millis(10);
/// What a job may take between two looks.
const HEADROOM: usize = 96 << 20;

/// Returns freed pages early while the process is near its budget.
#[expect(unsafe_code)]
pub fn keep_within(budget: usize) {
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(LOOK_EVERY);
            if resident_bytes().is_none_or(|bytes| bytes + HEADROOM > budget) {
                // A thread that has never allocated would collect nothing.
                drop(std::hint::black_box(Box::new(0)));
                // SAFETY: any thread may call it at any time, and it frees nothing that is in use.
                unsafe { libmimalloc_sys::mi_collect(true) };
            }
        }
    });
}

fn resident_bytes() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes = status.split_once("VmRSS:")?.1.split_whitespace().next()?;
    Some(kilobytes.parse::<usize>().ok()? << 10)
}
