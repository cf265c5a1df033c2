"""The ways in which polling loses history with exit 0, and what `lalian run` does about each."""

import pytest

from support.model import add_days
from support.pipeline import ORDERS
from support.servers import on_mysql_alone
from support.table import counts

pytestmark = on_mysql_alone

D1, D2, D3, D4 = (f"2026-03-0{day}" for day in range(1, 5))
HISTORY = "id, status, start_time, end_time"
SNAPSHOTS = {"name": "orders", "key": ["id"]}


def flags(pipeline, name):
    """The days that `log` marks."""
    return [load["day"] for load in pipeline.table().run("log", "--json").json()["loads"] if load[name]]


def test_transaction_that_commits_after_the_extraction_arrives_with_the_next_day(pipeline, source):
    source.put("orders", [(2, "seen", f"{D1} 23:30:00", None)])
    pipeline.configure(ORDERS)
    with source.transaction(
        f"update orders set status = 'paid', modified = '{D1} 23:59:58' where id = 1",
        f"insert into orders values (3, 'late', '{D1} 23:59:58', null)",
    ):
        pipeline.run(D1)
    assert counts(pipeline.report(D2)) == (3, 1, 1, 1, 0)
    assert pipeline.table().lines(HISTORY) == [
        f"1,paid,{D2},9999-12-31",
        f"1,unpaid,{D1},{D1}",
        f"2,seen,{D1},9999-12-31",
        f"3,late,{D2},9999-12-31",
    ]


@pytest.mark.parametrize(
    ("of_source", "of_table", "taken"),
    [
        ({}, {}, ["23:00:00"]),
        ({"lookback": "3h"}, {}, ["21:00:00", "22:59:59", "23:00:00"]),
        ({"lookback": "3h"}, {"lookback": 0}, []),
    ],
    ids=["an-hour-by-default", "of-the-source", "of-the-table"],
)
def test_lookback_says_how_far_before_the_day_is_read(pipeline, source, of_source, of_table, taken):
    pipeline.configure({**ORDERS, **of_table}, **of_source)
    pipeline.run(D1)
    times = ["20:59:59", "21:00:00", "22:59:59", "23:00:00"]
    source.put("orders", [(number, time, "2026-01-01", f"{D1} {time}") for number, time in enumerate(times, 2)])
    pipeline.run(D2)
    assert pipeline.ods_lines(D2, columns="status") == taken


def test_lookback_does_not_bring_a_later_days_values_early(pipeline, source):
    source.put("orders", [(2, "unpaid", f"{D1} 23:30:00", None)])
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    source.execute(f"update orders set status = 'paid', modified = '{D3} 00:05:00' where id = 2")
    pipeline.night_after(D2)
    pipeline.night_after(D3)
    assert pipeline.table().lines(HISTORY, "id = 2") == [f"2,paid,{D3},9999-12-31", f"2,unpaid,{D1},{D2}"]
    assert flags(pipeline, "approximate") == []


def test_row_that_was_modified_again_is_counted_and_makes_its_day_approximate(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.run(D1)
    source.put("orders", [(2, "paid", f"{D2} 23:50:00", f"{D3} 00:05:00"), (3, "unpaid", f"{D2} 12:00:00", None)])
    assert pipeline.report(D2)["later_rows"] == 1
    assert pipeline.report(D3)["later_rows"] == 0
    assert pipeline.table().lines(HISTORY, "id = 2") == [f"2,paid,{D2},9999-12-31"]
    assert "approximate" in pipeline.run(D2).stdout
    assert flags(pipeline, "approximate") == [D2]


def test_re_extract_replaces_the_day_with_what_mysql_has_now(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.run(D1)
    source.put("orders", [(1, "paid", f"{D1} 10:00:00", f"{D2} 09:00:00"), (2, "unpaid", f"{D2} 09:00:00", None)])
    pipeline.run(D2)
    source.put("orders", [(1, "sent", f"{D1} 10:00:00", f"{D3} 09:00:00"), (3, "late", f"{D2} 20:00:00", None)])
    assert pipeline.report(D2)["extracted"] is False
    assert pipeline.table().slice(D2, "id, status") == ["1,paid", "2,unpaid"]
    assert pipeline.report(D2, "--re-extract")["extracted"] is True
    assert pipeline.table().slice(D2, "id, status") == ["1,unpaid", "2,unpaid", "3,late"]
    assert pipeline.ods_lines(D2, columns="id") == ["2", "3"]


def test_re_extracted_first_day_is_a_full_load_again(pipeline, source):
    source.put("orders", [(2, "old", "2020-01-01", None)])
    pipeline.configure(ORDERS)
    pipeline.run(D1)
    pipeline.run(D2)
    pipeline.run(D1, "--re-extract")
    assert pipeline.table().slice(D2, "id") == ["1", "2"]


def test_run_without_a_date_fills_a_gap_between_loaded_days(lalian, pipeline, source):
    source.put("orders", [(2, "in the gap", f"{D2} 12:00:00", None)])
    pipeline.configure(ORDERS)
    pipeline.run(D1)
    pipeline.run(D3)
    assert [line["day"] for line in lalian("run", "--to", D4, "--json").json_lines()] == [D2, D4]
    assert pipeline.table().lines(HISTORY, "id = 2") == [f"2,in the gap,{D2},9999-12-31"]


def test_after_missed_nights_a_snapshot_goes_to_the_last_day_alone(lalian, pipeline, source):
    pipeline.configure(SNAPSHOTS)
    pipeline.run(D1)
    source.execute("update orders set status = 'paid'")
    lines = lalian("run", "--to", D4, "--json").json_lines()
    assert [(line["day"], line["status"]) for line in lines] == [(D2, "skipped"), (D3, "skipped"), (D4, "merged")]
    assert pipeline.table().lines(HISTORY) == [f"1,paid,{D4},9999-12-31", f"1,unpaid,{D1},{D3}"]
    assert lalian("run", "--to", D4, "--json").json() == {"table": "orders", "status": "up_to_date", "day": D4}


def test_snapshot_of_a_past_day_is_never_replaced_by_the_present(pipeline, source):
    pipeline.configure(SNAPSHOTS)
    pipeline.run(D1)
    pipeline.run(D2)
    source.execute("update orders set status = 'paid'")
    assert pipeline.report(D1, "--re-extract")["status"] == "skipped"
    assert pipeline.table().lines("status") == ["unpaid"]


def test_snapshot_taken_while_the_source_was_empty_is_refused_with_a_way_out_that_loses_nothing(pipeline, source):
    pipeline.configure(SNAPSHOTS)
    pipeline.run(D1)
    source.execute("delete from orders")
    pipeline.table().refuses("run", "--date", D2, naming=["--allow-mass-delete"])
    source.put("orders", [(1, "paid", None, None)])
    again = pipeline.lalian.attempt("run", "--date", D2)
    if again.code != 0:
        assert "--re-extract" in again.stderr
        pipeline.run(D2, "--re-extract")
    assert pipeline.table().slice(D2, "status") == ["paid"]


def test_partial_day_is_marked_and_extracted_again_by_the_next_run(lalian, pipeline, source, clock):
    zone, today = clock
    pipeline.configure(ORDERS, time_zone=zone)
    source.put("orders", [(1, "unpaid", "2020-01-01", None), (2, "morning", f"{today} 08:00:00", None)])
    lalian("run")
    pipeline.refuses_run(today, naming=["--partial"])
    first = lalian("run", "--partial", "--json").json()
    assert (first["day"], first["partial"], first["new"]) == (today, True, 1)
    source.put("orders", [(2, "noon", f"{today} 08:00:00", f"{today} 11:00:00")])
    assert lalian("run", "--partial", "--json").json()["extracted"] is True
    assert pipeline.table().lines(HISTORY, "id = 2") == [f"2,noon,{today},9999-12-31"]
    assert flags(pipeline, "partial") == [today]
    lalian.refuses("run", "--partial", "--date", add_days(today, 1), naming=["has not begun"])


def test_partial_day_becomes_whole_once_it_is_over(lalian, pipeline, source, two_clocks):
    behind, ahead, day = two_clocks
    source.put("orders", [(1, "unpaid", "2020-01-01", None)])
    pipeline.configure(ORDERS, time_zone=behind)
    lalian("run")
    lalian("run", "--partial")
    assert lalian("status", "--json").json()["tables"][0]["partial_days"] == [day]
    source.put("orders", [(2, "evening", f"{day} 23:00:00", None)])
    pipeline.configure(ORDERS, time_zone=ahead)
    whole = lalian("run", "--json").json()
    assert (whole["day"], whole["extracted"], whole["partial"]) == (day, True, False)
    assert pipeline.table().slice(day, "status") == ["evening", "unpaid"]
    assert flags(pipeline, "partial") == []


@pytest.fixture
def two_clocks(clock):
    """Two zones a whole day apart where midnight is not near, and the day that is over in the second alone."""
    zone, today = clock
    hour = 12 - int(zone.removesuffix(":00"))
    west = -11 if hour == 11 else -12
    return f"{west:+03}:00", f"{west + 24:+03}:00", add_days(today, (hour + west) // 24)


def test_new_column_with_a_default_makes_that_day_a_snapshot(pipeline, source):
    source.put("orders", [(2, "old", "2020-01-01", None)])
    pipeline.configure(ORDERS)
    pipeline.run(D1)
    source.execute("alter table orders add column channel varchar(9) default 'web' after id")
    source.put("orders", [(3, "app", "tomorrow's", f"{D3} 00:10:00", None)])
    assert [pipeline.report(day)["kind"] for day in (D2, D3)] == ["snapshot", "delta"]
    assert pipeline.table().lines("id, channel, start_time") == [
        f"1,,{D1}",
        f"1,web,{D2}",
        f"2,,{D1}",
        f"2,web,{D2}",
        f"3,app,{D3}",
    ]


def test_column_added_during_missed_nights_arrives_with_the_last_day(lalian, pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.run(D1)
    source.put("orders", [(2, "unpaid", f"{D2} 12:00:00", None)])
    source.execute("alter table orders add column channel varchar(9) default 'web'")
    lines = lalian("run", "--to", D4, "--json").json_lines()
    assert [line["kind"] for line in lines] == ["delta", "delta", "snapshot"]
    assert pipeline.table().slice(D3, "id, channel") == ["1,", "2,"]
    assert pipeline.table().slice(D4, "id, channel") == ["1,web", "2,web"]


def test_column_widened_in_mysql_widens_the_table(pipeline, source):
    pipeline.configure({**ORDERS, "key_scan": True})
    pipeline.run(D1)
    source.execute("alter table orders modify id bigint")
    source.put("orders", [(2**40, "unpaid", f"{D2} 12:00:00", None)])
    assert counts(pipeline.report(D2)) == (1, 1, 0, 0, 0)
    assert pipeline.table().lines("id") == ["1", str(2**40)]


@pytest.mark.parametrize("how", ["flag", "setting"])
def test_dropped_column_counts_as_null_where_that_is_allowed(pipeline, source, how):
    pipeline.configure({**ORDERS, "allow_missing_columns": how == "setting"})
    pipeline.run(D1)
    source.execute("alter table orders drop column status")
    source.put("orders", [(2, f"{D2} 12:00:00", None)])
    pipeline.run(D2, *["--allow-missing-columns"] * (how == "flag"))
    assert pipeline.table().slice(D2, "id, status") == ["1,unpaid", "2,"]
