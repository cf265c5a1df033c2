//! The databases that lalian reads.
//!
//! This library serves lalian's own front ends, and any release may change it.

pub mod mysql;
