//! How the model's rows are written, as a table's input and as its output.

use lalian_core::engine::day::Moment;
use lalian_core::{Day, Options};

use super::plain::*;

#[derive(Clone)]
pub struct Spelling {
    /// Every name that each column has had, and then those of the start and the end.
    pub names: [Vec<String>; COLUMNS + 2],
    /// What follows a whole number.
    pub decimals: [&'static str; COLUMNS],
    pub is_text: [bool; COLUMNS],
    pub has_extra: bool,
}

impl Default for Spelling {
    fn default() -> Self {
        let names = [
            "id",
            "shop",
            "status",
            "amount",
            "seen",
            "born",
            "op",
            "at",
            "extra",
            "start_time",
            "end_time",
        ];
        Self {
            names: names.map(|name| vec![name.to_owned()]),
            decimals: [""; COLUMNS],
            is_text: [false; COLUMNS],
            has_extra: false,
        }
    }
}

impl Spelling {
    pub fn name(&self, column: usize) -> String {
        self.names[column].last().unwrap().clone()
    }

    /// The columns that the table has.
    pub fn columns(&self, table: &PlainTable) -> Vec<usize> {
        let all = 0..if self.has_extra { COLUMNS } else { EXTRA };
        all.filter(|column| !table.dropped.contains(column))
            .collect()
    }

    fn cell(&self, row: &Row, column: usize) -> String {
        match (column, row[column]) {
            (_, None) => String::new(),
            (_, Some(STAR)) => "*".into(),
            (SHOP, Some(shop)) => ["a", "ab"][shop as usize].into(),
            (BORN, Some(day)) => march(day as u32).to_string(),
            (AT, Some(micros)) => Moment(micros).to_string(),
            (OP, Some(_)) => "D".into(),
            (_, Some(number)) => format!("{number}{}", self.decimals[column]),
        }
    }

    /// A number comes without its decimals, unless it has become text with them.
    pub fn input_line(&self, row: &Row, columns: usize) -> String {
        let cell = |column: usize| {
            let cell = self.cell(row, column);
            let decimals = if self.is_text[column] {
                ""
            } else {
                self.decimals[column]
            };
            cell.strip_suffix(decimals).unwrap_or(&cell).to_owned()
        };
        Vec::from_iter((0..columns).map(cell)).join(",") + "\n"
    }

    pub fn output(&self, table: &PlainTable, options: &Options) -> String {
        let is = |option: &Option<String>, value| option.as_deref() == Some(value);
        let separator = if is(&options.day_format, "yyyyMMdd") {
            ""
        } else {
            "-"
        };
        let spell = |bound: Moment| match table.has_times {
            true => bound.to_string(),
            false => bound.day().to_string().replace('-', separator),
        };
        let (mut versions, _) = table.build();
        versions.sort_by_cached_key(|Version { row, start, .. }| {
            let order = |&column: &usize| {
                (
                    self.is_text[column].then(|| self.cell(row, column)),
                    row[column],
                )
            };
            (Vec::from_iter(table.key.iter().map(order)), *start)
        });

        let columns = self.columns(table);
        let names = columns
            .iter()
            .chain(&[COLUMNS, COLUMNS + 1])
            .map(|&column| self.name(column));
        let mut csv = Vec::from_iter(names).join(",") + "\n";
        for Version { row, start, close } in versions {
            let end = match (close, options.open_end.as_deref()) {
                (Some(close), _) if is(&options.interval, "closed") => {
                    spell(close.day().previous().start())
                }
                (Some(close), _) => spell(close),
                (None, None) => "9999-12-31 23:59:59".to_owned(),
                (None, Some("null")) => String::new(),
                (None, Some(token)) => token
                    .parse()
                    .map_or(token.to_owned(), |day: Day| spell(day.start())),
            };
            let cells = columns.iter().map(|&column| self.cell(&row, column));
            csv += &(Vec::from_iter(cells.chain([spell(start), end])).join(",") + "\n");
        }
        csv
    }
}
