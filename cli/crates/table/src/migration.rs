//! Takes over, or compares with, a zipper table that another tool built.

use std::sync::Mutex;

use arrow_array::Array;
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::Operation;
use lalian_core::engine::merge::Origin;
use lalian_core::engine::migration::{
    Disagreement, OtherTableReader, Repair, disagreements, repair,
};
use lalian_core::engine::read::{DayFilter, Selection, audit};
use lalian_core::engine::table::{Convention, FileKind, Header, Storage, closes, read_rows};
use lalian_core::{Day, Options, Result, error, refuse};
use lalian_io::context::{Context, into_inner, lock};
use lalian_io::formats::{Input, InputOptions, Opener, Split};
use lalian_io::sorter::{Sorted, Sorter};
use lalian_io::store::Location;
use serde::Serialize;

use crate::Table;
use crate::check::{Check, LISTED};
use crate::commit::Commit;
use crate::files::Files;
use crate::rewriter::Rewriter;

/// Another tool's zipper files.
pub struct OtherTable<'a> {
    pub paths: &'a [String],
    pub input: &'a InputOptions,
    pub options: &'a Options,
}

impl OtherTable<'_> {
    fn open(&self, key: &[String], convention: &Convention) -> Result<Input> {
        Opener {
            options: self.input,
            key,
            partition_column: Some(&convention.with(self.options)?.end_column),
        }
        .open_paths(self.paths)
    }

    /// One of lalian's own tables is read through its last commit, which has its convention and a
    /// whole list of files.
    fn as_lalian_table(&self, context: &Context) -> Result<Option<Table>> {
        let [path] = self.paths else { return Ok(None) };
        let table = Table::new(Location::parse(path)?, context);
        Ok(
            (path != "-" && table.location().is_folder()? && table.folder.commits().exists()?)
                .then_some(table),
        )
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct Adoption {
    pub day: Day,
    pub read: u64,
    pub rows: u64,
    pub open_rows: u64,
    #[serde(rename = "mends")]
    pub repairs: Vec<Repair>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Comparison {
    pub differing_keys: usize,
    pub differences: Vec<Disagreement>,
    pub warnings: Vec<String>,
}

impl Table {
    /// Creates the table from another's rows, with history frozen through `day`. Broken chains are
    /// refused.
    pub fn adopt(
        &self,
        other: &OtherTable,
        day: Day,
        should_repair: bool,
        dry_run: bool,
    ) -> Result<Adoption> {
        let mut transaction = self.transaction(dry_run)?;
        if transaction.binding_ledger().is_some() {
            refuse!(
                Options,
                "{folder} is a table already",
                hints = ["adopt into a new folder"],
                folder = self.folder
            );
        }
        let input = match other.as_lalian_table(&self.context)? {
            Some(table) if table.folder.data().exists()? => table.as_input()?.0,
            _ => other.open(&other.options.key, &Convention::default())?,
        };
        let reader =
            OtherTableReader::to_adopt(&self.options_of_new(other.options), day, &input.headers)?;
        let spec = reader.spec();
        let sorted = self.sort_other(&reader, &input)?;

        let files = Files::new(&self.folder, None, spec, &self.context)?;
        let rewriter = Rewriter::new(&transaction, &files, false);
        let collector = rewriter.collector(FileKind::Versions);
        let found = Mutex::new((
            Adoption {
                day,
                read: 0,
                rows: 0,
                open_rows: 0,
                repairs: Vec::new(),
                warnings: input.warnings,
            },
            Check::default(),
        ));
        self.context.each_large(&sorted.key_ranges(), |range| {
            let read = sorted.read(range)?;
            let (rows, repairs) = if should_repair {
                repair(spec, &read)?
            } else {
                (read.clone(), Vec::new())
            };
            let problems = audit(spec, &rows)?;
            let mut found = lock(&found);
            let (adoption, faults) = &mut *found;
            adoption.read += read.num_rows() as u64;
            adoption.rows += rows.num_rows() as u64;
            adoption.open_rows += closes(&rows).null_count() as u64;
            adoption.repairs.extend(repairs);
            faults.add(problems.into_iter().map(|(problem, _)| problem));
            let is_wanted = !dry_run && faults.problem_count == 0;
            drop(found);
            if is_wanted {
                collector.add(rows)
            } else {
                Ok(())
            }
        })?;
        let (mut adoption, faults) = into_inner(found);
        let cut_times = reader.cut_times();
        refuse_broken_chains(&faults, should_repair).map_err(|error| match &cut_times {
            Some(cause) => error.without_hints().caused_by(cause.clone()),
            None => error,
        })?;
        adoption
            .warnings
            .extend(cut_times.map(|doubt| doubt.worded(self.context.terms)));
        if !dry_run {
            collector.flush()?;
            transaction.commit(
                Operation::Adopt,
                reader.ledger(day, adoption.read, adoption.open_rows),
                &[],
            )?;
        }
        Ok(adoption)
    }

    /// The keys for which some day's slice of the other differs from the table's, in a tracked
    /// column.
    pub fn compare(&self, other: &OtherTable) -> Result<Comparison> {
        let commit = Commit::current(&self.folder)?;
        let spec = &commit.ledger.spec;
        let own_kind = other.as_lalian_table(&self.context)?;
        let (input, convention) = match &own_kind {
            Some(table) => table.as_input()?,
            None => {
                let convention = spec.convention.of_other(other.options)?;
                (other.open(&spec.names(&spec.key), &convention)?, convention)
            }
        };
        let resolution = convention.resolution;
        let reader = OtherTableReader::to_compare(spec, convention, &input.headers)?;
        let scan = |table: Table| Result::<_>::Ok((table.ledger()?.spec, table));
        let theirs = match own_kind.map(scan).transpose()? {
            // Its files are in the right order already.
            Some((theirs, table)) if theirs.columns == spec.columns && theirs.key == spec.key => {
                table.scan(DayFilter::All, None)?.versions
            }
            _ => self.sort_other(&reader, &input)?,
        };
        let ours = self
            .files_of(&commit)?
            .select(Selection::of(DayFilter::All))?;

        let mut comparison = Comparison {
            warnings: [input.warnings, reader.uncompared(&input.headers)].concat(),
            ..Comparison::default()
        };
        let ranges = KeyRange::ALL.cut(
            [ours.pieces(), theirs.pieces()].concat(),
            self.context.batch_budget,
        );
        self.context
            .stage("comparing", "key ranges", Some(ranges.len() as u64));
        let context = std::cmp::min_by_key(ours.context(), theirs.context(), |it| it.workers);
        for wave in ranges.chunks(context.workers) {
            for found in context.each_large(wave, |range| {
                disagreements(spec, &ours.read(range)?, &theirs.read(range)?, resolution)
            })? {
                comparison.differing_keys += found.len();
                comparison.differences.extend(
                    found
                        .into_iter()
                        .take(LISTED - comparison.differences.len()),
                );
                self.context.advance(1)?;
            }
        }
        Ok(comparison)
    }

    /// Every version as users see it, with the convention of its days.
    fn as_input(&self) -> Result<(Input, Convention)> {
        let commit = Commit::current(&self.folder)?;
        let name = self.folder.to_string();
        let files = self.files_of(&commit)?;
        let spec = commit.ledger.spec;
        let splits = Selection::of(DayFilter::All)
            .parts(&*files)
            .into_iter()
            .map(|part| -> Split {
                let files = files.clone();
                let name = name.clone();
                Box::new(move |take| {
                    take(
                        files.spec().show(&read_rows(&*files, part, None)?)?,
                        Origin::rows_after(&name, 0),
                    )
                })
            });
        let input = Input::new(
            vec![Header::of_arrow(&name, &spec.shown_schema())?],
            splits.collect(),
        );
        Ok((input, spec.convention))
    }

    fn sort_other(&self, reader: &OtherTableReader, input: &Input) -> Result<Sorted> {
        let sorter = Sorter::new(reader.spec().version_order(), &self.context);
        input.read(&self.context, |batch, origin| {
            sorter.push(reader.admit(&batch, &origin)?)
        })?;
        sorter.finish()
    }
}

fn refuse_broken_chains(faults: &Check, was_repaired: bool) -> Result<()> {
    const SHOWN: usize = 50;
    if faults.problem_count == 0 {
        return Ok(());
    }
    let mut report: String = faults
        .problems
        .iter()
        .take(SHOWN)
        .map(|problem| format!("\n  {}", problem.message))
        .collect();
    if faults.problem_count > SHOWN {
        report += &format!("\n  and {} more", faults.problem_count - SHOWN);
    }
    let count = faults.problem_count;
    let error = error!(
        BrokenHistory,
        "the chains have {count} fault(s):{report}\nso nothing was adopted", count, report
    );
    Err(if was_repaired {
        error.with_hint(
            "these have no single right answer, so correct them at the source",
            None,
        )
    } else {
        error.with_hint(
            "check --interval and --open-end, or pass --repair to repair those that have one right \
             answer",
            None,
        )
    })
}
