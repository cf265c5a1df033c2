//! Columns: their types, their values one at a time, and exact comparison of many at once.

pub mod builder;
pub mod cells;
pub mod equal;
pub mod mask;
pub mod number;
pub mod retype;
pub mod types;
pub mod value;
