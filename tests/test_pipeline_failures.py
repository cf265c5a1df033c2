"""A failed run gives one clear message and exit 1, and leaves ODS and the table as they were."""

import pytest

from support.pipeline import ORDERS
from support.proxy import closed_port
from support.servers import LOOPBACK, READER

DAY = "2026-03-02"
REFUNDS = {**ORDERS, "name": "refunds"}


@pytest.fixture
def running(pipeline, source):
    """A pipeline of two tables that has run its first day. Each table has a change waiting for the second."""
    source.execute("create table refunds like orders")
    pipeline.configure(ORDERS, REFUNDS)
    pipeline.run("2026-03-01")
    for table in ("orders", "refunds"):
        source.put(table, [(1, "paid", "2026-03-01 10:00:00", f"{DAY} 09:00:00")])
    return pipeline


def test_wrong_password_is_said_once(lalian, running):
    lalian.env["MYSQL_PWD"] = "wr0ng-guess"
    outcome = running.refuses_run(DAY, naming=[READER, "password"])
    assert "wr0ng-guess" not in outcome.output
    assert outcome.stderr.count("MYSQL_PWD") == 1


def test_absent_password_names_where_to_put_it(lalian, running):
    del lalian.env["MYSQL_PWD"]
    running.refuses_run(DAY, naming=["MYSQL_PWD"])


def test_missing_password_file_is_named(lalian, running):
    del lalian.env["MYSQL_PWD"]
    running.configure(ORDERS, password_file="absent.txt")
    running.refuses_run(DAY, naming=["absent.txt"])


def test_unreachable_server_is_named(running, source):
    with closed_port() as port:
        running.configure(ORDERS, url=source.url(port=port))
        running.refuses_run(DAY, naming=[f"{LOOPBACK}:{port}"])


def test_unknown_database_is_named(running, source):
    running.configure(ORDERS, url=f"{source.url()}_absent")
    running.refuses_run(DAY, naming=[f"{source.name}_absent"])


@pytest.mark.parametrize(
    ("change", "naming"),
    [
        ("drop table orders", ["orders"]),
        ("alter table orders rename column modified to touched", ["orders", "modified"]),
        ("alter table orders rename column id to order_no", ["orders", "id"]),
    ],
    ids=["table", "time-column", "key-column"],
)
def test_missing_table_or_column_stops_that_table_alone(running, source, change, naming):
    source.execute(change)
    running.refuses_run(DAY, naming=naming)
    assert running.table("refunds").slice(DAY, "status") == ["paid"]


def test_dropped_column_is_refused_by_name(running, source):
    source.execute("alter table orders drop column status")
    running.table().refuses("run", "--date", DAY, naming=["orders", "status"])


def test_failed_day_holds_back_that_tables_later_days(lalian, running, source):
    source.execute("alter table orders drop primary key")
    source.put("orders", [(1, "void", f"{DAY} 10:00:00", None)])
    lalian.refuses("run", "--from", DAY, "--to", "2026-03-04", naming=["orders", DAY])
    assert running.table("orders").days() == ["2026-03-01"]
    assert running.table("refunds").days() == ["2026-03-01", DAY, "2026-03-03", "2026-03-04"]


@pytest.mark.parametrize("tls", ["disabled", "required"])
def test_connection_cut_in_mid_read_leaves_no_trace_and_the_next_run_is_whole(running, source, proxy, tls):
    source.put("orders", [(number, "x" * 100, f"{DAY} 12:00:00", None) for number in range(2, 30_001)])
    running.configure(ORDERS, REFUNDS, url=source.url(port=proxy.port), tls=tls)
    proxy.cut_after = 2_000_000
    running.refuses_run(DAY, naming=["orders", "connection"])
    assert proxy.cuts
    assert running.table("refunds").slice(DAY, "status") == ["paid"]

    proxy.cut_after = None
    running.run(DAY)
    assert running.table().slice(DAY) == source.lines("orders")


@pytest.mark.parametrize("sent", [0, 20])
def test_connection_cut_during_the_greeting_is_an_error(running, source, proxy, sent):
    running.configure(ORDERS, url=source.url(port=proxy.port))
    proxy.cut_after = sent
    running.refuses_run(DAY, naming=[str(proxy.port)])
