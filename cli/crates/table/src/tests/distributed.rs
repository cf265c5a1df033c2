//! The tasks of a cluster, run by one that does all that a real one may: runs them twice and mixes
//! their messages up.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use fastrand::Rng;
use lalian_io::context::lock;

use super::*;
use crate::cluster::{Attempt, Cluster, ShuffleMessage, Stage};
use crate::run_task;

pub struct Unruly {
    context: Context,
    random: Mutex<Rng>,
    attempts: AtomicUsize,
    /// Called before each stage with its name.
    before: Box<dyn Fn(&str) + Send + Sync>,
}

impl Unruly {
    pub fn cluster(
        seed: u64,
        context: &Context,
        before: impl Fn(&str) + Send + Sync + 'static,
    ) -> Option<Arc<dyn Cluster>> {
        let random = Mutex::new(Rng::with_seed(seed));
        let attempts = AtomicUsize::new(0);
        Some(Arc::new(Self {
            context: context.clone(),
            random,
            attempts,
            before: Box::new(before),
        }))
    }

    fn attempt(
        &self,
        stage: &Stage,
        task: usize,
        messages: &[ShuffleMessage],
    ) -> Result<Vec<ShuffleMessage>> {
        let mut own = Vec::from_iter(
            messages
                .iter()
                .filter(|message| message.to == task)
                .cloned(),
        );
        let mut sent = Vec::new();
        lock(&self.random).shuffle(&mut own);
        let attempt = Attempt {
            task,
            attempt: self.attempts.fetch_add(1, Ordering::Relaxed),
        };
        let mut send = |message| {
            sent.push(message);
            Ok(())
        };
        run_task(
            stage.job.as_bytes(),
            attempt,
            &mut own.into_iter().map(Ok),
            &mut send,
            &self.context,
        )?;
        Ok(sent)
    }
}

impl Cluster for Unruly {
    fn slots(&self) -> Result<usize> {
        Ok(lock(&self.random).usize(1..4))
    }

    fn run(
        &self,
        stages: &[Stage],
        mut messages: Vec<ShuffleMessage>,
    ) -> Result<Vec<ShuffleMessage>> {
        for stage in stages {
            (self.before)(stage.name);
            assert!(
                messages.iter().all(|message| message.to < stage.tasks),
                "a message for {} is lost",
                stage.name
            );
            let mut sent = Vec::new();
            for task in 0..stage.tasks {
                let first = self.attempt(stage, task, &messages)?;
                if lock(&self.random).u8(..3) > 0 {
                    sent.extend(first);
                    continue;
                }
                // Some tasks of the next stage fetch the first run's messages, and the others the
                // second's.
                let second = self.attempt(stage, task, &messages)?;
                let side = lock(&self.random).usize(..2);
                sent.extend(first.into_iter().filter(|message| message.to % 2 == side));
                sent.extend(second.into_iter().filter(|message| message.to % 2 != side));
            }
            messages = sent;
        }
        Ok(messages)
    }
}

fn load(rows: std::ops::Range<u32>, value: &str) -> String {
    rows.fold("id,v\n".to_owned(), |csv, id| {
        format!("{csv}{id},{value}\n")
    })
}

fn merge(table: &Table, day: &str, csv: &str) -> Result<Summary> {
    merge_csv(
        table,
        csv,
        &Options::with_key(["id"]),
        &Merge::delta(day.parse()?),
    )
}

fn staged_files(table: &Table) -> usize {
    table.folder.staging().list().unwrap().len()
}

#[test]
fn a_refusal_in_one_task_leaves_nothing_of_the_others() {
    let (_folder, mut table) = table_on_disk(&narrow_context(1500));
    merge(&table, "2026-03-01", &load(0..300, "a")).unwrap();
    let before = state(&table);
    table.cluster = Unruly::cluster(1, &table.context, |_| ());

    let error = merge(&table, "2026-03-02", &(load(0..300, "b") + "299,c\n")).unwrap_err();
    assert_eq!(
        (error.code(), state(&table), staged_files(&table)),
        (Code::DuplicateKey, before, 0)
    );
}

#[test]
fn a_reported_file_that_the_writer_cannot_see_stops_the_commit() {
    let (folder, mut table) = table_on_disk(&narrow_context(1500));
    let staging = folder.path().join("table/_lalian/staged");
    table.cluster = Unruly::cluster(1, &table.context, move |stage| {
        if stage != "finish" {
            return;
        }
        for file in staging.read_dir().unwrap().flatten() {
            if file.file_name().to_str().unwrap().starts_with("part-") {
                std::fs::remove_file(file.path()).unwrap();
            }
        }
    });
    let error = merge(&table, "2026-03-01", &load(0..300, "a")).unwrap_err();
    assert!(error.to_string().contains("which is not there"), "{error}");
    assert_eq!(state(&table), None);
}

#[test]
fn a_load_that_changes_between_its_two_readings_is_refused() {
    for (changed, complaint) in [
        ("id,v\n1,a\n", "changed while it was read"),
        ("id,v\n1,aaaaa\n", "had 2 rows"),
    ] {
        let (folder, mut table) = table_on_disk(&narrow_context(1500));
        let file = folder.path().join("load.csv");
        let rewrite = move |stage: &str| {
            if stage == "route" {
                std::fs::write(&file, changed).unwrap();
            }
        };
        table.cluster = Unruly::cluster(1, &table.context, rewrite);
        let error = merge(&table, "2026-03-01", &load(1..3, "a")).unwrap_err();
        assert!(error.to_string().contains(complaint), "{error}");
        assert_eq!(state(&table), None);
    }
}

#[test]
fn partitions_with_few_new_rows_share_a_file() {
    let (_folder, mut table) = table_on_disk(&narrow_context(20_000));
    merge(&table, "2026-03-01", &load(0..5000, "a")).unwrap();
    let files = table.check().unwrap().files;
    table.cluster = Unruly::cluster(1, &table.context, |_| ());

    let summary = merge(&table, "2026-03-02", "id,v\n0,b\n1500,b\n3000,b\n4999,b\n").unwrap();
    assert_eq!(
        (
            summary.counts.changed,
            table.check().unwrap().files,
            staged_files(&table)
        ),
        (4, files + 1, 0)
    );
}

#[test]
fn a_compaction_in_many_partitions_keeps_every_row() {
    let (_folder, mut table) = table_on_disk(&narrow_context(1500));
    merge(&table, "2026-03-01", &load(0..600, "a")).unwrap();
    merge(
        &table,
        "2026-03-02",
        &(load(200..400, "b") + "0,b\n599,b\n"),
    )
    .unwrap();
    merge(&table, "2026-03-03", "id,v\n1,c\n598,c\n").unwrap();
    let before = state(&table);
    let stages = Arc::new(Mutex::new(Vec::new()));
    let seen = stages.clone();
    table.cluster = Unruly::cluster(1, &table.context, move |stage| {
        lock(&seen).push(stage.to_owned())
    });

    table.compact(true, false).unwrap();
    assert_eq!(
        (state(&table), &lock(&stages)[..]),
        (before, &["compact".to_owned()][..])
    );
    assert_sound(&table, "after compaction");
}
