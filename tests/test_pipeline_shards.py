"""Shards on two servers make one load, which is whole or absent."""

import pytest

from support.database import Database
from support.pipeline import ORDERS, ORDERS_DDL
from support.proxy import closed_port
from support.servers import on_mysql_alone

pytestmark = on_mysql_alone

D1, D2 = "2026-03-01", "2026-03-02"


@pytest.fixture
def east(database):
    return database


@pytest.fixture
def west(second_server):
    west = Database(second_server)
    yield west
    west.drop()


def add_shard(database, name, *ids):
    database.execute(ORDERS_DDL.replace("orders", name))
    database.put(name, [(number, "unpaid", f"{D1} 10:00:00", None) for number in ids])


@pytest.fixture
def sharded(east, west):
    """The table's settings. Shards 08 and 09 are in the east, 10 and 11 in the west, and order N is in shard N."""
    for database, number in [(east, 8), (east, 9), (west, 10), (west, 11)]:
        add_shard(database, f"order_{number:02}", number)
    return {**ORDERS, "source": "order_[08-11]", "servers": [east.url(), west.url()]}


@pytest.fixture
def running(pipeline, sharded, east, west):
    """The first day is loaded, and each server has a change waiting for the second."""
    pipeline.configure(sharded, retries=0)
    pipeline.run(D1)
    for database, name in [(east, "order_08"), (west, "order_11")]:
        database.execute(f"update {name} set status = 'paid', modified = '{D2} 09:00:00'")
    return pipeline


@pytest.mark.parametrize("connections", [1, 8])
def test_shards_on_two_servers_make_one_load(lalian, running, sharded, west, connections):
    running.configure({**sharded, "key_scan": True}, connections=connections)
    west.execute("delete from order_10")
    running.run(D2)
    assert running.table().slice(D1, "id") == ["10", "11", "8", "9"]
    assert running.table().slice(D2, "id, status") == ["11,paid", "8,paid", "9,unpaid"]
    assert lalian("verify", "--json").json()["compared"] == 3


def test_init_takes_a_pattern_of_shards(pipeline, east):
    for number in range(3):
        add_shard(east, f"order_{number:02}", number)
    pipeline.init("order_[00-02]", "--time-zone", "UTC")
    (table,) = pipeline.settings()["table"]
    assert (table["name"], table["source"]) == ("order", "order_[00-02]")
    pipeline.run(D1)
    assert pipeline.table("order").lines("id") == ["0", "1", "2"]


def test_missing_shard_is_refused_by_name(running, west):
    west.execute("drop table order_10")
    running.refuses_run(D2, naming=["order_10"])


def test_server_that_is_down_holds_back_the_whole_day(running, sharded, east, west):
    with closed_port() as port:
        running.configure({**sharded, "servers": [east.url(), west.url(port=port)]}, retries=0)
        running.refuses_run(D2, naming=[str(port)])


def test_shard_that_fails_after_others_were_read_leaves_nothing(running, sharded, west):
    overflows_in_the_last_shard = "pow(10, if(id = 11, 400, 1)) > 0"
    running.configure({**sharded, "where": overflows_in_the_last_shard})
    running.refuses_run(D2, naming=[str(west.server.port), "out of range"])


def test_server_with_none_of_the_shards_is_refused(pipeline, sharded, west):
    pipeline.configure({**sharded, "source": "order_[08-09]"})
    pipeline.refuses_run(D1, naming=[west.name, "none of the shards"])


@pytest.mark.parametrize(
    ("change", "column"),
    [("add column note text", "note"), ("drop column status", "status"), ("modify id bigint", "id")],
    ids=["added", "dropped", "retyped"],
)
def test_shard_with_another_schema_is_refused(running, west, change, column):
    west.execute(f"alter table order_11 {change}")
    running.refuses_run(D2, naming=["order_08", "order_11", f"column {column}"])


def test_shard_with_its_columns_in_another_order_is_read_by_name(running, west):
    west.execute("alter table order_11 modify created datetime after modified")
    running.run(D2)
    assert running.table().lines("created, modified", "status = 'paid' and id = 11") == [f"{D1} 10:00:00,{D2} 09:00:00"]


def test_key_in_two_shards_is_refused_even_if_its_rows_are_equal(pipeline, sharded, west):
    west.put("order_10", [(9, "unpaid", f"{D1} 10:00:00", None)])
    pipeline.configure(sharded)
    pipeline.refuses_run(D1, naming=["9", "order_09", "order_10", "shard_column"])


@pytest.fixture
def reused_key(running, west):
    """On the second day a shard gives a new order the id that another shard used on the first."""
    west.put("order_10", [(9, "someone else's", f"{D2} 10:00:00", None)])
    return running


def test_key_that_a_second_shard_takes_on_a_later_day_is_refused(reused_key):
    reused_key.refuses_run(D2, naming=["order_09", "order_10", "shard_column"])


def test_verify_names_a_key_that_is_in_two_shards(lalian, running, west):
    running.run(D2)
    west.put("order_10", [(9, "someone else's", f"{D1} 10:00:00", None)])
    running.table().refuses("verify", "--fix", naming=["order_09", "order_10", "shard_column"])


def test_row_that_moves_to_another_shard_keeps_its_history(running, east, west):
    east.execute("delete from order_09")
    west.put("order_10", [(9, "moved", f"{D1} 10:00:00", f"{D2} 10:00:00")])
    running.run(D2)
    assert running.table().lines("status, end_time", "id = 9") == ["moved,9999-12-31", f"unpaid,{D1}"]


def test_shard_column_in_the_key_keeps_equal_ids_apart(lalian, pipeline, sharded, west):
    west.put("order_10", [(9, "paid", f"{D1} 10:00:00", None)])
    pipeline.configure({**sharded, "shard_column": "shard", "key": ["shard", "id"], "key_scan": True})
    pipeline.run(D1)
    west.execute("delete from order_10 where id = 9")
    pipeline.run(D2)
    assert pipeline.table().lines("shard, status, end_time", "id = 9") == [
        "order_09,unpaid,9999-12-31",
        f"order_10,paid,{D1}",
    ]
    lalian("verify")


def test_shard_column_that_mysql_has_already_is_refused(pipeline, sharded):
    pipeline.configure({**sharded, "shard_column": "status"})
    pipeline.refuses_run(D1, naming=["status", "shard_column"])


def test_same_names_on_every_server_are_told_apart_and_none_may_be_missing(pipeline, east, west):
    for database in (east, west):
        add_shard(database, "order_0", 1)
        add_shard(database, "order_1", 1)
    shards = {"source": "order_[0-1]", "servers": [east.url(), west.url()], "shard_column": "shard"}
    pipeline.configure({**ORDERS, **shards, "key": ["shard", "id"]})
    pipeline.run(D1)
    assert pipeline.table().lines("shard") == ["0/order_0", "0/order_1", "1/order_0", "1/order_1"]
    west.execute("drop table order_1")
    pipeline.refuses_run(D2, naming=["order_1", west.name])
