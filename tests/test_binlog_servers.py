"""The servers behind a binary log: their grants and settings, replicas, failovers and shards."""

from contextlib import ExitStack

import pytest

from support import servers
from support.calendar import FIRST_MOMENT, GTIDS, ORDERS, ROW_FORMAT, Calendar, grant_the_log, pass_day, trade
from support.database import Database
from support.replica import Replica
from support.servers import LOOPBACK, READER, on


@pytest.fixture
def start(flavour):
    """Starts a server that only this test uses."""
    with ExitStack() as stack:

        def start(*options):
            running = servers.running(flavour, ROW_FORMAT, *options, tls=False, binlog=True, clock=FIRST_MOMENT)
            server = stack.enter_context(running)
            grant_the_log(server)
            return server

        yield start


@pytest.mark.parametrize("grant", ["REPLICATION CLIENT", "REPLICATION SLAVE"])
def test_a_missing_grant_is_named_with_the_statement_that_gives_it(shop, grant):
    pass_day(shop)
    account = f"'{READER}'@'{LOOPBACK}'"
    shop.execute(f"revoke {grant} on *.* from {account}")
    statement = f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {account}"
    try:
        shop.pipeline.refuses_run(shop.day(1), naming=[statement])
        shop.lalian.refuses("init", "--binlog", shop.database.url(), "--config", "new.toml", naming=[statement])
    finally:
        shop.execute(statement)
    shop.run()
    shop.assert_exact()


@pytest.mark.parametrize(
    ("name", "found", "needed"), [("binlog_format", "MIXED", "ROW"), ("binlog_row_image", "MINIMAL", "FULL")]
)
def test_a_wrong_setting_is_named_with_the_statement_that_corrects_it(shop, name, found, needed):
    pass_day(shop)
    with shop.database.server_setting(name, found):
        shop.pipeline.refuses_run(shop.day(1), naming=[found, f"SET GLOBAL {name} = '{needed}'"])


def test_a_server_with_no_log_is_refused(pipeline, source):
    pipeline.lalian.refuses("init", "--binlog", source.url(), naming=["keeps no binary log", "log_bin"])
    assert not pipeline.config.exists()


@pytest.mark.parametrize(("flavour", "gtids"), [("mysql", GTIDS), ("mysql57", GTIDS), ("mariadb", []), ("mysql57", [])])
def test_a_failover_goes_on_by_gtid_and_without_them_reads_the_table(lalian, start, flavour, gtids):
    primary = start(*gtids)
    heir = start(*gtids, "--server-id=3", "--log-slave-updates")
    replica = Replica(heir, primary)
    calendar = Calendar(lalian, Database(primary), heir)
    calendar.execute(*ORDERS)
    calendar.configure("orders")
    calendar.night()
    if flavour == "mysql":
        calendar.execute("set gtid_next = 'AUTOMATIC:tagged'")
    # The two logs rotate at different times, and have the same transaction at different places.
    trade(calendar)
    replica.catch_up()
    replica.execute("flush binary logs")
    trade(calendar)
    calendar.midnight()
    trade(calendar)
    calendar.run()
    pass_day(calendar, "delete from orders where id = 2")
    trade(calendar)
    replica.catch_up()

    replica.promote()
    calendar.database.reconnect(heir)
    calendar.configure("orders", replica=False)
    pass_day(calendar, "delete from orders where id = 3")
    warnings = [warning for line in calendar.run().json_lines() for warning in line["warnings"]]
    pass_day(calendar)
    calendar.run()
    calendar.assert_exact()
    has_gtids = bool(gtids) or flavour == "mariadb"
    assert calendar.kinds() == ["snapshot", "delta", "delta" if has_gtids else "snapshot", "delta", "delta"]
    assert bool(warnings) != has_gtids


@on("mysql57")
def test_a_failover_that_lost_transactions_is_a_gap(lalian, start):
    primary = start(*GTIDS)
    heir = start(*GTIDS, "--server-id=3", "--log-slave-updates")
    replica = Replica(heir, primary)
    calendar = Calendar(lalian, Database(primary), heir)
    calendar.execute(*ORDERS)
    replica.catch_up()
    replica.promote()
    calendar.execute("delete from orders where id = 2")
    calendar.configure("orders")
    calendar.night()

    calendar.database.reconnect(heir)
    calendar.configure("orders", replica=False)
    assert "lacks transactions" in calendar.night()[0]["warnings"][0]
    calendar.assert_exact()


def test_a_replica_gives_the_primarys_days_however_late_it_copied_them(lalian, start):
    primary = start()
    copy = start("--server-id=3", "--log-slave-updates=OFF")
    replica = Replica(copy, primary)
    replica.grant(replica.lag_privilege)
    calendar = Calendar(lalian, Database(primary), copy)
    calendar.execute(*ORDERS)
    calendar.configure("orders", url=calendar.database.url(port=copy.port), replica_wait=0)
    calendar.midnight()
    replica.catch_up()
    lalian.refuses("run", naming=["does not log the changes", "log_slave_updates = ON"])

    replica.restart("--log-slave-updates=ON")
    pass_day(calendar)
    replica.catch_up()
    calendar.run()
    replica.stop()
    pass_day(calendar)
    pass_day(calendar, "delete from orders where id = 2")
    trade(calendar)
    lalian.refuses("run", naming=["replica", "not running"])
    replica.start()
    replica.catch_up()
    calendar.run()
    calendar.assert_exact(since=1)
    assert calendar.kinds() == ["snapshot", "delta", "delta"]


@pytest.fixture
def shards(calendar, start):
    """Shards 0 and 1 on the calendar's server, and 2 on the one that this gives. Order N is in shard N."""
    west = Database(start())
    calendar.servers.append(west.server)
    calendar.at("09:00:00")
    for number, database in enumerate([calendar.database, calendar.database, west]):
        database.execute(f"create table order_{number} (id int primary key, status varchar(9))")
        database.execute(f"insert into order_{number} values ({number}, 'new')")
    return west


def sharded(calendar, west, **settings):
    servers = [calendar.database.url(), west.url()]
    return {"name": "orders", "source": "order_[0-2]", "servers": servers, "key": ["id"], **settings}


@on("mysql57")
def test_shards_make_one_day_in_which_a_row_may_move(calendar, shards):
    calendar.configure(sharded(calendar, shards))
    calendar.night()
    calendar.execute("insert into order_0 values (2, 'moved')", "delete from order_1")
    shards.execute("delete from order_2")
    calendar.midnight()
    shards.execute("insert into order_2 values (0, 'moved')")
    calendar.execute("delete from order_0 where id = 0")
    calendar.midnight()
    shards.execute("alter table order_2 modify status varchar(9) first")
    calendar.night()
    table = calendar.pipeline.table()
    assert calendar.kinds() == ["snapshot", "delta", "delta", "snapshot"]
    assert [table.slice(calendar.day(number)) for number in range(4)] == [
        ["0,new", "1,new", "2,new"],
        ["0,new", "2,moved"],
        ["0,moved", "2,moved"],
        ["0,moved", "2,moved"],
    ]

    calendar.execute("insert into order_1 values (0, 'twice')")
    calendar.midnight()
    calendar.pipeline.refuses_run(calendar.day(4), naming=["order_1", "order_2"])


@on("mysql57")
def test_shards_that_number_their_rows_apart(calendar, shards):
    calendar.configure(sharded(calendar, shards, shard_column="shard", key=["shard", "id"]))
    calendar.night()
    calendar.execute("insert into order_0 values (2, 'own')", "update order_1 set id = 2")
    shards.execute("delete from order_2")
    calendar.night()
    assert calendar.kinds() == ["snapshot", "delta"]
    assert calendar.pipeline.table().slice(calendar.day(1)) == ["order_0,0,new", "order_0,2,own", "order_1,2,new"]
