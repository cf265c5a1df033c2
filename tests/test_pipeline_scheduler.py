"""What a scheduler sees: plain logs, `--json`, `--dry-run`, signals, overlapping runs and `status`."""

import threading

import pytest

from support.model import add_days
from support.pipeline import ORDERS
from support.proxy import closed_port
from support.runner import finish, wait_for_notice, wait_until
from support.servers import on_mysql_alone

pytestmark = on_mysql_alone

D1, D2, D3 = "2026-03-01", "2026-03-02", "2026-03-03"
REFUNDS = {**ORDERS, "name": "refunds"}
LOCKED = "Waiting for table metadata lock"


@pytest.fixture
def running(pipeline, source):
    """The first day is loaded, and the second has one changed order and one new."""
    pipeline.configure(ORDERS)
    pipeline.run(D1)
    source.put("orders", [(1, "paid", f"{D1} 10:00:00", f"{D2} 09:00:00"), (2, "unpaid", f"{D2} 10:00:00", None)])
    return pipeline


def state(pipeline):
    return pipeline.table().fingerprint(), pipeline.ods_entries()


def test_log_off_a_terminal_is_one_plain_line_a_day(lalian, running):
    outcome = lalian("run", "--to", D3)
    assert outcome.stdout.splitlines() == [
        f"orders {D2} delta: read 2, new 1, changed 1, unchanged 0, deleted 0",
        f"orders {D3} delta: read 0, new 0, changed 0, unchanged 0, deleted 0 (the table's rows stay as they are)",
    ]
    totals = "tables 1, days merged 2, keys changed 2, tables verified 0, keys fixed 0"
    assert outcome.stderr == f"{totals}; tables to look at: none\n"


def test_json_of_a_merged_day_has_these_fields(running):
    assert running.report(D2) == {
        "table": "orders",
        "status": "merged",
        "day": D2,
        "kind": "delta",
        "read": 2,
        "new": 1,
        "changed": 1,
        "unchanged": 0,
        "deleted": 0,
        "dropped_null_keys": 0,
        "rows_added": 2,
        "rows_ended": 1,
        "rows_removed": 0,
        "warnings": [],
        "extracted": True,
        "later_rows": 0,
        "zero_dates": 0,
        "partial": False,
    }


def test_json_has_a_line_for_each_table_and_day_and_for_a_failure(lalian, running):
    running.configure(REFUNDS, ORDERS)
    lines = lalian("run", "--from", D2, "--to", D3, "--json", code=1).json_lines()
    assert [(line["table"], line["day"], line["status"]) for line in lines] == [
        ("refunds", D2, "failed"),
        ("orders", D2, "merged"),
        ("orders", D3, "merged"),
    ]
    assert lines[0]["code"] == "SOURCE"
    assert "no table refunds" in lines[0]["error"]


def test_dry_run_tells_what_would_change_by_column_and_touches_nothing(lalian, running):
    running.configure(
        {**ORDERS, "export": {"path": "out"}}, top={"after_commit": "touch told", "ods": {"keep_days": 0}}
    )
    before = state(running)
    first, second = lalian("run", "--to", D3, "--dry-run", "--json").json_lines()
    assert (first["new"], first["changed"], first["changed_columns"]) == (1, 1, {"modified": 1, "status": 1})
    assert (second["day"], second["status"]) == (D3, "skipped")
    running.run(D1, "--dry-run", "--re-extract")
    assert state(running) == before
    assert sorted(path.name for path in lalian.folder.iterdir()) == ["lalian.toml", "warehouse"]


def test_sigterm_in_mid_read_ends_the_query_and_leaves_no_trace(lalian, running, source, gate):
    source.execute("create table refunds like orders")
    running.configure({**ORDERS, "where": gate.condition}, REFUNDS)
    before = state(running)
    gate.close()
    process = lalian.start("run", "--date", D2, "--json")
    gate.wait_for(process)
    process.terminate()
    outcome = finish(process)
    assert (outcome.code, outcome.json()["table"], outcome.json()["code"]) == (1, "orders", "ABORTED")
    assert state(running) == before
    assert not running.table("refunds").path.exists()
    wait_until(lambda: not source.connections())
    gate.open()
    running.run(D2)
    assert running.table().slice(D2) == source.lines("orders")


def test_sigterm_ends_the_wait_for_a_retry(lalian, running, source):
    with closed_port() as port:
        running.configure(ORDERS, url=source.url(port=port), retry_wait="1h")
        process = lalian.start("run", "--date", D2, "--json")
        wait_for_notice(process, "retry 1")
        process.terminate()
        assert finish(process).json()["code"] == "ABORTED"


def test_sigterm_ends_a_run_that_is_queued_behind_an_alter_table(lalian, running, source):
    # A run that ignored the signal would fail at the read timeout instead.
    running.configure(ORDERS, read_timeout="5s", retries=0)

    def alter():
        with source.transaction("alter table orders add column note text"):
            pass

    altering = threading.Thread(target=alter)
    with source.transaction("select * from orders"):
        altering.start()
        wait_until(lambda: source.connections(state=LOCKED, user="root"))
        process = lalian.start("run", "--date", D2, "--json")
        wait_until(lambda: source.connections(state=LOCKED), process)
        process.terminate()
        outcome = finish(process)
    altering.join()
    assert outcome.json()["code"] == "ABORTED"


def test_run_that_is_killed_in_mid_read_is_cleaned_up_by_the_next(lalian, running, source, gate):
    source.put("orders", [(number, "x" * 200, f"{D2} 12:00:00", None) for number in range(3, 10_000)])
    running.configure({**ORDERS, "where": f"id <> 9999 or {gate.condition}"})
    gate.close()
    process = lalian.start("run", "--date", D2)
    gate.wait_for(process)
    process.kill()
    finish(process)
    gate.open()
    assert running.ods_days() == [D1]
    running.run(D2)
    assert running.table().slice(D2) == source.lines("orders")
    assert {entry.split("/")[0] for entry in running.ods_entries()} == {f"dt={D1}", f"dt={D2}"}


def test_second_run_waits_for_the_first_and_finds_the_day_done(lalian, running, gate):
    running.configure({**ORDERS, "where": gate.condition})
    gate.close()
    first = lalian.start("run", "--to", D2, "--json")
    gate.wait_for(first)
    second = lalian.start("run", "--to", D2, "--json")
    wait_for_notice(second, "waiting for another lalian")
    gate.open()
    assert [finish(process).json()["status"] for process in (first, second)] == ["merged", "up_to_date"]


def test_status_shows_the_last_day_gaps_and_approximate_days_without_mysql(lalian, pipeline, source, clock):
    zone, today = clock
    first, gap_from, gap_to, last = (add_days(today, offset) for offset in range(-6, -2))
    source.put("orders", [(1, "paid", f"{last} 10:00:00", f"{today} 01:00:00")])
    pipeline.configure(ORDERS, time_zone=zone)
    pipeline.run(first)
    pipeline.run(last)
    with closed_port() as port:
        pipeline.configure(ORDERS, REFUNDS, time_zone=zone, url=source.url(port=port))
        orders, refunds = lalian("status", "--json").json()["tables"]
        shown = lalian("status", "--table", "orders").stdout
    assert orders == {
        "table": "orders",
        "last_day": last,
        "days_behind": 2,
        "missing_days": [{"from": gap_from, "to": gap_to}],
        "approximate_days": [last],
        "partial_days": [],
        "waiting_days": [],
        "future_days": [],
        "last_error": None,
        "last_verification": None,
    }
    assert (refunds["last_day"], refunds["days_behind"]) == (None, None)
    assert [shown.count(text) for text in (gap_from, gap_to, last, "refunds")] == [1, 1, 2, 0]
