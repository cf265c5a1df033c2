//! The commands that print rows: `show` and `diff`.

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use clap::{Args, ValueEnum};
use lalian_core::engine::column::{Cells, Value};
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::sort::slices;
use lalian_core::engine::table::TableSpec;
use lalian_core::engine::text::CsvWriter;
use lalian_core::{Change, Diff, Result};
use lalian_io::formats::json::{to_json, write_lines};
use serde_json::json;

use super::Invocation;
use super::grid::{Grid, shown};
use super::table_name::TableName;

/// Rows laid out at a time, which bounds the memory of their text.
const GRID_ROWS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum OutputFormat {
    Table,
    Csv,
    Jsonl,
}

#[derive(Args)]
struct OutputFlags {
    /// In CSV, NULL is an empty field and "" is the empty string. --json means jsonl
    #[arg(long, value_enum, default_value = "table", ignore_case = true)]
    format: OutputFormat,
    /// CSV for Excel and the like: with a byte-order mark, and a ' before text that would run as a
    /// formula
    #[arg(long)]
    spreadsheet: bool,
}

impl OutputFlags {
    fn format(&self, invocation: &Invocation) -> OutputFormat {
        match (invocation.json, self.spreadsheet) {
            (true, _) => OutputFormat::Jsonl,
            (_, true) => OutputFormat::Csv,
            _ => self.format,
        }
    }

    /// The writer, and the start of its output.
    fn csv<'a>(&self, names: impl Iterator<Item = &'a str>) -> (CsvWriter, String) {
        let writer = CsvWriter {
            for_spreadsheet: self.spreadsheet,
        };
        let mut header = String::from(if self.spreadsheet { "\u{feff}" } else { "" });
        writer.line(names.map(Value::Text), &mut header);
        (writer, header)
    }
}

/// Print a table's open rows, the slice of a day, or every version
#[derive(Args)]
#[command(after_help = "\
Examples:
  lalian show orders_zip
  lalian show orders_zip --as-of 2026-03-01 --format csv
  lalian show orders_zip --key 30001
  lalian show orders_zip --all --columns order_id,money,start_time --limit 20")]
pub struct ShowArgs {
    #[command(flatten)]
    table: TableName,
    /// The rows that held at the end of this day; or at this time, in a table that has --changed-at
    #[arg(long, value_name = "DAY", conflicts_with = "all")]
    as_of: Option<String>,
    /// Every version
    #[arg(long)]
    all: bool,
    /// Every version of this key. A composite key takes one --key for each of its columns
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    key: Vec<String>,
    /// Only these columns, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    columns: Vec<String>,
    /// Only the first rows, in key order
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    output: OutputFlags,
}

impl ShowArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let key = Some(&self.key[..]).filter(|key| !key.is_empty());
        let days = match &self.as_of {
            Some(day) => DayFilter::AsOf(day.parse()?),
            None if self.all || key.is_some() => DayFilter::All,
            None => DayFilter::Open,
        };
        let scan = self.table.open(invocation)?.scan(days, key)?;
        let picked = pick_columns(&scan.spec, &self.columns)?;
        let schema = scan.spec.shown_schema().project(&picked)?;
        let project = move |rows: RecordBatch| Ok(rows.project(&picked)?);
        let format = self.output.format(invocation);
        if format == OutputFormat::Table {
            return print_grid(
                invocation,
                &schema,
                first_rows(scan.map(project), self.limit),
            );
        }
        let (csv, mut header) = self
            .output
            .csv(schema.fields().iter().map(|field| field.name().as_str()));
        if format != OutputFormat::Csv {
            header.clear();
        }
        let write = |rows: RecordBatch| {
            let mut text = String::new();
            if format == OutputFormat::Csv {
                csv.rows(&rows, &mut text)
            } else {
                write_lines(&rows, &mut text)
            }
            .map(|()| text)
        };
        let console = &invocation.console;
        match self.limit {
            // Several threads make the text, unless rows must be counted first.
            None => {
                let ahead = scan.versions.context().workers.saturating_sub(1);
                let pieces = scan.map(|rows| write(project(rows)?));
                console.print_ahead(after_first_success(header, pieces), ahead)
            }
            limit => console.print_all(after_first_success(
                header,
                first_rows(scan.map(project), limit).map(|rows| write(rows?)),
            )),
        }
    }
}

/// Where the named columns are among those that users see, or all if none is named.
fn pick_columns(spec: &TableSpec, names: &[String]) -> Result<Vec<usize>> {
    if names.is_empty() {
        return Ok((0..spec.shown_schema().fields().len()).collect());
    }
    names.iter().map(|name| spec.find_shown(name)).collect()
}

/// Ends once it has given so many rows, without waiting for another batch.
fn first_rows(
    mut batches: impl Iterator<Item = Result<RecordBatch>>,
    limit: Option<usize>,
) -> impl Iterator<Item = Result<RecordBatch>> {
    let mut left = Some(limit.unwrap_or(usize::MAX));
    std::iter::from_fn(move || {
        let wanted = left?;
        Some(batches.next()?.map(|rows| {
            left = wanted.checked_sub(rows.num_rows()).filter(|&left| left > 0);
            rows.slice(0, wanted.min(rows.num_rows()))
        }))
    })
}

/// Puts a header before the first piece, so that a failure at the start prints nothing.
fn after_first_success(
    mut header: String,
    pieces: impl Iterator<Item = Result<String>>,
) -> impl Iterator<Item = Result<String>> {
    pieces.map(move |piece| {
        piece.map(|piece| {
            if header.is_empty() {
                piece
            } else {
                std::mem::take(&mut header) + &piece
            }
        })
    })
}

pub fn print_grid(
    invocation: &Invocation,
    schema: &Schema,
    batches: impl Iterator<Item = Result<RecordBatch>>,
) -> Result<()> {
    let mut grid = Grid::of(schema);
    let pieces = batches.flat_map(|rows| match rows {
        Ok(rows) if rows.num_rows() > 0 => slices(&rows, GRID_ROWS).map(Ok).collect(),
        other => vec![other],
    });
    invocation
        .console
        .print_all(pieces.map(|rows| grid.batch(&rows?)))
}

/// Print the keys that were added, changed or removed between the slices of two days
#[derive(Args)]
#[command(after_help = "Example:\n  lalian diff orders_zip 2026-03-01 2026-03-03")]
pub struct DiffArgs {
    #[command(flatten)]
    table: TableName,
    /// The day or time to compare from
    from_day: String,
    /// The day or time to compare with
    to_day: String,
    #[command(flatten)]
    output: OutputFlags,
}

impl DiffArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let (spec, diffs) = self
            .table
            .open(invocation)?
            .diff(self.from_day.parse()?, self.to_day.parse()?)?;
        let key = spec.names(&spec.key);
        match self.output.format(invocation) {
            OutputFormat::Table => print_diff_grid(invocation, &spec, diffs),
            OutputFormat::Jsonl => invocation.console.print_all(diffs.map(|diff| {
                Ok(each_change(&spec, &diff?, |key| format!("{}\n", key.json()))?.concat())
            })),
            OutputFormat::Csv => {
                let (csv, header) = self.output.csv(
                    ["change"]
                        .into_iter()
                        .chain(key.iter().map(String::as_str))
                        .chain(["columns"]),
                );
                let line = |key: ChangedKey| {
                    let columns = spec.names(&key.change.columns).join(",");
                    let mut line = String::new();
                    let columns = if columns.is_empty() {
                        Value::Null
                    } else {
                        Value::Text(&columns)
                    };
                    csv.line(
                        [Value::Text(key.change.kind.as_str())]
                            .into_iter()
                            .chain(key.key())
                            .chain([columns]),
                        &mut line,
                    );
                    line
                };
                invocation.console.print_all(after_first_success(
                    header,
                    diffs.map(|diff| Ok(each_change(&spec, &diff?, line)?.concat())),
                ))
            }
        }
    }
}

pub fn print_diff_grid(
    invocation: &Invocation,
    spec: &TableSpec,
    diffs: impl Iterator<Item = Result<Diff>>,
) -> Result<()> {
    let key = spec.names(&spec.key);
    let mut grid = Grid::new(
        ["change"]
            .into_iter()
            .chain(key.iter().map(String::as_str))
            .chain(["columns"])
            .map(|name| (name, false)),
    );
    let row = |key: ChangedKey| {
        let columns: Vec<_> = key
            .columns()
            .map(|(name, from, to)| format!("{name}: {} -> {}", shown(from), shown(to)))
            .collect();
        [key.change.kind.as_str().to_owned()]
            .into_iter()
            .chain(key.key().map(shown))
            .chain([columns.join(", ")])
            .collect()
    };
    invocation
        .console
        .print_all(diffs.map(|diff| Ok(grid.lines(each_change(spec, &diff?, row)?))))
}

fn each_change<T>(spec: &TableSpec, diff: &Diff, make: impl Fn(ChangedKey) -> T) -> Result<Vec<T>> {
    let cells = Cells::of_batch(&diff.rows)?;
    Ok(diff
        .changes
        .iter()
        .map(|change| {
            make(ChangedKey {
                spec,
                cells: &cells,
                change,
            })
        })
        .collect())
}

struct ChangedKey<'a, 'rows> {
    spec: &'a TableSpec,
    cells: &'a [Cells<'rows>],
    change: &'a Change,
}

impl<'a, 'rows: 'a> ChangedKey<'a, 'rows> {
    fn value(&self, column: usize, row: Option<usize>) -> Value<'a> {
        row.map_or(Value::Null, |row| self.cells[column].get(row))
    }

    fn key(&self) -> impl Iterator<Item = Value<'a>> {
        self.spec
            .key
            .iter()
            .map(|&column| self.value(column, self.change.after.or(self.change.before)))
    }

    /// Each changed column's name, old value and new value.
    fn columns(&self) -> impl Iterator<Item = (&'a str, Value<'a>, Value<'a>)> {
        let Change {
            before,
            after,
            columns,
            ..
        } = self.change;
        columns.iter().map(|&column| {
            (
                self.spec.columns[column].name.as_str(),
                self.value(column, *before),
                self.value(column, *after),
            )
        })
    }

    fn json(&self) -> serde_json::Value {
        let key: serde_json::Map<_, _> = self
            .spec
            .names(&self.spec.key)
            .into_iter()
            .zip(self.key().map(to_json))
            .collect();
        let columns = self.columns().map(|(name, from, to)| {
            (
                name.to_owned(),
                json!({ "from": to_json(from), "to": to_json(to) }),
            )
        });
        json!({
            "change": self.change.kind,
            "key": key,
            "columns": columns.collect::<serde_json::Map<_, _>>(),
        })
    }
}
