//! Compares a table's open rows with all that MySQL has now, in bounded memory, and can record the
//! differences.

use std::sync::Mutex;

use arrow_array::RecordBatch;
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::{Discrepancy, InputStatistics, Origin, Plan};
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::sort::{pick_rows, rows_where};
use lalian_core::engine::table::{Header, Ledger, schema_of};
use lalian_core::{Day, Result, error};
use lalian_io::context::{into_inner, lock};
use lalian_io::output::staging::Staging;
use lalian_io::sorter::{Sorted, Sorter};
use lalian_table::LISTED;
use serde::Serialize;

use crate::ods::{DELETES, FIX_ROWS, create_own_file, open_layer};
use crate::source::SourceTable;
use crate::{TableJob, scratch_folder};

#[derive(Debug, Clone, Serialize)]
pub struct Verification {
    pub table: String,
    /// The table's last day.
    pub day: Day,
    pub compared: u64,
    /// Rows that were created or modified after that day.
    pub set_aside: u64,
    pub differing_keys: usize,
    pub differences: Vec<Discrepancy>,
    pub fixed: bool,
    pub warnings: Vec<String>,
}

/// MySQL's rows as the table would take them.
struct Present {
    plan: Plan,
    settled: Sorted,
    aside: Sorted,
    input_statistics: InputStatistics,
    set_aside: u64,
    warnings: Vec<String>,
}

impl TableJob<'_> {
    /// With `fix`, the differences join the load of the table's last day.
    pub fn verify(&self, fix: bool, allow_mass_delete: bool) -> Result<Verification> {
        let _lock = fix.then(|| self.lock()).transpose()?;
        let ledger = self.zipper.ledger()?;
        let day = ledger.last_day().ok_or_else(|| {
            error!(
                NotFound,
                "{location} has no loads",
                hints = ["`lalian run` makes the first"],
                location = self.zipper.location()
            )
        })?;
        let Present {
            plan,
            settled,
            aside,
            input_statistics,
            set_aside,
            warnings,
        } = self.with_retries(|| self.read_present(&ledger, day))?;
        let spec = plan.spec();
        let open = self.zipper.scan_as(DayFilter::Open, plan.spec())?;

        // A fix is kept with its ODS day, so that merging that day again does not undo it.
        let (_scratch, elsewhere) = scratch_folder()?;
        let stored = if fix { self.ods.day(day)? } else { None };
        let mut zipper = self.zipper.clone();
        // Executors cannot reach this machine's scratch folder.
        zipper.cluster.take_if(|_| stored.is_none());
        let folder =
            stored.map_or_else(|| Ok(elsewhere.join("fix")), |stored| stored.next_fix())?;
        let staging = Staging::beside(&folder)?;
        let mut rows =
            create_own_file(&staging.file(FIX_ROWS)?, &schema_of(&spec.plain_columns()))?;
        let mut deletes = create_own_file(
            &staging.file(DELETES)?,
            &schema_of(&spec.key_only().plain_columns()),
        )?;

        let table = self.table.name.clone();
        let compared = input_statistics.kept() - set_aside;
        let mut report = Verification {
            table,
            day,
            compared,
            set_aside,
            differing_keys: 0,
            differences: Vec::new(),
            fixed: false,
            warnings,
        };
        let ranges = KeyRange::ALL.cut(
            [settled.pieces(), aside.pieces(), open.pieces()].concat(),
            self.context.batch_budget,
        );
        let mut gone = 0;
        let mut live = 0;
        self.context
            .stage("comparing", "key ranges", Some(ranges.len() as u64));
        for range in &ranges {
            let open = open.read(range)?;
            let found = plan.reconcile(
                &settled.read(range)?,
                &aside.read(range)?,
                &open,
                &input_statistics,
            )?;
            gone += found.deletes.num_rows() as u64;
            live += open.num_rows() as u64;
            report.differing_keys += found.discrepancies.len();
            report.differences.extend(
                found
                    .discrepancies
                    .into_iter()
                    .take(LISTED - report.differences.len()),
            );
            if fix {
                rows.write(&found.rows)
                    .and_then(|()| deletes.write(&found.deletes))?;
            }
            self.context.advance(1)?;
        }
        if fix && report.differing_keys > 0 {
            self.guard_deletes(gone, live, allow_mass_delete)?;
            rows.finish()
                .and_then(|()| deletes.finish())
                .and_then(|()| staging.replace_folder())?;
            let mut merge = self.merge_of(day);
            merge.append = true;
            zipper.merge(|_| open_layer(&folder, 0), &self.table.options, &merge)?;
            self.run_post_commit_hook(&[])?;
            report.fixed = true;
        }
        Ok(report)
    }

    fn read_present(&self, ledger: &Ledger, day: Day) -> Result<Present> {
        let decoding = self.decoding(Some(ledger));
        let mut source = SourceTable::look(self, decoding)?;
        for session in &mut source.sessions {
            if ledger.loads.get(&day).is_some_and(|load| !load.partial) {
                session.wait_until_past(
                    day,
                    self.config.time_zone,
                    self.config.source.replica_wait.0,
                    self.context,
                )?;
            }
        }
        let known = ledger
            .spec
            .names(&Vec::from_iter(0..ledger.spec.columns.len()));
        let new = source
            .columns
            .iter()
            .filter(|column| ledger.spec.position(&column.name).is_none());
        let warnings = new
            .map(|column| {
                format!(
                    "{} is not compared, since the table does not have it yet; the next run adds \
                     it",
                    column.name
                )
            })
            .collect();
        source.keep_only(&known);

        let header = Header::of_arrow("MySQL", &schema_of(&source.table_columns()))?;
        let plan = Plan::new(
            Some(ledger),
            &self.table.options,
            &self.merge_of(day.next()),
            &[header],
        )?;
        let parts = self.config.source.connections.div_ceil(source.shards.len());
        let (queries, shards) = source.queries(
            "1 = 1",
            &source.window.changed_after(day),
            &self.table.options.key[0],
            parts,
        )?;
        let sorters = [(); 2].map(|()| Sorter::new(plan.spec().load_order(), self.context));
        let finish_rows = source.finish_rows();
        let counted = Mutex::new((InputStatistics::default(), 0));
        let take = |shard, rows: RecordBatch| {
            let (rows, is_later) = finish_rows(shard, &rows)?;
            for (sorter, aside) in sorters.iter().zip([false, true]) {
                let picked = pick_rows(
                    &rows,
                    &rows_where(is_later.len(), |row| is_later[row] == aside),
                )?;
                let (admitted, input_statistics) =
                    plan.admit(&picked, &Origin::rows_after("MySQL", 0))?;
                let mut counted = lock(&counted);
                counted.0.absorb(input_statistics);
                counted.1 += if aside { admitted.num_rows() as u64 } else { 0 };
                drop(counted);
                sorter.push(admitted)?;
            }
            Ok(())
        };
        self.extraction(queries, decoding)
            .run(self.context, |query, _| {
                let take = &take;
                let shard = shards[query];
                Ok(Box::new(move |rows| take(shard, rows)))
            })?;
        self.refuse_shared_keys(&mut source, decoding)?;
        let [settled, aside] = sorters;
        let (input_statistics, set_aside) = into_inner(counted);
        Ok(Present {
            settled: settled.finish()?,
            aside: aside.finish()?,
            plan,
            input_statistics,
            set_aside,
            warnings,
        })
    }
}
