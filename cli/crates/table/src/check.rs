//! Checks a table: its files against their commit, and its chains for overlaps and reversed rows.

use std::time::Duration;

use arrow_array::RecordBatch;
use lalian_core::engine::read::{DayFilter, Selection, audit};
use lalian_core::engine::sort::{concat, detached};
use lalian_core::engine::table::Storage;
use lalian_core::{Code, Problem, ProblemKind, Result};
use serde::Serialize;

use crate::Table;
use crate::commit::{Commit, FileEntry};
use crate::lake::Logs;
use crate::part_file::{LocatedFile, PartFile};
use crate::publish::{foreign_files, is_unpublished};

/// How long a commit may stay unpublished before that is a problem.
const PATIENCE: Duration = Duration::from_millis(if cfg!(test) { 0 } else { 1000 });

/// A report lists this many findings, and counts the rest.
pub const LISTED: usize = 1000;

#[derive(Debug, Clone, Default, Serialize)]
pub struct Check {
    pub files: usize,
    pub rows: usize,
    pub problem_count: usize,
    pub problems: Vec<Problem>,
    pub warnings: Vec<String>,
}

impl Check {
    pub(crate) fn add(&mut self, problems: impl IntoIterator<Item = Problem>) {
        for problem in problems {
            self.problem_count += 1;
            self.problems
                .extend((self.problems.len() < LISTED).then_some(problem));
        }
    }
}

impl Table {
    pub fn check(&self) -> Result<Check> {
        loop {
            let commit = Commit::current(&self.folder)?;
            let check = self.check_commit(&commit);
            // What looks like a fault may be the work of a commit made since.
            if check.as_ref().is_ok_and(|check| check.problem_count == 0)
                || Commit::current(&self.folder)?.number == commit.number
            {
                return check;
            }
        }
    }

    fn check_commit(&self, commit: &Commit) -> Result<Check> {
        self.context
            .stage("checking", "files", Some(commit.files.len() as u64));
        let mut check = Check {
            files: commit.files.len(),
            ..Check::default()
        };
        let faults = self.context.each(&commit.files, |entry| {
            self.context
                .advance(1)
                .and_then(|()| self.check_file(entry, commit))
        })?;
        let whole = commit
            .files
            .iter()
            .zip(&faults)
            .filter(|(_, fault)| fault.is_none())
            .map(|(entry, _)| entry.clone());
        let files = self.files_of(&Commit {
            files: whole.collect(),
            ..commit.clone()
        })?;
        check.add(faults.into_iter().flatten());
        check.add(
            foreign_files(&self.folder, Some(commit))?
                .iter()
                .map(|name| {
                    let message = format!(
                        "{} is a foreign file, which other engines read as rows of the table; \
                         move it away",
                        self.folder.root.join(name)
                    );
                    Problem::of_file(ProblemKind::ForeignFile, name, message)
                }),
        );
        let foreign_commit = self.check_logs(commit, &mut check)?;
        if !foreign_commit && self.stays_unpublished(commit)? {
            let fault = if commit.is_lake() {
                "an older state of the table, since a writer died or a run has not ended"
            } else {
                "too few rows, or some twice, since a writer died or the folder was copied over an \
                 older copy"
            };
            let message = format!(
                "in {0} other engines see {fault}; nothing is lost, and any writing command, such \
                 as `lalian compact {0}`, repairs it",
                self.folder
            );
            check.add([Problem::of_file(
                ProblemKind::Unpublished,
                self.folder.commit(commit.number).name(),
                message,
            )]);
        }

        let keys = commit.ledger.spec.key_only();
        check.rows = Selection::of(DayFilter::All)
            .parts(&*files)
            .iter()
            .map(|&part| files.parts()[part].statistics.rows)
            .sum();
        let audit_range = |versions: RecordBatch| {
            let rows = versions.num_rows().min(1);
            let ends =
                [0, versions.num_rows() - rows].map(|row| detached(&versions.slice(row, rows)));
            Ok((audit(&keys, &versions)?, ends))
        };
        // A key with very many versions comes in several ranges, so each seam is audited too.
        let mut before = RecordBatch::new_empty(keys.version_order().schema);
        for audited in files.select_keys(DayFilter::All)?.map(audit_range) {
            let (problems, [first, last]) = audited?;
            let seam = audit(&keys, &concat(&before.schema(), &[before.clone(), first?])?)?;
            let across = seam.into_iter().filter(|(_, rows)| rows.len() > 1);
            check.add(across.chain(problems).map(|(problem, _)| problem));
            before = Some(last?)
                .filter(|last| last.num_rows() > 0)
                .unwrap_or(before);
        }
        Ok(check)
    }

    /// Whether another program has committed to a lake table.
    fn check_logs(&self, commit: &Commit, check: &mut Check) -> Result<bool> {
        if !commit.is_lake() {
            return Ok(false);
        }
        let logs = Logs::read(&self.folder)?;
        check.warnings.extend(logs.other_address()?.map(|address| {
            format!(
                "Iceberg's log names the files under {address}; if the table has moved, any \
                 writing command writes it anew"
            )
        }));
        let Some((file, error)) = logs.foreign_commit() else {
            return Ok(false);
        };
        let message = error.worded(self.context.terms);
        check.add([Problem::of_file(
            ProblemKind::ForeignCommit,
            file.name(),
            message,
        )]);
        Ok(true)
    }

    /// A living writer may be about to finish.
    fn stays_unpublished(&self, commit: &Commit) -> Result<bool> {
        if !is_unpublished(&self.folder, commit)? {
            return Ok(false);
        }
        self.context.sleep(PATIENCE)?;
        is_unpublished(&self.folder, commit)
    }

    fn check_file(&self, entry: &FileEntry, commit: &Commit) -> Result<Option<Problem>> {
        let live = self.folder.live(&entry.name);
        let problem = |kind, message| Ok(Some(Problem::of_file(kind, live.name(), message)));
        let found = match LocatedFile::find(&self.folder, entry) {
            Ok(Some(found)) => found,
            Ok(None) => {
                return problem(
                    ProblemKind::MissingFile,
                    format!("{live} is missing; restore it from a backup"),
                );
            }
            Err(error) if error.code() == Code::Damaged => {
                return problem(ProblemKind::ChangedFile, error.worded(self.context.terms));
            }
            Err(error) => return Err(error),
        };
        let size = found.source.size();
        match PartFile::of(found, entry, &commit.ledger.spec.field_ids())
            .and_then(|file| file.verify())
        {
            Err(error) if error.code() != Code::Damaged => Err(error),
            Err(error) => problem(
                if size < entry.bytes {
                    ProblemKind::CutFile
                } else {
                    ProblemKind::ChangedFile
                },
                error.worded(self.context.terms),
            ),
            Ok(()) if size > entry.bytes => problem(
                ProblemKind::ChangedFile,
                format!(
                    "{live} has changed: it has {size} bytes, not {}; restore it from a backup",
                    entry.bytes
                ),
            ),
            Ok(()) => Ok(None),
        }
    }
}
