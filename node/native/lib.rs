//! The native half of the npm package. It turns JavaScript's values into the library's and back,
//! and says which types they suggest; `src/` makes that feel like Node. Options come and summaries
//! go as JSON.

pub mod cursor;
mod ipc;
pub mod job;
pub mod pipeline;
pub mod source;
pub mod table;
mod values;
