//! How a delimited text is written.

/// What is known of a text beforehand. The rest is found from its first lines.
#[derive(Debug, Clone, Default)]
pub struct TextFormat {
    pub delimiter: Option<char>,
    /// CSV's quotes, or Hive's lack of them. By default a text with no header, or separated by
    /// `\001`, is Hive's.
    pub quotes: Option<bool>,
    pub escape: Option<u8>,
    /// The field that stands for NULL: by default the empty one in CSV, and `\N` in Hive's text.
    pub null: Option<String>,
    /// The columns of a text that has no header.
    pub columns: Option<Vec<String>>,
    /// The table's key, by which a header is told from a title.
    pub key: Vec<String>,
}
