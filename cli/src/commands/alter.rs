//! The commands that change a table's past: `alter` and `expire`.

use std::collections::BTreeMap;

use clap::{ArgGroup, Args};
use lalian_core::engine::alter::{Alteration, Altered, Expiry};
use lalian_core::engine::error::quoted;
use lalian_core::engine::table::{Layout, folded};
use lalian_core::{Result, refuse};
use lalian_io::settings::mask_secret;

use super::Invocation;
use super::flags::one_of;
use super::table_name::TableName;
use super::write::dry_run_note;

/// Rename, drop, retype or mask columns, or change what is ignored, the key or the layout
///
/// The table becomes what it would be if every load had had the change. All the changes are one
/// commit, which `lalian undo` takes back unless it masks. Each flag may be given more than once.
#[derive(Args)]
#[command(
    group = ArgGroup::new("changes").required(true).multiple(true),
    after_help = "\
Examples:
  lalian alter orders_zip --rename money=pay_amount --retire coupon
  lalian alter orders_zip --retype pay_amount='decimal(12,2)' --ignore synced_at
  LALIAN_MASK_KEY=... lalian alter users_zip --mask phone=hash --mask id_card='keep(3,4)'"
)]
pub struct AlterArgs {
    #[command(flatten)]
    table: TableName,
    /// History follows, and input may use either name. Interval columns too
    #[arg(long, value_name = "OLD=NEW", value_parser = pair, group = "changes")]
    rename: Vec<(String, String)>,
    /// The source has dropped these: history keeps them, and loads may lack them
    #[arg(long, value_name = "A,B", value_delimiter = ',', group = "changes")]
    retire: Vec<String>,
    /// These leave all history. Input that still has them is read without them
    #[arg(long, value_name = "A,B", value_delimiter = ',', group = "changes")]
    drop: Vec<String>,
    /// Convert every stored value exactly, or name one that cannot be
    #[arg(long, value_name = "COLUMN=TYPE", value_parser = pair, group = "changes")]
    retype: Vec<(String, String)>,
    /// A change in these alone makes no version, back to the first day
    #[arg(long, value_name = "A,B", value_delimiter = ',', group = "changes")]
    ignore: Vec<String>,
    /// Stop ignoring these, back to the first day
    #[arg(long, value_name = "A,B", value_delimiter = ',', group = "changes")]
    track: Vec<String>,
    /// Another key. Every slice stays as it is, and the days so far can no longer be corrected
    #[arg(long, value_name = "A,B", value_delimiter = ',', group = "changes")]
    key: Vec<String>,
    /// Mask by hash or keep(FIRST,LAST), and remove the plain values permanently. A hash takes its
    /// secret from LALIAN_MASK_KEY
    #[arg(long, value_name = "COLUMN=RULE", value_parser = pair, group = "changes")]
    mask: Vec<(String, String)>,
    /// Make it a plain folder of Parquet files, or a lake table that reads as Delta and as Iceberg
    #[arg(long, value_parser = one_of::<Layout>(), ignore_case = true, group = "changes")]
    layout: Option<Layout>,
    /// Try the change on every row, and write nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text
        .split_once('=')
        .ok_or("write a column's name, = and a value")?;
    Ok((name.to_owned(), value.to_owned()))
}

fn by_column(pairs: Vec<(String, String)>) -> Result<BTreeMap<String, String>> {
    let mut values = BTreeMap::new();
    for (name, value) in pairs {
        if values.insert(folded(&name), value).is_some() {
            refuse!(
                Options,
                "one flag names {name} twice",
                hints = ["keep one"],
                name = quoted(&name)
            );
        }
    }
    Ok(values)
}

impl AlterArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        invocation.stop_on_signals()?;
        let alteration = Alteration {
            rename: by_column(self.rename)?,
            retire: self.retire,
            drop: self.drop,
            retype: by_column(self.retype)?,
            ignore: self.ignore,
            track: self.track,
            key: self.key,
            mask: by_column(self.mask)?,
            layout: self.layout.map(|layout| layout.to_string()),
            secret: mask_secret(),
            accept: Vec::new(),
        };
        let dry_run = self.dry_run;
        let report = self.table.change(
            invocation,
            |table| table.alter(&alteration, dry_run),
            |job| job.alter(alteration.clone(), dry_run),
        )?;
        let Altered {
            rows_before,
            rows_after,
            warnings,
        } = &report;
        invocation.console.warn(warnings);
        invocation.report(&report, || {
            format!(
                "altered: rows {rows_before} -> {rows_after}{}",
                dry_run_note(dry_run)
            )
        })
    }
}

/// Remove the versions that ended before a day
///
/// Slices from that day on are unchanged. Earlier days can no longer be merged or asked for.
#[derive(Args)]
#[command(after_help = "Example:\n  lalian expire orders_zip --before 2023-01-01 --dry-run")]
pub struct ExpireArgs {
    #[command(flatten)]
    table: TableName,
    /// The first day whose slice stays
    #[arg(long, value_name = "DAY")]
    before: String,
    /// Keep every version, and give up only corrections before the day, with the notes that they
    /// need
    #[arg(long)]
    notes_only: bool,
    /// Print how much would go, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl ExpireArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        invocation.stop_on_signals()?;
        let before = self.before.parse()?;
        let Self {
            notes_only,
            dry_run,
            ..
        } = self;
        let report = self.table.change(
            invocation,
            |table| table.expire(before, notes_only, dry_run),
            |job| job.expire(before, notes_only, dry_run),
        )?;
        let Expiry {
            rows_removed,
            notes_removed,
            warnings,
            ..
        } = &report;
        invocation.console.warn(warnings);
        invocation.report(&report, || {
            format!(
                "before {before}: rows removed {rows_removed}, notes removed {notes_removed}{}",
                dry_run_note(dry_run)
            )
        })
    }
}
