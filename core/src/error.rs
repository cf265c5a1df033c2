//! The one error type of lalian. It is data until a front end words it, in the [`Terms`] that its
//! users know.

use std::borrow::Cow;
use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::terms::{Control, Terms};

/// The result of anything that lalian can refuse.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A refusal or a failure. Its message names the cause and the way out.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

/// An error's parts. Templates are lalian's own text, in which `{name}` stands for a value. Users'
/// text is only ever a value.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Details {
    #[serde(with = "code_by_name")]
    code: Code,
    /// Where it happened, from the outermost place.
    #[serde(default)]
    places: Vec<String>,
    template: Cow<'static, str>,
    /// Templates of the ways out, any one of which may do, each with what `{control}` stands for
    /// in it.
    #[serde(default)]
    hints: Vec<(Cow<'static, str>, Option<Control>)>,
    #[serde(default)]
    values: Vec<(Cow<'static, str>, Fill)>,
    #[serde(default)]
    cause: Option<Box<Details>>,
}

/// What stands for a name in a template.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fill {
    Text(String),
    Control(Control),
}

impl<T: Display + ?Sized> From<&T> for Fill {
    fn from(value: &T) -> Self {
        Self::Text(without_password(&value.to_string()))
    }
}

impl From<&Control> for Fill {
    fn from(control: &Control) -> Self {
        Self::Control(*control)
    }
}

/// A way out, as one front end puts it.
#[derive(Debug, Serialize)]
pub struct Hint {
    pub text: String,
    /// The controls that it names.
    pub controls: Vec<Control>,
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

mod code_by_name {
    use serde::{Deserialize, Deserializer, Serializer};

    use super::Code::{self, *};

    pub fn serialize<S: Serializer>(code: &Code, out: S) -> Result<S::Ok, S::Error> {
        out.serialize_str(code.as_str())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Code, D::Error> {
        let name = String::deserialize(from)?;
        let of_loads = [
            Options,
            Day,
            Input,
            Columns,
            Value,
            NullKey,
            DuplicateKey,
            MassDelete,
            BrokenHistory,
            Limit,
        ];
        let of_places = [
            NotFound,
            Damaged,
            Conflict,
            Io,
            Source,
            Unavailable,
            Aborted,
        ];
        let mut codes = of_loads.into_iter().chain(of_places);
        Ok(codes.find(|code| code.as_str() == name).unwrap_or(Internal))
    }
}

impl Error {
    /// An error of the given kind.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self::of_template(
            code,
            "{message}",
            &[],
            vec![("message", Fill::from(&message.into()))],
        )
    }

    /// The kind of error.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// The same error, with the place where it happened in front of its message.
    #[must_use]
    pub fn at(mut self, place: impl Display) -> Self {
        self.0
            .places
            .insert(0, without_password(&place.to_string()));
        self
    }
}

#[doc(hidden)]
impl Error {
    #[cold]
    pub fn of_template(
        code: Code,
        template: &'static str,
        hints: &[&'static str],
        values: Vec<(&'static str, Fill)>,
    ) -> Self {
        Self(Box::new(Details {
            code,
            places: Vec::new(),
            template: template.into(),
            hints: hints.iter().map(|&hint| (hint.into(), None)).collect(),
            values: values
                .into_iter()
                .map(|(name, fill)| (name.into(), fill))
                .collect(),
            cause: None,
        }))
    }

    pub fn of_details(details: Details) -> Self {
        Self(Box::new(details))
    }

    pub fn details(&self) -> &Details {
        &self.0
    }

    /// The same error, followed by what led to it. The cause's hints count only if this one has
    /// none.
    #[must_use]
    pub fn caused_by(mut self, cause: Self) -> Self {
        self.0.cause = Some(cause.0);
        self
    }

    /// The same error with one more way out, which names one control as `{control}` or none.
    #[must_use]
    pub fn with_hint(mut self, hint: &'static str, control: Option<Control>) -> Self {
        self.0.hints.push((hint.into(), control));
        self
    }

    #[must_use]
    pub fn without_hints(mut self) -> Self {
        self.0.hints.clear();
        self
    }

    /// The same error without the hints that name no control, which ask for another input.
    #[must_use]
    pub fn for_fixed_input(mut self) -> Self {
        let mut details = Some(&mut self.0);
        while let Some(Details { hints, cause, .. }) = details.map(|details| &mut **details) {
            hints.retain(|(hint, _)| hint.contains('{'));
            details = cause.as_mut();
        }
        self
    }

    /// What went wrong, and where.
    pub fn fault(&self, terms: Terms) -> String {
        self.0.fault(terms)
    }

    /// The ways out that a front end has the controls for.
    pub fn hints(&self, terms: Terms) -> Vec<Hint> {
        self.0.hints(terms)
    }

    /// The whole message.
    pub fn worded(&self, terms: Terms) -> String {
        let mut message = self.fault(terms);
        for (position, hint) in self.hints(terms).iter().enumerate() {
            message += if position == 0 { "; " } else { ", or " };
            message += &hint.text;
        }
        message
    }
}

impl Details {
    fn fault(&self, terms: Terms) -> String {
        let mut parts = self.places.clone();
        parts.push(self.fill(&self.template, None, terms).text);
        parts.extend(self.cause.as_ref().map(|cause| cause.fault(terms)));
        parts.join(": ")
    }

    fn hints(&self, terms: Terms) -> Vec<Hint> {
        if let (true, Some(cause)) = (self.hints.is_empty(), &self.cause) {
            return cause.hints(terms);
        }
        let hints = self
            .hints
            .iter()
            .map(|(hint, control)| self.fill(hint, *control, terms));
        hints
            .filter(|hint| hint.controls.iter().all(|&control| terms.has(control)))
            .collect()
    }

    fn fill(&self, template: &str, control: Option<Control>, terms: Terms) -> Hint {
        let control = control.map(Fill::Control);
        let value_of = |name: &str| match self.values.iter().find(|(known, _)| known == name) {
            Some((_, fill)) => Some(fill),
            None => control.as_ref(),
        };
        let mut pieces = template.split('{');
        let mut text = pieces.next().unwrap_or_default().to_owned();
        let mut controls = Vec::new();
        for piece in pieces {
            let (name, rest) = piece.split_once('}').unwrap_or((piece, ""));
            match value_of(name) {
                Some(Fill::Text(value)) => text += value,
                Some(Fill::Control(control)) => {
                    text += &terms.spell(*control);
                    controls.push(*control);
                }
                None => text += name,
            }
            text += rest;
        }
        Hint { text, controls }
    }
}

/// In the command line's terms.
impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.worded(Terms::CommandLine))
    }
}

impl std::error::Error for Error {}

impl From<arrow_schema::ArrowError> for Error {
    fn from(error: arrow_schema::ArrowError) -> Self {
        Self::new(Code::Internal, error.to_string())
    }
}

/// Makes an [`Error`] from the name of a [`Code`], a template, any hints, and the values that they
/// name:
///
/// ```
/// use lalian_core::engine::terms::{Control, Terms};
/// let day = "2026-03-01";
/// let error = lalian_core::error!(
///     Day,
///     "{day} is not over",
///     hints = ["run tomorrow", "pass {partial}"],
///     day,
///     partial = Control::Partial
/// );
/// assert_eq!(error.worded(Terms::Pipeline), "2026-03-01 is not over; run tomorrow, or pass --partial");
/// assert_eq!(error.worded(Terms::Browser), "2026-03-01 is not over; run tomorrow");
/// ```
#[doc(hidden)]
#[macro_export]
macro_rules! error {
    (@value $name:ident) => {
        $name
    };
    (@value $name:ident $value:expr) => {
        $value
    };
    ($code:ident, $template:literal, hints = [$($hint:literal),* $(,)?] $(, $name:ident $(= $value:expr)?)* $(,)?) => {{
        // The compiler holds the names in the templates to those of the values.
        _ = format_args!(concat!($template $(, $hint)*) $(, $name = &"" as &dyn std::fmt::Display)*);
        $crate::Error::of_template(
            $crate::Code::$code,
            $template,
            &[$($hint),*],
            vec![$((stringify!($name), $crate::engine::error::Fill::from(&$crate::error!(
                @value $name $($value)?
            )))),*],
        )
    }};
    ($code:ident, $template:literal $($values:tt)*) => {
        $crate::error!($code, $template, hints = [] $($values)*)
    };
}

/// Returns the [`Error`] that [`error!`] makes.
#[doc(hidden)]
#[macro_export]
macro_rules! refuse {
    ($($error:tt)+) => {
        return Err($crate::error!($($error)+))
    };
}

/// The text with stars for the password of a database's address, which users put in odd places.
pub fn without_password(text: &str) -> String {
    let lower = text.to_ascii_lowercase();
    let user = ["mysql://", "mariadb://"]
        .iter()
        .filter_map(|scheme| Some(lower.find(scheme)? + scheme.len()))
        .min();
    // A password may hold any sign, so it reaches to the last @.
    if let (Some(user), Some(end)) = (user, text.rfind('@'))
        && let Some(login) = text.get(user..end)
        && let Some(colon) = login
            .find([':', '@'])
            .filter(|&at| login[at..].starts_with(':'))
    {
        return format!("{}:***{}", &text[..user + colon], &text[end..]);
    }
    text.to_owned()
}

/// Users' text for a message: in quotes, cut to a readable length, with control characters spelled
/// out.
pub fn quoted(text: impl Display) -> String {
    const LONGEST: usize = 80;
    let text = without_password(&text.to_string());
    match text.char_indices().nth(LONGEST) {
        Some((cut, _)) => format!("{:?}…", &text[..cut]),
        None => format!("{text:?}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lacking(column: &str) -> Error {
        error!(
            Columns,
            "{key} names {column}",
            hints = ["give {columns}", "add {column}"],
            column,
            key = Control::Key,
            columns = Control::Columns
        )
    }

    #[test]
    fn each_front_end_has_its_own_words_and_only_its_own_ways_out() {
        let error = lacking("id").at("day.csv");
        assert_eq!(
            error.to_string(),
            "day.csv: --key names id; give --columns, or add id"
        );
        assert_eq!(
            error.worded(Terms::Node),
            "day.csv: `key` names id; give `text.columns`, or add id"
        );
        assert_eq!(
            error.worded(Terms::Pipeline),
            "day.csv: `key` names id; add id"
        );
    }

    #[test]
    fn a_value_is_never_read_as_a_template() {
        let error = lacking("{columns}; --key");
        assert_eq!(error.fault(Terms::Node), "`key` names {columns}; --key");
    }

    #[test]
    fn a_cause_gives_the_hints_unless_its_effect_has_some() {
        let plain = error!(Damaged, "t is damaged").caused_by(lacking("id"));
        assert_eq!(
            plain.worded(Terms::Pipeline),
            "t is damaged: `key` names id; add id"
        );
        let with_hint = plain.with_hint("restore it", None);
        assert_eq!(
            with_hint.worded(Terms::Pipeline),
            "t is damaged: `key` names id; restore it"
        );
    }
}
