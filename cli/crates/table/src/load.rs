//! Brings an input's rows into the table's types and the order of its keys.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use lalian_core::engine::key::Key;
use lalian_core::engine::merge::{InputStatistics, Plan};
use lalian_core::engine::table::{folded, weight};
use lalian_core::{Result, refuse};
use lalian_io::context::{Context, into_inner, lock};
use lalian_io::formats::{Input, Skim};
use lalian_io::sorter::{Block, Sorted, SortedRun, Sorter};

/// An input's rows as the table takes them, in key order.
pub fn sort_load(
    plan: &Plan,
    input: &Input,
    context: &Context,
) -> Result<(Sorted, InputStatistics)> {
    let sorter = Sorter::new(plan.load_order(), context);
    let input_statistics = admit(plan, input, context, |rows| sorter.push(rows))?;
    context.stage("sorting", "", None);
    Ok((sorter.finish()?, input_statistics))
}

/// Hands over an input's rows as the table takes them, from several threads.
pub fn admit(
    plan: &Plan,
    input: &Input,
    context: &Context,
    take: impl Fn(RecordBatch) -> Result<()> + Sync,
) -> Result<InputStatistics> {
    let input_statistics = Mutex::new(InputStatistics::default());
    // The columns that a batch lacks take room too.
    let most_rows = (context.batch_budget / (8 * plan.spec().columns.len())).max(1024);
    input.read(context, |batch, origin| {
        for start in (0..batch.num_rows()).step_by(most_rows) {
            let end = batch.num_rows().min(start + most_rows);
            let (rows, more) =
                plan.admit(&batch.slice(start, end - start), &origin.slice(start..end))?;
            lock(&input_statistics).absorb(more);
            take(rows)?;
        }
        Ok(())
    })?;
    Ok(into_inner(input_statistics))
}

/// As [`sort_load`] with no temporary file, if the input is made of small splits in key order.
///
/// Only a skim is read now, and each split when its keys' turn comes.
pub fn leave_in_files(
    plan: &Plan,
    input: &Arc<Input>,
    context: &Context,
) -> Result<Option<(Sorted, InputStatistics)>> {
    let heaviest = context.batch_budget * 3 / 2;
    let Some(skims) = input
        .skims()
        .filter(|skims| skims.iter().all(|skim| skim.bytes <= heaviest))
        // Rows that fit in memory are better read once.
        .filter(|skims| {
            skims.iter().map(|skim| skim.bytes).sum::<usize>() > heaviest || plan.mostly_repeats()
        })
    else {
        return Ok(None);
    };
    context.stage("reading", "rows", None);
    let plan = Arc::new(plan.clone());
    let found = Mutex::<(SortedRun, InputStatistics)>::default();
    let is_unfit = AtomicBool::new(false);
    context.each_large(
        &Vec::from_iter(skims.iter().enumerate()),
        |&(split, skim)| {
            if is_unfit.load(Ordering::Relaxed) {
                return Ok(());
            }
            let (seen, input_statistics) = skim_split(&plan, skim, context)?;
            let (run, total) = &mut *lock(&found);
            let fits = match seen {
                Seen {
                    is_disordered: true,
                    ..
                } => false,
                // No range would read rows that have no keys, and a bad value among them would go
                // unnoticed.
                Seen { keys: None, .. } => input_statistics.read == 0,
                Seen {
                    keys: Some((first, last)),
                    weight,
                    ..
                } => {
                    let plan = plan.clone();
                    let input = input.clone();
                    let keys = (first.clone(), last.clone());
                    let fetch = Box::new(move |_: &_| read_split(&plan, &input, split, &keys));
                    weight <= heaviest
                        && run.try_add(Block {
                            first,
                            last,
                            moments: None,
                            weight,
                            fetch,
                        })
                }
            };
            total.absorb(input_statistics);
            is_unfit.fetch_or(!fits, Ordering::Relaxed);
            Ok(())
        },
    )?;
    if is_unfit.into_inner() {
        return Ok(None);
    }
    let (run, input_statistics) = into_inner(found);
    let sorter = Sorter::new(plan.load_order(), context);
    sorter.push_run(run);
    Ok(Some((sorter.finish()?, input_statistics)))
}

/// What is known of a split's rows so far.
#[derive(Default)]
struct Seen {
    /// The first and the last.
    keys: Option<(Key, Key)>,
    is_disordered: bool,
    weight: usize,
}

impl Seen {
    fn add(&mut self, plan: &Plan, rows: &RecordBatch) -> Result<()> {
        let keys = plan.load_order().keys(rows)?;
        let Some(last) = keys.len().checked_sub(1) else {
            return Ok(());
        };
        let (first, before) = self
            .keys
            .take()
            .unwrap_or_else(|| (keys.get(0).to_owned(), keys.get(0).to_owned()));
        self.is_disordered |= before.as_ref() > keys.get(0) || !keys.is_sorted();
        self.keys = Some((first, keys.get(last).to_owned()));
        self.weight = self.weight.saturating_add(weight(rows));
        Ok(())
    }
}

fn skim_split(plan: &Plan, skim: &Skim, context: &Context) -> Result<(Seen, InputStatistics)> {
    let spec = plan.spec();
    let mut seen = Seen::default();
    let mut input_statistics = InputStatistics::default();
    let name = |&column: &usize| folded(&spec.columns[column].name);
    let mut wanted: HashSet<String> = spec
        .key
        .iter()
        .chain(&spec.order_by)
        .chain(&spec.changed_at)
        .map(name)
        .collect();
    // Columns that are not read come as NULL, which weighs as much as any value of a fixed size.
    for column in spec
        .columns
        .iter()
        .filter(|column| !column.ty.arrow().is_primitive())
    {
        let name = folded(&column.name);
        match skim.weights.get(&name) {
            Some(weight) if !wanted.contains(&name) => {
                seen.weight = seen.weight.saturating_add(*weight)
            }
            _ => _ = wanted.insert(name),
        }
    }
    (skim.read)(&wanted, &mut |batch, origin| {
        let (rows, more) = plan.admit(&batch, &origin)?;
        input_statistics.absorb(more);
        seen.add(plan, &rows)
            .and_then(|()| context.advance(batch.num_rows()))
    })?;
    Ok((seen, input_statistics))
}

/// `keys` are the first and the last that the skim found. A row beyond them would be missed by its
/// range.
fn read_split(
    plan: &Plan,
    input: &Input,
    split: usize,
    keys: &(Key, Key),
) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    let mut seen = Seen::default();
    input.splits[split](&mut |batch, origin| {
        let (rows, _) = plan.admit(&batch, &origin)?;
        seen.add(plan, &rows).map(|()| batches.push(rows))
    })?;
    if seen.is_disordered || seen.keys.as_ref() != Some(keys) {
        refuse!(
            Input,
            "a file of the load changed while it was read",
            hints = ["run the command again once it is whole"]
        );
    }
    Ok(batches)
}

#[cfg(test)]
mod tests {
    use arrow_array::{ArrayRef, Int64Array, StringArray};
    use lalian_core::engine::key::KeyRange;
    use lalian_core::{Code, Merge, Options};
    use parquet::arrow::ArrowWriter;
    use parquet::file::properties::WriterProperties;

    use super::*;
    use lalian_io::context::DEFAULT_MEMORY;
    use lalian_io::formats::{InputOptions, Opener};

    /// Fifty row groups of a hundred rows.
    fn write(path: &str, first_id: i64, note: &str, has_dictionary: bool) {
        let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(first_id..first_id + 5000));
        let notes: ArrayRef = Arc::new(StringArray::new_repeated(note, 5000));
        let rows = RecordBatch::try_from_iter([("id", ids), ("note", notes)]).unwrap();
        let properties = WriterProperties::builder()
            .set_max_row_group_row_count(Some(100))
            .set_dictionary_enabled(has_dictionary);
        let file = std::fs::File::create(path).unwrap();
        let mut writer =
            ArrowWriter::try_new(file, rows.schema(), Some(properties.build())).unwrap();
        writer.write(&rows).and_then(|()| writer.close()).unwrap();
    }

    fn left_in(path: &str) -> Option<Sorted> {
        let mut context = Context::new(DEFAULT_MEMORY).unwrap();
        context.batch_budget = 10_000;
        let opener = Opener {
            options: &InputOptions::default(),
            key: &[],
            partition_column: None,
        };
        let input = Arc::new(opener.open_paths(&[path.to_owned()]).unwrap());
        let merge = Merge::snapshot("2026-03-01".parse().unwrap());
        let plan = Plan::new(None, &Options::with_key(["id"]), &merge, &input.headers).unwrap();
        leave_in_files(&plan, &input, &context)
            .unwrap()
            .map(|(sorted, _)| sorted)
    }

    #[test]
    fn row_groups_are_judged_by_their_weight_in_memory() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().to_str().unwrap();
        for has_dictionary in [false, true] {
            for (length, fits) in [(70, true), (140, false)] {
                write(path, 0, &"x".repeat(length), has_dictionary);
                assert_eq!(
                    left_in(path).is_some(),
                    fits,
                    "{length} characters, dictionary: {has_dictionary}"
                );
            }
        }
    }

    #[test]
    fn keys_that_change_after_the_skim_are_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let path = file.path().to_str().unwrap();
        write(path, 0, "x", false);
        let sorted = left_in(path).unwrap();
        assert_eq!(sorted.read(&KeyRange::ALL).unwrap().num_rows(), 5000);
        write(path, 1, "x", false);
        let error = sorted.read(&KeyRange::ALL).unwrap_err();
        assert!(
            error.code() == Code::Input && error.to_string().contains("changed while"),
            "{error}"
        );
    }
}
