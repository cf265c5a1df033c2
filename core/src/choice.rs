//! Settings that are one of a few words. Flags, files and JavaScript all take the same words.

pub trait Choice: Copy + Send + Sync + 'static {
    const WORDS: &[&str];
    /// In the order of the words.
    const ALL: &[Self];

    /// Letter case and outer spaces do not count.
    fn of_word(word: &str) -> Option<Self> {
        let position = Self::WORDS
            .iter()
            .position(|known| known.eq_ignore_ascii_case(word.trim()))?;
        Some(Self::ALL[position])
    }
}

/// Defines an enum whose variants are read, stored and printed as the given words.
#[doc(hidden)]
#[macro_export]
macro_rules! choice {
    ($(#[$attribute:meta])* pub enum $name:ident { $($(#[$of_variant:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$attribute])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$of_variant])* #[serde(rename = $word)] $variant,)+
        }

        impl $crate::engine::choice::Choice for $name {
            const WORDS: &[&str] = &[$($word),+];
            const ALL: &[Self] = &[$(Self::$variant),+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str(<Self as $crate::engine::choice::Choice>::WORDS[*self as usize])
            }
        }
    };
}
