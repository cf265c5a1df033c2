"""Hard deletes leave no row to extract. A key scan finds them, and `max_delete` guards against a broken source."""

import shutil

import pytest

from support.pipeline import ORDERS, ORDERS_DDL
from support.runner import finish
from support.servers import on_mysql_alone
from support.table import counts

pytestmark = on_mysql_alone

D1, D2, D3, D4 = (f"2026-03-0{day}" for day in range(1, 5))
SCANNED = {**ORDERS, "key_scan": True}


@pytest.fixture
def source(database):
    """A hundred orders."""
    database.execute(ORDERS_DDL)
    database.put("orders", [(number, "unpaid", f"{D1} 10:00:00", None) for number in range(1, 101)])
    return database


@pytest.fixture
def scanned(pipeline, source):
    pipeline.configure(SCANNED)
    pipeline.run(D1)
    return pipeline


def ended(pipeline):
    return pipeline.table().lines("id, end_time", "end_time < '9999-12-31'")


def test_without_a_key_scan_a_deleted_row_stays_open(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.run(D1)
    source.execute("delete from orders where id = 7")
    pipeline.run(D2)
    assert ended(pipeline) == []


def test_deleted_key_ends_the_day_before_and_gets_a_new_row_if_it_returns(scanned, source):
    source.execute("delete from orders where id = 7")
    assert counts(scanned.report(D2))[1:] == (0, 0, 0, 1)
    assert scanned.ods_lines(D2) == []
    source.put("orders", [(7, "unpaid", f"{D3} 10:00:00", None)])
    scanned.run(D3)
    assert scanned.table().lines("start_time, end_time", "id = 7") == [f"{D1},{D1}", f"{D3},9999-12-31"]


def test_row_that_moved_on_after_midnight_is_not_taken_for_deleted(scanned, source):
    source.execute(f"update orders set status = 'paid', modified = '{D3} 00:05:00' where id = 7")
    assert counts(scanned.report(D2)) == (0, 0, 0, 0, 0)


def test_row_that_is_deleted_between_the_days_read_and_the_scan_counts_as_deleted(lalian, scanned, source, gate):
    source.execute(f"update orders set status = 'paid', modified = '{D2} 09:00:00' where id = 7")
    scanned.configure({**SCANNED, "where": gate.condition})
    gate.close()
    process = lalian.start("run", "--date", D2)
    gate.wait_for(process)
    source.execute("delete from orders where id = 7")
    gate.open()
    outcome = finish(process)
    assert outcome.code == 0, outcome.stderr
    assert scanned.ods_lines(D2, columns="status") == ["paid"]
    assert scanned.table().lines("status, end_time", "id = 7") == [f"unpaid,{D1}"]


def test_scan_follows_a_read_that_outlasts_the_servers_wait_timeout(lalian, scanned, source, gate):
    source.execute(f"update orders set status = 'paid', modified = '{D2} 09:00:00' where id = 8")
    source.execute("delete from orders where id = 7")
    scanned.configure({**SCANNED, "where": gate.condition}, connections=2, retries=0)
    gate.close()
    with source.server_setting("wait_timeout", 2):
        process = lalian.start("run", "--date", D2)
        gate.wait_for(process)
        source.execute("do sleep(3)")
    gate.open()
    outcome = finish(process)
    assert outcome.code == 0, outcome.stderr
    assert ended(scanned) == [f"7,{D1}", f"8,{D1}"]


def test_after_missed_nights_deletes_go_to_the_last_day_alone(lalian, scanned, source):
    source.execute("delete from orders where id = 7")
    assert [line["deleted"] for line in lalian("run", "--to", D4, "--json").json_lines()] == [0, 0, 1]
    assert ended(scanned) == [f"7,{D3}"]


def test_deletes_are_kept_with_their_ods_day(lalian, scanned, source):
    source.execute("delete from orders where id = 7")
    scanned.run(D2)
    source.execute("delete from orders where id = 8")
    scanned.run(D3)
    scanned.run(D2)
    assert ended(scanned) == [f"7,{D1}", f"8,{D2}"]
    shutil.rmtree(scanned.table().path)
    lalian("run", "--from", D1, "--to", D3)
    assert ended(scanned) == [f"7,{D1}", f"8,{D2}"]


def test_re_extracting_an_earlier_day_does_not_bring_its_deleted_keys_back(scanned, source):
    source.execute("delete from orders where id = 7")
    scanned.run(D2)
    scanned.run(D3)
    scanned.run(D2, "--re-extract")
    assert ended(scanned) == [f"7,{D1}"]


def test_key_that_was_restored_is_no_longer_deleted_once_its_day_is_scanned_again(scanned, source):
    source.execute("delete from orders where id in (7, 8)")
    scanned.run(D2)
    source.put("orders", [(7, "unpaid", f"{D1} 10:00:00", None)])
    scanned.run(D2, "--re-extract")
    assert ended(scanned) == [f"8,{D1}"]


def test_more_deletes_than_max_delete_are_refused_until_allowed(pipeline, source):
    pipeline.configure({**SCANNED, "max_delete": 0.05})
    pipeline.run(D1)
    source.execute("delete from orders where id <= 5")
    assert pipeline.report(D2)["deleted"] == 5
    source.execute("delete from orders where id <= 10")
    pipeline.table().refuses("run", "--date", D3, naming=["5 of the 95", "max_delete", "--allow-mass-delete"])
    assert pipeline.report(D3, "--allow-mass-delete")["deleted"] == 5


def test_with_no_max_delete_over_half_of_the_keys_is_too_many(scanned, source):
    source.execute("delete from orders where id <= 51")
    scanned.table().refuses("run", "--date", D2, naming=["51 of the 100", "--allow-mass-delete", "--re-extract"])
    source.put("orders", [(51, "unpaid", f"{D1} 10:00:00", None)])
    assert scanned.report(D2, "--re-extract")["deleted"] == 50


def test_max_delete_guards_a_daily_snapshot_too(pipeline, source):
    pipeline.configure({"name": "orders", "key": ["id"], "max_delete": 0.05})
    pipeline.run(D1)
    source.execute("delete from orders where id <= 6")
    pipeline.table().refuses("run", "--date", D2, naming=["6 of the 100", "--allow-mass-delete"])
    assert pipeline.report(D2, "--allow-mass-delete")["deleted"] == 6


def test_row_that_leaves_the_where_is_ended_by_the_scan(pipeline, source):
    pipeline.configure({**SCANNED, "where": "status <> 'void'"})
    pipeline.run(D1)
    source.execute(f"update orders set status = 'void', modified = '{D2} 09:00:00' where id = 7")
    pipeline.run(D2)
    assert ended(pipeline) == [f"7,{D1}"]


@pytest.mark.parametrize("ods", ["parquet", "text"])
def test_composite_key_in_any_order_is_scanned_on_several_connections(pipeline, database, ods):
    database.execute("create table stock (day date, units int, sku varchar(9), modified datetime, unique (sku, day))")
    database.put("stock", [(day, 1, sku, D1) for day in (D1, D2) for sku in ("a", "B", "茶")])
    stock = {"name": "stock", "key": ["sku", "day"], "modified": "modified", "key_scan": True}
    pipeline.configure(stock, connections=3, top={"ods": {"format": ods}})
    pipeline.run(D1)
    database.execute(f"delete from stock where sku = 'B' and day = '{D2}'")
    database.put("stock", [(D2, 2, "a", D2)])
    pipeline.run(D2)
    assert pipeline.table("stock").slice(D2) == database.lines("stock")
    assert pipeline.table("stock").lines("sku, day", f"end_time = '{D1}'") == [f"B,{D2}", f"a,{D2}"]
