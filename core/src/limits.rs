//! The stated limits on input. Each is far above real use, and bounds what a bad file can cost.

/// Columns of one table or file.
pub const COLUMNS: usize = 4096;
/// Bytes of one row of text input, and so of any field in it.
pub const ROW_BYTES: usize = 32 << 20;
/// Characters in a column's name.
pub const NAME_CHARS: usize = 256;
/// Lines of title that may stand above a header.
pub const TITLE_LINES: usize = 20;
