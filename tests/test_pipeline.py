"""`lalian run`, day after day: which rows it takes, which days it runs, and when it trusts ODS."""

import shutil

import pytest

from support import shop
from support.model import add_days, zipper_of
from support.pipeline import ORDERS
from support.rows import parse_csv
from support.table import counts


def test_every_slice_of_a_shop_equals_what_mysql_held_that_night(pipeline, database):
    business = shop.Shop(database, seed=2026)
    business.trade("2026-02-20")
    pipeline.init("--time-zone", "UTC")
    nights = {name: {} for name in shop.TABLES}
    for day in (add_days("2026-02-24", number) for number in range(10)):
        business.trade(day)
        pipeline.run(day)
        for name in shop.TABLES:
            nights[name][day] = database.lines(name)

    for name, held in nights.items():
        table = pipeline.table(name)
        for day, lines in held.items():
            assert table.slice(day) == lines, f"{name} on {day}"
        assert len(table.lines()) == len(zipper_of({day: set(parse_csv("\n".join(held[day]))) for day in held}))
        assert len(pipeline.ods_lines("2026-03-05", name)) < len(held["2026-03-05"]) / 2
        table.run("check")
    assert pipeline.table("trade_orders").types()["totalMoney"] == "DECIMAL(11,2)"


def test_first_run_takes_every_row_created_by_the_end_of_its_day(pipeline, source):
    source.put(
        "orders",
        [
            (2, "old", "2019-01-01 00:00:00", "2020-01-01 00:00:00"),
            (3, "undated", None, None),
            (4, "last second", "2026-03-01 23:59:59", None),
            (5, "next day", "2026-03-02 00:00:00", None),
        ],
    )
    pipeline.configure(ORDERS)
    pipeline.run("2026-03-01")
    assert pipeline.table().lines("id") == ["1", "2", "3", "4"]


def test_later_run_takes_the_rows_created_or_modified_on_its_day(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.run("2026-03-01")
    source.put(
        "orders",
        [
            (2, "created", "2026-03-02 00:00:00", None),
            (3, "modified", "2026-02-01 12:00:00", "2026-03-02 23:59:59"),
            (4, "created later", "2026-03-03 00:00:00", None),
            (5, "modified later", "2026-02-01 12:00:00", "2026-03-03 00:00:00"),
        ],
    )
    (summary,) = pipeline.run("2026-03-02", "--json").json_lines()
    assert pipeline.ods_lines("2026-03-02", columns="status") == ["created", "modified"]
    assert (summary["table"], summary["day"], counts(summary)) == ("orders", "2026-03-02", (2, 2, 0, 0, 0))


def test_day_with_no_changes_is_recorded(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.run("2026-03-01")
    pipeline.run("2026-03-02")
    assert pipeline.table().loads()[1] == ("2026-03-02", "delta", 0, 0, 0, 0, 0)
    assert (pipeline.ods("2026-03-02") / "_SUCCESS").is_file()


def test_table_with_no_time_column_is_a_daily_snapshot(pipeline, source):
    source.put("orders", [(2, "unpaid", None, None)])
    pipeline.configure({"name": "orders", "key": ["id"]})
    pipeline.run("2026-03-01")
    source.execute("delete from orders where id = 1")
    pipeline.run("2026-03-02")
    assert pipeline.table().lines("id, end_time") == ["1,2026-03-01", "2,9999-12-31"]


def test_null_keys_are_dropped_and_counted_and_stay_in_ods(pipeline, source):
    source.put("orders", [(2, None, "2026-03-01 11:00:00", None), (3, None, "2026-03-01 12:00:00", None)])
    pipeline.configure({**ORDERS, "key": ["status"]})
    (summary,) = pipeline.run("2026-03-01", "--json").json_lines()
    assert summary["dropped_null_keys"] == 2
    assert pipeline.table().lines("id") == ["1"]
    assert pipeline.ods_lines("2026-03-01", columns="id") == ["1", "2", "3"]


def test_table_options_come_from_the_config(pipeline, source):
    options = {"ignore": ["modified"], "deleted_when": "status=void", "start_from": ["created"], "end_column": "until"}
    source.put("orders", [(2, "unpaid", "2026-01-05 10:00:00", None)])
    pipeline.configure({**ORDERS, **options})
    pipeline.run("2026-03-01")
    source.execute("update orders set modified = '2026-03-02 09:00:00', status = if(id = 1, 'void', status)")
    pipeline.run("2026-03-02")
    assert pipeline.table().lines("id, start_time, until") == ["1,2026-03-01,2026-03-01", "2,2026-01-05,9999-12-31"]


def place_orders(source, days):
    source.put("orders", [(number, "unpaid", f"{day} 12:00:00", None) for number, day in enumerate(days, 1)])


def test_from_and_to_run_each_day_in_turn(lalian, pipeline, source):
    days = ["2026-02-27", "2026-02-28", "2026-03-01"]
    place_orders(source, [*days, "2026-03-02"])
    pipeline.configure(ORDERS)
    summaries = lalian("run", "--from", days[0], "--to", days[-1], "--json").json_lines()
    assert [(summary["day"], summary["new"]) for summary in summaries] == [(day, 1) for day in days]
    assert pipeline.table().lines("start_time") == days


def test_without_a_date_run_catches_up_to_yesterday(lalian, pipeline, source, clock):
    zone, today = clock
    days = [add_days(today, offset) for offset in range(-4, 0)]
    place_orders(source, [*days, today])
    pipeline.configure(ORDERS, time_zone=zone)
    pipeline.run(days[0])
    lalian("run")
    assert pipeline.table().days() == days
    assert pipeline.table().lines("start_time") == days
    before = pipeline.table().fingerprint()
    lalian("run")
    assert pipeline.table().fingerprint() == before


def test_first_run_without_a_date_loads_yesterday(lalian, pipeline, source, clock):
    zone, today = clock
    pipeline.configure(ORDERS, time_zone=zone)
    lalian("run")
    assert pipeline.table().days() == [add_days(today, -1)]


def test_day_that_is_not_over_is_refused(pipeline, source, clock):
    zone, today = clock
    pipeline.configure(ORDERS, time_zone=zone)
    pipeline.refuses_run(today, naming=[today])


def test_skipped_day_is_named_and_can_be_run_late(pipeline, source):
    days = ["2026-03-01", "2026-03-02", "2026-03-03"]
    place_orders(source, days)
    pipeline.configure(ORDERS)
    pipeline.run(days[0])
    assert days[1] in pipeline.run(days[2]).output
    pipeline.run(days[1])
    assert pipeline.table().lines("start_time") == days


@pytest.fixture
def two_days_then_a_change(pipeline, source):
    """Two days have been run, and the order has since moved out of both. Gives the table's rows."""
    pipeline.configure(ORDERS)
    pipeline.run("2026-03-01")
    source.execute("update orders set status = 'paid', modified = '2026-03-02 09:00:00'")
    pipeline.run("2026-03-02")
    source.execute("update orders set status = 'shipped', modified = '2026-03-03 09:00:00'")
    assert pipeline.table().lines("status, end_time") == ["paid,9999-12-31", "unpaid,2026-03-01"]
    return pipeline.table().lines()


def test_rerun_takes_its_day_from_ods(pipeline, two_days_then_a_change):
    pipeline.run("2026-03-02")
    pipeline.run("2026-03-01")
    assert pipeline.table().lines() == two_days_then_a_change
    assert pipeline.ods_lines("2026-03-02", columns="status") == ["paid"]


def test_lost_table_is_rebuilt_from_ods(lalian, pipeline, two_days_then_a_change):
    loads = pipeline.table().loads()
    shutil.rmtree(pipeline.table().path)
    lalian("run", "--from", "2026-03-01", "--to", "2026-03-02")
    assert pipeline.table().lines() == two_days_then_a_change
    assert pipeline.table().loads() == loads


def test_lost_table_is_not_begun_anew_from_a_day_of_changes(pipeline, two_days_then_a_change):
    shutil.rmtree(pipeline.table().path)
    pipeline.refuses_run("2026-03-02", naming=["only the changes", "--from", "--re-extract"])
    pipeline.run("2026-03-02", "--re-extract")
    assert [kind for _, kind, *_ in pipeline.table().loads()] == ["snapshot"]


def test_ods_day_without_its_success_marker_is_neither_trusted_nor_replaced_unasked(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.run("2026-03-01")
    (pipeline.ods("2026-03-01") / "_SUCCESS").unlink()
    source.execute("update orders set status = 'paid'")
    pipeline.refuses_run("2026-03-01", naming=["_SUCCESS", "--re-extract"])
    pipeline.run("2026-03-01", "--re-extract")
    assert pipeline.ods_lines("2026-03-01", columns="status") == ["paid"]
    assert pipeline.table().lines("status") == ["paid"]


def test_table_flag_runs_that_table_alone(lalian, pipeline, source):
    source.execute("create table refunds like orders")
    pipeline.configure(ORDERS, {**ORDERS, "name": "refunds"})
    pipeline.run("2026-03-01", "--table", "refunds")
    assert pipeline.table("refunds").days() == ["2026-03-01"]
    assert not pipeline.table("orders").path.exists()
    lalian.refuses("run", "--date", "2026-03-01", "--table", "returns", naming=["returns"])


def test_dry_run_writes_neither_ods_nor_the_table(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.run("2026-03-01", "--dry-run")
    assert pipeline.ods_entries() == []
    assert pipeline.table().fingerprint() == {}
