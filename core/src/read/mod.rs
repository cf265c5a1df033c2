//! Questions to a table: which rows, what changed between two days, and whether its chains are
//! whole.

pub mod audit;
pub mod diff;
pub mod select;
