//! Hides a column's values, in a way that keeps equal values equal.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{Array, ArrayRef};
use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::cells::{Cells, convert};
use super::retype::retype;
use super::types::ColumnType;
use super::value::Value;
use crate::error::quoted;
use crate::terms::Control;
use crate::{Error, Result, error, refuse};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum MaskRule {
    /// HMAC-SHA-256 of the value's text, in hexadecimal.
    Hash,
    /// Stars for all but so many characters at each end, and for all of a value that has no others.
    Keep { first: usize, last: usize },
}

/// The key of [`MaskRule::Hash`]. It is never stored or printed.
#[derive(Clone, PartialEq, Eq)]
pub struct Secret(Arc<[u8]>);

impl fmt::Debug for Secret {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("Secret")
    }
}

impl Secret {
    /// An empty text is none.
    pub fn new(text: &str) -> Option<Self> {
        (!text.is_empty()).then(|| Self(text.as_bytes().into()))
    }

    fn hash(&self, text: &str) -> String {
        let mut hmac =
            Hmac::<Sha256>::new_from_slice(&self.0).expect("HMAC takes a key of any length");
        hmac.update(text.as_bytes());
        base16ct::lower::encode_string(&hmac.finalize().into_bytes())
    }

    fn fingerprint(&self) -> String {
        self.hash("lalian mask")[..8].to_owned()
    }
}

/// A rule as it is stored.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mask {
    pub rule: MaskRule,
    /// Tells whether a secret is the one that the values were hashed with.
    fingerprint: Option<String>,
    /// The column's type before the mask. A value takes it first if it can, so that its text does
    /// not depend on the type in which it comes.
    plain_type: ColumnType,
}

fn no_secret() -> Error {
    error!(
        Options,
        "the mask hash needs a secret",
        hints = ["set LALIAN_MASK_KEY", "set {file}"],
        file = Control::MaskKeyFile
    )
}

impl Mask {
    pub fn new(rule: MaskRule, secret: Option<&Secret>) -> Result<Self> {
        let fingerprint = match rule {
            MaskRule::Hash => Some(secret.ok_or_else(no_secret)?.fingerprint()),
            MaskRule::Keep { .. } => None,
        };
        Ok(Self {
            rule,
            fingerprint,
            plain_type: ColumnType::Void,
        })
    }

    /// The mask of a column of this type, unless it is of a column already.
    #[must_use]
    pub fn over(mut self, ty: ColumnType) -> Self {
        if self.plain_type == ColumnType::Void {
            self.plain_type = ty;
        }
        self
    }

    pub(crate) fn plain_type(&self) -> ColumnType {
        self.plain_type
    }

    /// Refuses a mask that would give the same values other stars or hashes.
    pub fn admit(&self, other: &Self) -> Result<()> {
        if self.rule != other.rule {
            refuse!(
                Options,
                "it is masked by {rule}, and its plain values are gone, so {other} cannot take \
                 its place",
                rule = self.rule,
                other = other.rule
            );
        }
        if self.fingerprint != other.fingerprint {
            refuse!(
                Options,
                "it was hashed with another secret, so equal values would no longer match",
                hints = ["use the secret that it was hashed with"]
            );
        }
        Ok(())
    }

    /// Plain values of any type, as masked strings.
    pub fn apply(&self, values: &ArrayRef, secret: Option<&Secret>) -> Result<ArrayRef> {
        self.mask_each(values, secret, false)
    }

    /// The same for a load, whose text has no type of its own and may be masked already. Stars stay
    /// stars, and a hash is known by its form.
    pub fn apply_once(&self, values: &ArrayRef, secret: Option<&Secret>) -> Result<ArrayRef> {
        self.mask_each(values, secret, true)
    }

    fn mask_each(
        &self,
        values: &ArrayRef,
        secret: Option<&Secret>,
        is_load: bool,
    ) -> Result<ArrayRef> {
        let checked = Self::new(self.rule, secret).and_then(|given| self.admit(&given));
        let has_plain_type = *values.data_type() == self.plain_type.arrow();
        let as_plain = |row, convert: Conversion| {
            let converted =
                convert(&values.slice(row, 1), self.plain_type, &|_, error| error).ok()?;
            Some(plain_text(Cells::of(&converted).ok()?.get(0)))
        };
        let cells = Cells::of(values)?;
        let mut masked = StringBuilder::new();
        for row in 0..values.len() {
            let value = cells.get(row);
            let converted = match value {
                Value::Text(text) if is_load && self.rule == MaskRule::Hash && is_hash(text) => {
                    masked.append_value(text);
                    continue;
                }
                _ if has_plain_type => None,
                Value::Text(_) if is_load => as_plain(row, convert),
                _ => as_plain(row, retype),
            };
            let Some(text) = converted.unwrap_or_else(|| plain_text(value)) else {
                masked.append_null();
                continue;
            };
            match (self.rule, secret, &checked) {
                (MaskRule::Keep { first, last }, ..) => {
                    masked.append_value(starred(&text, first, last))
                }
                (MaskRule::Hash, Some(secret), Ok(())) => masked.append_value(secret.hash(&text)),
                (MaskRule::Hash, ..) => return Err(checked.err().unwrap_or_else(no_secret)),
            }
        }
        Ok(Arc::new(masked.finish()))
    }
}

type Conversion =
    fn(&ArrayRef, ColumnType, &dyn Fn(Option<usize>, Error) -> Error) -> Result<ArrayRef>;

fn is_hash(text: &str) -> bool {
    text.len() == 64
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

/// A decimal loses its trailing zeros, so that it matches itself at any scale.
fn plain_text(value: Value<'_>) -> Option<String> {
    let text = value.to_text()?;
    Some(match value {
        Value::Decimal(_, 1..) => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        _ => text,
    })
}

fn starred(text: &str, first: usize, last: usize) -> String {
    let length = text.chars().count();
    let is_kept =
        |at: usize| length > first.saturating_add(last) && (at < first || at >= length - last);
    text.chars()
        .enumerate()
        .map(|(at, character)| if is_kept(at) { character } else { '*' })
        .collect()
}

impl fmt::Display for MaskRule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hash => out.write_str("hash"),
            Self::Keep { first, last } => write!(out, "keep({first},{last})"),
        }
    }
}

impl FromStr for MaskRule {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let plain = text.to_lowercase().replace(' ', "");
        let keep = || {
            let (first, last) = plain
                .strip_prefix("keep(")?
                .strip_suffix(')')?
                .split_once(',')?;
            Some(Self::Keep {
                first: first.parse().ok()?,
                last: last.parse().ok()?,
            })
        };
        let rule = if plain == "hash" {
            Some(Self::Hash)
        } else {
            keep()
        };
        rule.ok_or_else(|| {
            error!(
                Options,
                "{text} is no mask",
                hints = [
                    "write hash",
                    "keep(3,4) for the first 3 and the last 4 characters"
                ],
                text = quoted(text)
            )
        })
    }
}

impl From<MaskRule> for String {
    fn from(rule: MaskRule) -> Self {
        rule.to_string()
    }
}

impl TryFrom<String> for MaskRule {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
