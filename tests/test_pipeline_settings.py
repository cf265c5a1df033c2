"""What is read from MySQL, and how hard MySQL is pressed: columns, `where`, connections, limits and retries."""

import re
import socket

import pytest

from support.pipeline import ORDERS
from support.proxy import closed_port
from support.runner import finish, wait_until
from support.servers import LOOPBACK, READER, on_mysql_alone

pytestmark = on_mysql_alone

D1, D2 = "2026-03-01", "2026-03-02"
CARD = "4111-1111-1111-1111"
PUBLIC = ["id", "status", "created", "modified"]


@pytest.fixture
def cards(source):
    source.execute(f"alter table orders add column card varchar(20) default '{CARD}'")
    return source


def add_orders(source, count):
    source.put("orders", [(number, "unpaid", f"{D1} 10:00:00", None) for number in range(2, count + 1)])


@pytest.mark.parametrize("setting", [{"exclude": ["CARD"]}, {"columns": PUBLIC}], ids=["exclude", "columns"])
def test_column_that_is_left_out_never_leaves_mysql(lalian, pipeline, cards, proxy, setting):
    table = {**ORDERS, **setting, "key_scan": True}
    pipeline.configure(table, url=cards.url(port=proxy.port), tls="disabled", connections=2)
    with cards.overhearing() as heard:
        lalian("run", "--from", D1, "--to", D2)
        lalian("verify")
    assert any("`status`" in sql for sql in heard)
    assert [sql for sql in heard if re.search(r"card|select\s+\*", sql, re.IGNORECASE)] == []
    assert b"unpaid" in proxy.overheard
    assert CARD.encode() not in proxy.overheard
    assert list(pipeline.table().types()) == [*PUBLIC, "start_time", "end_time"]


def test_grants_on_single_columns_are_enough(pipeline, cards):
    cards.execute(f"revoke select on {cards.name}.* from {READER}@'{LOOPBACK}'")
    cards.execute(f"grant select ({', '.join(PUBLIC)}) on orders to {READER}@'{LOOPBACK}'")
    pipeline.init("--time-zone", "UTC")
    pipeline.run(D1)
    assert list(pipeline.table().types()) == [*PUBLIC, "start_time", "end_time"]


def test_listed_columns_need_no_time_column_and_ignore_a_new_one(pipeline, source):
    pipeline.configure({**ORDERS, "columns": ["status", "id"]})
    pipeline.run(D1)
    source.execute(f"update orders set status = 'paid', modified = '{D2} 09:00:00'")
    source.execute("alter table orders add column note text")
    assert pipeline.report(D2)["kind"] == "delta"
    assert pipeline.table().lines() == [f"paid,1,{D2},9999-12-31", f"unpaid,1,{D1},{D1}"]


@pytest.mark.parametrize(
    ("setting", "named"),
    [({"exclude": ["crad"]}, "crad"), ({"columns": ["id", "staus"]}, "staus"), ({"exclude": ["id"]}, "key column id")],
    ids=["misspelt-exclusion", "misspelt-column", "excluded-key"],
)
def test_wrong_choice_of_columns_is_refused_before_any_row_is_read(pipeline, cards, setting, named):
    pipeline.configure({**ORDERS, **setting})
    pipeline.refuses_run(D1, naming=[named])


def test_where_narrows_every_day_and_cannot_widen_one(pipeline, source):
    source.put("orders", [(2, "test", f"{D1} 10:00:00", None), (3, "paid", f"{D1} 10:00:00", None)])
    pipeline.configure({**ORDERS, "where": "status = 'unpaid' or status like 'pa%' -- no test orders?"})
    pipeline.run(D1)
    source.put("orders", [(4, "test", f"{D2} 10:00:00", None), (5, "paid", f"{D2} 10:00:00", None)])
    pipeline.run(D2)
    assert (pipeline.ods_lines(D1, columns="id"), pipeline.ods_lines(D2, columns="id")) == (["1", "3"], ["5"])


def test_mistake_in_where_is_given_in_mysqls_words_and_not_retried(pipeline, source):
    pipeline.configure({**ORDERS, "where": "region = 1"})
    assert "retry" not in pipeline.refuses_run(D1, naming=["Unknown column 'region'"]).stderr


@pytest.mark.parametrize("key", ["id", "status"], ids=["integer-key", "text-key"])
def test_full_load_is_read_on_several_connections_at_once_and_each_row_once(lalian, pipeline, source, gate, key):
    ids = [-(2**31), *range(1, 300), 2**31 - 1]
    source.put("orders", [(number, f"order {number}", f"{D1} 10:00:00", None) for number in ids])
    pipeline.configure({**ORDERS, "key": [key], "where": gate.condition}, connections=3)
    gate.close()
    process = lalian.start("run", "--date", D1)
    assert len(gate.wait_for(process, connections=3)) == 3
    gate.open()
    assert finish(process).code == 0
    assert pipeline.ods_lines(D1) == source.lines("orders")


def test_connection_reads_one_snapshot_whatever_is_committed_meanwhile(lalian, pipeline, source, gate):
    add_orders(source, 2000)
    before = source.lines("orders")
    pipeline.configure({**ORDERS, "where": f"id > 1 or {gate.condition}"})
    gate.close()
    process = lalian.start("run", "--date", D1)
    gate.wait_for(process)
    source.execute("update orders set status = 'paid'")
    gate.open()
    assert finish(process).code == 0
    assert pipeline.table().slice(D1) == before


def test_servers_limit_on_rows_does_not_cut_a_read_short(pipeline, source):
    add_orders(source, 50)
    pipeline.configure(ORDERS)
    with source.server_setting("sql_select_limit", 10):
        assert pipeline.report(D1)["read"] == 50


def test_rate_limit_holds_a_read_back_and_loses_no_row(pipeline, source):
    add_orders(source, 500)
    pipeline.configure(ORDERS, rows_per_second=10, time_limit="500ms")
    pipeline.refuses_run(D1, naming=["time limit"])
    pipeline.configure(ORDERS, rows_per_second=2000)
    pipeline.run(D1)
    assert pipeline.table().slice(D1) == source.lines("orders")


def test_read_is_ended_in_mysql_at_its_time_limit_so_that_alter_table_goes_through(pipeline, source, gate):
    pipeline.configure({**ORDERS, "where": gate.condition}, time_limit="500ms")
    gate.close()
    assert "retry" not in pipeline.refuses_run(D1, naming=["time limit", "time_limit"]).stderr
    source.execute("set lock_wait_timeout = 30")
    source.execute("alter table orders add column note text")


def test_no_connection_outlives_the_extraction(lalian, pipeline, source):
    pipeline.configure(ORDERS, top={"after_commit": "touch reached; while [ -e reached ]; do sleep 0.05; done"})
    process = lalian.start("run", "--date", D1)
    wait_until((lalian.folder / "reached").exists, process)
    try:
        wait_until(lambda: not source.connections(), process)
    finally:
        (lalian.folder / "reached").unlink()
    assert finish(process).code == 0


def test_server_that_stops_answering_meets_the_read_timeout(pipeline, source, gate):
    pipeline.configure({**ORDERS, "where": gate.condition}, read_timeout="500ms", retries=0)
    gate.close()
    pipeline.refuses_run(D1, naming=["connection", "read_timeout"])


def test_server_that_never_greets_meets_the_connect_timeout(pipeline, source):
    with socket.create_server((LOOPBACK, 0)) as silent:
        port = silent.getsockname()[1]
        pipeline.configure(ORDERS, url=source.url(port=port), connect_timeout="200ms", retries=0)
        pipeline.refuses_run(D1, naming=["cannot connect", str(port)])


@pytest.mark.parametrize("what", ["connection", "query"])
def test_read_that_is_killed_is_tried_again_and_no_row_comes_twice(lalian, pipeline, source, gate, what):
    add_orders(source, 20_000)
    pipeline.configure({**ORDERS, "where": f"id <> 19000 or {gate.condition}"}, retry_wait="10ms")
    gate.close()
    process = lalian.start("run", "--date", D1, "--json")
    (first,) = gate.wait_for(process)
    source.execute(f"kill {what} {first}")
    wait_until(lambda: set(gate.waiting()) - {first}, process)
    gate.open()
    outcome = finish(process)
    assert (outcome.code, outcome.json()["read"]) == (0, 20_000)
    assert "retry 1 of 2" in outcome.stderr


def test_each_retry_waits_twice_as_long_and_the_last_gives_up(pipeline, source):
    with closed_port() as port:
        pipeline.configure(ORDERS, url=source.url(port=port), retries=3, retry_wait="10ms")
        outcome = pipeline.refuses_run(D1, naming=["cannot connect"])
    assert re.findall(r"retry (\d) of 3 in (\w+)", outcome.stderr) == [("1", "10ms"), ("2", "20ms"), ("3", "40ms")]


@pytest.mark.parametrize(
    ("table", "source_settings", "naming"),
    [
        ({"keyscan": True}, {}, ["keyscan", "key_scan"]),
        ({}, {"conections": 2}, ["conections", "connections"]),
        ({"export": {"path": "out", "fromat": "text"}}, {}, ["fromat", "format"]),
        ({"max_delete": 5}, {}, ["max_delete", "between 0 and 1"]),
        ({}, {"time_limit": "two hours"}, ["line", '"1h"']),
    ],
    ids=["table-key", "source-key", "export-key", "share", "period"],
)
def test_wrong_setting_is_refused_with_the_right_one(pipeline, table, source_settings, naming):
    pipeline.configure({**ORDERS, **table}, **source_settings)
    pipeline.refuses_run(D1, naming=naming)
