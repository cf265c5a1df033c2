"""Servers as their administrators set them up: with limits, other ways to log in, and a load balancer in front."""

import re
import socket
from contextlib import ExitStack, contextmanager

import pymysql
import pytest

from support.pipeline import ORDERS
from support.runner import finish, wait_until
from support.servers import LOOPBACK, PASSWORD, READER, on_mysql_alone

D1, D2 = "2026-03-01", "2026-03-02"

on_mariadb_alone = pytest.mark.parametrize("server", ["mariadb"], indirect=True)


def add_orders(source, count):
    source.put("orders", [(number, "unpaid", f"{D1} 12:00:00", None) for number in range(2, count + 1)])


@contextmanager
def own_user(database, clauses):
    """A user with the database's name, who may read it. `clauses` has a place for the password."""
    account = f"{database.name}@'{LOOPBACK}'"
    database.execute(f"create user {account} {clauses}", PASSWORD)
    try:
        database.execute(f"grant select on {database.name}.* to {account}")
        yield database.name
    finally:
        database.execute(f"drop user {account}")


def test_servers_limit_on_the_time_of_a_query_does_not_fail_the_day(pipeline, source, server):
    limit = ("max_statement_time", 0.1) if server.flavour == "mariadb" else ("max_execution_time", 100)
    add_orders(source, 3)
    pipeline.configure({**ORDERS, "where": "sleep(0.1) = 0"}, retries=0)
    with source.server_setting(*limit):
        pipeline.run(D1)
    assert pipeline.table().slice(D1) == source.lines("orders")


def test_servers_limit_on_the_rows_of_a_query_does_not_fail_the_day(pipeline, source):
    add_orders(source, 1000)
    source.execute("analyze table orders")
    pipeline.configure(ORDERS, retries=0)
    with source.server_setting("max_join_size", 10):
        pipeline.run(D1)
    assert pipeline.table().slice(D1) == source.lines("orders")


# MySQL leaves a statement that it cannot parse out of its general log.
@on_mariadb_alone
def test_session_is_set_up_in_a_way_that_suits_oceanbase(pipeline, source):
    pipeline.configure(ORDERS)
    with source.overhearing() as heard:
        pipeline.run(D1)
    limits = re.findall(r"(?i)sql_select_limit\s*=\s*(\d+)", "\n".join(heard))
    assert limits
    assert all(int(limit) < 2**63 for limit in limits)
    assert any(re.match(r"(?i)set .*ob_query_timeout", sql) for sql in heard)


@pytest.mark.parametrize("connections", [1, 2])
def test_user_needs_no_more_connections_than_the_setting_says(lalian, pipeline, source, connections):
    add_orders(source, 5000)
    with own_user(source, f"identified by %s with max_user_connections {connections}") as user:
        pipeline.configure({**ORDERS, "key_scan": True}, url=source.url(user=user), connections=connections, retries=0)
        pipeline.run(D1)
        source.execute("delete from orders where id = 7")
        pipeline.run(D2)
        lalian("verify")
    assert pipeline.table().slice(D2) == source.lines("orders")


@on_mariadb_alone
def test_ed25519_user_logs_in_with_the_right_password_only(lalian, pipeline, source):
    source.execute("install soname 'auth_ed25519'")
    with own_user(source, "identified via ed25519 using password(%s)") as user:
        pipeline.configure(ORDERS, url=source.url(user=user), retries=0)
        pipeline.run(D1)
        lalian.env["MYSQL_PWD"] = "wr0ng-guess"
        pipeline.refuses_run(D2, naming=[user, "password"])
    assert pipeline.table().lines("id") == ["1"]


def spend_connection_id(server):
    """The id follows the server's version in its greeting."""
    with socket.create_connection((LOOPBACK, server.port)) as connection:
        greeting = connection.recv(1024)
    start = greeting.index(0, 5) + 1
    return int.from_bytes(greeting[start : start + 4], "little")


@pytest.fixture
def applications(source, second_server):
    """The reader's connections to the database's namesake on a second server, under the first server's next ids."""
    with ExitStack() as stack:
        root = stack.enter_context(second_server.connect_as_root()).cursor()
        root.execute(f"create database {source.name}")
        stack.callback(root.execute, f"drop database {source.name}")
        root.execute(f"grant select on {source.name}.* to {READER}@'{LOOPBACK}'")
        last_ids = {server: spend_connection_id(server) for server in (source.server, second_server)}
        while len(set(last_ids.values())) > 1:
            behind = min(last_ids, key=last_ids.get)
            last_ids[behind] = spend_connection_id(behind)
        login = {"host": LOOPBACK, "port": second_server.port, "user": READER, "password": PASSWORD}
        connections = [stack.enter_context(pymysql.connect(**login)) for _ in range(12)]
        yield {connection.thread_id(): connection for connection in connections}


@on_mysql_alone
@pytest.mark.parametrize("cause", ["time_limit", "sigterm"])
def test_kill_that_a_load_balancer_sends_to_another_server_ends_nothing_there(
    lalian, pipeline, source, second_server, proxy, gate, applications, cause
):
    held = []
    proxy.route = lambda: second_server.port if held else source.server.port
    limit = "2s" if cause == "time_limit" else "1h"
    pipeline.configure({**ORDERS, "where": gate.condition}, url=source.url(port=proxy.port), time_limit=limit)
    gate.close()
    process = lalian.start("run", "--date", D1)
    held += gate.wait_for(process)
    if cause == "sigterm":
        process.terminate()
    wait_until(lambda: second_server.port in proxy.ended)
    gate.open()
    outcome = finish(process)
    applications[held[0]].query("select 1")
    assert outcome.code == 1
    assert pipeline.ods_days() == []
