//! How each engine spells names, text and types. Users' text stays text.

use lalian_core::engine::column::ColumnType;
use lalian_core::engine::table::{DayFormat, TableSpec, Timestamps};

lalian_core::choice! {
    #[derive(Default)]
    pub enum Dialect {
        #[default]
        Hive = "hive",
        Spark = "spark",
        Trino = "trino",
        Duckdb = "duckdb",
        Starrocks = "starrocks",
        Doris = "doris",
    }
}

impl Dialect {
    pub(super) fn is_hive_like(self) -> bool {
        matches!(self, Self::Hive | Self::Spark)
    }

    pub(super) fn is_mysql_like(self) -> bool {
        matches!(self, Self::Starrocks | Self::Doris)
    }

    /// Whether it reads files through a view, and has no table over them.
    pub(super) fn has_views(self) -> bool {
        self == Self::Duckdb || self.is_mysql_like()
    }

    pub fn name(self, name: &str) -> String {
        let quote = if self.is_hive_like() || self.is_mysql_like() {
            "`"
        } else {
            "\""
        };
        format!("{quote}{}{quote}", name.replace(quote, &quote.repeat(2)))
    }

    /// `database.table`, or a table alone. Hive's metastore takes no signs in a table's name.
    pub fn table(self, name: &str) -> String {
        let mut parts = Vec::from_iter(name.split('.').map(str::to_owned));
        if let Some(table) = parts.last_mut().filter(|_| self.is_hive_like()) {
            *table = table.replace(|it: char| !it.is_alphanumeric(), "_");
        }
        Vec::from_iter(parts.iter().map(|part| self.name(part))).join(".")
    }

    pub fn text(self, text: &str) -> String {
        if self.is_mysql_like() {
            return format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'"));
        }
        if !self.is_hive_like() {
            return format!("'{}'", text.replace('\'', "''"));
        }
        // Hive's shells split a script at semicolons and fill in ${variables}, even between quotes.
        let escaped = text.chars().map(|character| match character {
            '\\' | '\'' => format!("\\{character}"),
            '\t' => "\\t".to_owned(),
            ';' | '$' | '\0'..' ' => format!("\\{:03o}", u32::from(character)),
            _ => character.to_string(),
        });
        format!("'{}'", escaped.collect::<String>())
    }

    /// As in `'format' = 'parquet', …`.
    pub(super) fn settings(self, settings: &[(&str, &str)]) -> String {
        let pairs = settings
            .iter()
            .map(|(name, value)| format!("'{name}' = {}", self.text(value)));
        Vec::from_iter(pairs).join(", ")
    }

    pub fn column_type(self, ty: ColumnType) -> String {
        match (ty, self) {
            (ColumnType::String | ColumnType::Void, Self::Trino | Self::Duckdb) => "varchar".into(),
            (ColumnType::Void, _) => "string".into(),
            (ColumnType::Timestamp, Self::Starrocks | Self::Doris) => "datetime".into(),
            (ColumnType::Binary, Self::Trino) => "varbinary".into(),
            (ColumnType::Float, Self::Trino) => "real".into(),
            _ => ty.to_string(),
        }
    }

    /// A string, a day or a time.
    pub fn literal(self, text: &str, ty: ColumnType) -> String {
        let text = self.text(text);
        match (ty, self) {
            (ColumnType::Date, _) => format!("date {text}"),
            (ColumnType::Timestamp, Self::Trino | Self::Duckdb) => format!("timestamp {text}"),
            // The others read it as their column's type, and so in no time zone.
            _ => text,
        }
    }

    /// A time in the type and spelling of a table's interval columns. For a daily table it is cut to
    /// its day: as it stands, 2026-03-01 10:00 would sort after the end 2026-03-01.
    pub fn bound_of(self, time: &str, spec: &TableSpec) -> String {
        let timestamp = match self {
            // Its plain timestamp would round to the millisecond, and perhaps into the next day.
            Self::Trino => "timestamp(6)".to_owned(),
            Self::Doris => "datetime(6)".to_owned(),
            _ => self.column_type(ColumnType::Timestamp),
        };
        let time = format!("cast({time} as {timestamp})");
        if !spec.convention.is_daily() {
            return match spec.timestamps {
                Timestamps::Native => time,
                Timestamps::String => {
                    format!("cast({time} as {})", self.column_type(ColumnType::String))
                }
            };
        }
        let format = spec.convention.day_format;
        let pattern = if format == DayFormat::Compact {
            "%Y%m%d"
        } else {
            "%Y-%m-%d"
        };
        match (format, self) {
            (DayFormat::Date, _) => format!("cast({time} as date)"),
            (_, Self::Hive | Self::Spark) => format!("date_format({time}, '{format}')"),
            // Its date_format rounds to the millisecond too.
            (_, Self::Trino) => format!("date_format(date_trunc('day', {time}), '{pattern}')"),
            (_, Self::Starrocks | Self::Doris) => {
                format!("date_format({time}, '{pattern}')")
            }
            (_, Self::Duckdb) => format!("strftime({time}, '{pattern}')"),
        }
    }
}
