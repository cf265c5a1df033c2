//! `lalian demo`: three days of orders, from ODS to a zipper table, by the path that a pipeline
//! takes.
//!
//! The rows are the worked example of the order zipper table in 徐老师's data-warehouse course on
//! imooc.

use std::collections::BTreeSet;

use clap::Args;
use lalian_core::engine::column::{ColumnType, convert};
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::table::{Column, schema_of};
use lalian_core::{Day, Merge, Options, Result, Rows, refuse};
use lalian_io::store::Location;
use lalian_pipeline::ods::{Manifest, Ods, OdsDay};
use lalian_table::Table;
use lalian_table::sql::ddl::StorageFormat;

use super::Invocation;
use super::show::{print_diff_grid, print_grid};
use super::write::describe;

const COLUMNS: [(&str, ColumnType); 8] = [
    ("order_id", ColumnType::BigInt),
    ("order_date", ColumnType::String),
    ("user_id", ColumnType::BigInt),
    (
        "order_money",
        ColumnType::Decimal {
            precision: 10,
            scale: 1,
        },
    ),
    ("order_type", ColumnType::Int),
    ("order_status", ColumnType::Int),
    ("pay_id", ColumnType::BigInt),
    ("update_time", ColumnType::String),
];

const DAYS: [(&str, &str); 3] = [
    (
        "2026-03-01",
        "\
30001,2026-03-01 10:10:10,10096,200.0,1,0,,
30002,2026-03-01 10:10:10,10096,200.0,1,0,,
30003,2026-03-01 10:10:10,10096,200.0,1,1,40001,2026-03-01 11:11:11",
    ),
    (
        "2026-03-02",
        "\
30002,2026-03-01 10:10:10,10096,200.0,1,1,40002,2026-03-02 11:11:11
30004,2026-03-02 10:10:10,10096,200.0,1,0,,
30005,2026-03-02 10:10:10,10096,200.0,1,1,40003,2026-03-02 11:11:11",
    ),
    (
        "2026-03-03",
        "\
30001,2026-03-01 10:10:10,10096,200.0,1,1,40004,2026-03-03 11:11:11
30004,2026-03-02 10:10:10,10096,200.0,1,1,40005,2026-03-03 11:11:11
30006,2026-03-03 10:10:10,10096,200.0,1,1,40006,2026-03-03 11:11:11
30007,2026-03-03 10:10:10,10096,200.0,1,0,,",
    ),
];

const MARK: &str = "_lalian_demo";

/// Build a zipper table of three days of orders and look at it. Needs no server
#[derive(Args)]
#[command(after_help = "Example:\n  lalian demo")]
pub struct DemoArgs {
    /// The folder to work in
    #[arg(default_value = "lalian-demo")]
    dir: String,
}

impl DemoArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let folder = Location::parse(&self.dir)?;
        let ods = Ods::new(folder.join("ods/orders"), StorageFormat::Parquet);
        let table = Table::new(folder.join("dws/orders_zip"), &invocation.context);
        clear(&folder, &table)?;
        let say = |text: &str| {
            if invocation.json {
                Ok(())
            } else {
                invocation.console.print(&format!("{text}\n"))
            }
        };
        say(&format!(
            "A shop's orders change from day to day. Each day's new and changed rows land in \
             {},\nand are merged into the zipper table {}.",
            ods.root,
            table.location()
        ))?;

        let mut options = Options::with_key(["order_id"]);
        options.timestamps = Some("string".to_owned());
        for (day, rows) in DAYS {
            let day: Day = day.parse()?;
            let stored = land(&ods, day, rows)?;
            let summary =
                table.merge(|key| stored.open(key, None), &options, &Merge::delta(day))?;
            invocation.report(&summary, || format!("\n== {}", describe(&summary)))?;
            if !invocation.json {
                let (spec, diffs) = table.diff(day.previous().end(), day.end())?;
                print_diff_grid(invocation, &spec, diffs)?;
            }
        }
        if invocation.json {
            return Ok(());
        }
        let order = ["30001".to_owned()];
        for (title, days, key) in [
            (
                "The open rows: every order as it is now (end_time = '9999-12-31')",
                DayFilter::Open,
                None,
            ),
            (
                "The slice of 2026-03-02 (start_time <= '2026-03-02' and end_time >= '2026-03-02')",
                DayFilter::AsOf("2026-03-02".parse()?),
                None,
            ),
            (
                "The history of order 30001: unpaid for two days, then paid",
                DayFilter::All,
                Some(&order[..]),
            ),
        ] {
            say(&format!("\n== {title}"))?;
            let scan = table.scan(days, key)?;
            print_grid(invocation, &scan.spec.shown_schema(), scan.map(Ok))?;
        }
        say(&next_steps(&table, &ods))
    }
}

/// Starts from nothing, but removes only what an earlier demo made.
fn clear(folder: &Location, table: &Table) -> Result<()> {
    let is_ours = folder.join(MARK).exists()?;
    let made = [folder.join("ods/orders"), table.location().clone()];
    if !is_ours && (made[0].exists()? || made[1].exists()?) {
        refuse!(
            Options,
            "{folder} holds orders that are not the demo's",
            hints = ["name a new folder, as in `lalian demo my-demo`"],
            folder
        );
    }
    folder.create_folder()?;
    if is_ours {
        made.iter().try_for_each(Location::remove_folder)
    } else {
        folder.join(MARK).write(&[])
    }
}

/// Writes a day into ODS, as an extraction from MySQL would.
fn land(ods: &Ods, day: Day, csv: &str) -> Result<OdsDay> {
    let columns = COLUMNS
        .map(|(name, ty)| Column {
            name: name.to_owned(),
            ty,
        })
        .to_vec();
    let schema = schema_of(&columns);
    let staging = ods.begin(day)?;
    let mut file = ods.create_file(&staging, 0, &schema)?;
    for (text, _) in Rows::from_csv(&format!(
        "{}\n{csv}",
        COLUMNS.map(|(name, _)| name).join(",")
    ))?
    .batches
    {
        let typed = text
            .columns()
            .iter()
            .zip(&columns)
            .map(|(text, column)| convert(text, column.ty, &|_, error| error));
        file.write(&arrow_array::RecordBatch::try_new(
            schema.clone(),
            typed.collect::<Result<_>>()?,
        )?)?;
    }
    file.finish()?;
    ods.publish(
        day,
        staging,
        &Manifest {
            snapshot: false,
            partial: false,
            later_rows: 0,
            zero_dates: 0,
            stored: ods.stored,
            masks: Default::default(),
            binlog: None,
            columns,
            read_at: None,
            approximate: BTreeSet::new(),
        },
    )
}

fn next_steps(table: &Table, ods: &Ods) -> String {
    let word = |text: String| {
        shlex::try_quote(&text)
            .map(String::from)
            .unwrap_or_default()
    };
    // Under `cargo run` the binary is on no PATH.
    let lalian = word(
        std::env::args()
            .next()
            .unwrap_or_else(|| "lalian".to_owned()),
    );
    let table = word(table.location().to_string());
    let day = word(ods.root.join("dt=2026-03-02").to_string());
    format!(
        "
== What to type next
# All ten versions:
{lalian} show {table} --all
# Run an old day again, which breaks the classic SQL and changes nothing here:
{lalian} merge {table} {day} --date 2026-03-02
# The DDL and queries for Hive:
{lalian} sql {table}
# Your own database:
{lalian} init mysql://USER@HOST/DATABASE"
    )
}
