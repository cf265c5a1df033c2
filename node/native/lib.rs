//! The native half of the npm package. It only turns JavaScript's values into the library's and back; `src/` makes
//! that feel like Node. Options come and summaries go as JSON.

pub mod cursor;
mod ipc;
pub mod job;
pub mod pipeline;
pub mod source;
pub mod table;
mod values;
