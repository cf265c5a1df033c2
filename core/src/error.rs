//! The one error type of lalian: a stable code for programs, and a message for people.

use std::fmt::Display;

/// The result of anything that lalian can refuse.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or a failure. The message names the cause and the way out.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    code: Code,
    message: String,
}

/// What kind of thing went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Code {
    /// An option or setting is malformed, missing, or contradicts the table.
    Options,
    /// A day does not exist, or the table cannot take it.
    Day,
    /// The input cannot be read as rows and columns.
    Input,
    /// The input's columns or types do not suit the table.
    Columns,
    /// A value does not fit its column.
    Value,
    /// A key column holds NULL.
    NullKey,
    /// One load has differing rows for a key, and nothing decides between them.
    DuplicateKey,
    /// The load would remove too many keys.
    MassDelete,
    /// Rows overlap or run backwards.
    BrokenHistory,
    /// The input is past a stated limit.
    Limit,
    /// There is no such table or file.
    NotFound,
    /// Stored files differ from what was written, or come from a newer lalian.
    Damaged,
    /// Another writer committed first.
    Conflict,
    /// The file system failed.
    Io,
    /// The source database refused or failed.
    Source,
    /// The source database could not be reached or broke off, which may pass.
    Unavailable,
    /// The caller stopped the work.
    Aborted,
    /// A fault in lalian itself.
    Internal,
}

impl Code {
    /// The code that [`Self::as_str`] gave this name, for an error that comes from another process.
    #[doc(hidden)]
    pub fn named(name: &str) -> Self {
        use Code::*;
        let of_loads = [Options, Day, Input, Columns, Value, NullKey, DuplicateKey, MassDelete, BrokenHistory, Limit];
        let of_places = [NotFound, Damaged, Conflict, Io, Source, Unavailable, Aborted];
        of_loads.into_iter().chain(of_places).find(|code| code.as_str() == name).unwrap_or(Internal)
    }
    /// The name that scripts match on.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Options => "BAD_OPTIONS",
            Self::Day => "BAD_DAY",
            Self::Input => "BAD_INPUT",
            Self::Columns => "BAD_COLUMNS",
            Self::Value => "BAD_VALUE",
            Self::NullKey => "NULL_KEY",
            Self::DuplicateKey => "DUPLICATE_KEY",
            Self::MassDelete => "MASS_DELETE",
            Self::BrokenHistory => "BROKEN_HISTORY",
            Self::Limit => "LIMIT",
            Self::NotFound => "NOT_FOUND",
            Self::Damaged => "DAMAGED",
            Self::Conflict => "CONFLICT",
            Self::Io => "IO",
            Self::Source => "SOURCE",
            Self::Unavailable => "UNAVAILABLE",
            Self::Aborted => "ABORTED",
            Self::Internal => "INTERNAL",
        }
    }
}

impl Error {
    /// An error of the given kind.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    /// The kind of error.
    pub fn code(&self) -> Code {
        self.code
    }

    /// The message without its way out, which follows the last semicolon, for a caller that takes another way.
    #[doc(hidden)]
    pub fn cause(&self) -> &str {
        self.message.rsplit_once("; ").map_or(&self.message, |(cause, _)| cause)
    }

    /// The same error, with the place where it happened in front of its message.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self { code: self.code, message: format!("{place}: {}", self.message) }
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::new(Code::Internal, error.to_string())
    }
}

/// Makes an [`Error`] from the name of a [`Code`] and a format string.
#[doc(hidden)]
#[macro_export]
macro_rules! error {
    ($code:ident, $($message:tt)+) => {
        $crate::Error::new($crate::Code::$code, format!($($message)+))
    };
}

/// Returns an [`Error`] made from the name of a [`Code`] and a format string.
#[doc(hidden)]
#[macro_export]
macro_rules! refuse {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// Users' text for a message: in quotes, cut to a readable length, with control characters spelled out.
pub fn quoted(text: impl Display) -> String {
    const LONGEST: usize = 80;
    let text = text.to_string();
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}
