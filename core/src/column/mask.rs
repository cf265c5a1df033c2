//! Hides a column's values, in a way that keeps equal values equal.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{Array, ArrayRef};
use hmac::{Hmac, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::cells::Cells;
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
        Ok(Self { rule, fingerprint })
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
        if self != other {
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
        self.apply_unless(values, secret, |_| false)
    }

    /// The same for values that may be masked already. Stars stay stars, and a hash is known by its
    /// form.
    pub fn apply_once(&self, values: &ArrayRef, secret: Option<&Secret>) -> Result<ArrayRef> {
        let is_hash = |text: &str| {
            text.len() == 64
                && text
                    .bytes()
                    .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        self.apply_unless(values, secret, |text| {
            self.rule == MaskRule::Hash && is_hash(text)
        })
    }

    fn apply_unless(
        &self,
        values: &ArrayRef,
        secret: Option<&Secret>,
        is_masked: impl Fn(&str) -> bool,
    ) -> Result<ArrayRef> {
        let checked = Self::new(self.rule, secret).and_then(|given| self.admit(&given));
        let cells = Cells::of(values)?;
        let mut masked = StringBuilder::new();
        for value in (0..values.len()).map(|row| cells.get(row)) {
            if value.is_null() {
                masked.append_null();
                continue;
            }
            let text = value.to_string();
            match (self.rule, secret, &checked) {
                _ if is_masked(&text) => masked.append_value(text),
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
