"""A month of a busy shop gives what SELECT gave at each midnight, however and whenever it is run."""

import random
import time

import pytest

from support import busy_shop, servers
from support.busy_shop import TABLES, BusyShop
from support.calendar import FIRST_MOMENT, GTIDS, ROW_FORMAT, Calendar, grant_the_log
from support.database import Database
from support.runner import finish
from support.servers import TLS_READER

DAYS = 30


def write_configs(calendar, flavour):
    """Three pipelines, each with a warehouse of its name."""
    tls = {"url": calendar.database.url(user=TLS_READER), "tls_ca": str(calendar.database.server.ca)}
    for name in ("killed", "late", "warehouse"):
        calendar.configure(*TABLES, top={"warehouse": name}, **({} if flavour == "mysql57" else tls))
        calendar.lalian.write(f"{name}.toml", calendar.pipeline.config.read_text())


def kill_some_runs(calendar, draw, longest):
    for _ in range(3):
        process = calendar.lalian.start("run", "--config", "killed.toml")
        time.sleep(draw.uniform(0, longest))
        process.kill()
        finish(process)


@pytest.mark.parametrize(
    ("flavour", "options"),
    [("mysql", []), ("mysql", GTIDS), ("mysql57", []), ("mariadb", [])],
    ids=["mysql", "mysql-gtids", "mysql57", "mariadb"],
)
def test_a_month_run_nightly_at_its_end_or_with_kills(lalian, flavour, options):
    draw = random.Random(18)
    # MySQL 8 would otherwise remove the first day's log just before the last run.
    keep = ["--binlog-expire-logs-seconds=0"] if flavour == "mysql" else []
    with servers.running(flavour, ROW_FORMAT, *options, *keep, binlog=True, clock=FIRST_MOMENT) as server:
        grant_the_log(server)
        calendar = Calendar(lalian, Database(server))
        calendar.execute(*busy_shop.SCHEMA)
        write_configs(calendar, flavour)
        shop = BusyShop(calendar.database, seed=7)
        prepared = []
        for number in range(DAYS):
            shop.work(12)
            if number % 4 == 1:
                prepared.append(shop.prepare(1000 + number))
            if number % 5 == 2:
                calendar.execute("flush binary logs")
            if number == 14:
                server.restart()
                calendar.database.reconnect()
            if number % 9 == 8:
                calendar.execute(*(f"xa {draw.choice(['commit', 'commit', 'rollback'])} {xid}" for xid in prepared))
                prepared = []
            calendar.at("23:59:00")
            commit = shop.leave_open(2000 + number)
            shop.work(3)
            calendar.midnight("00:00:20")
            commit()

            with shop.working():
                began = time.monotonic()
                calendar.run()
                if number == 0:
                    calendar.run("--config", "killed.toml")
            if number % 3 == 2:
                kill_some_runs(calendar, draw, time.monotonic() - began)
            calendar.at("09:00:00")

        with shop.working():
            calendar.run("--config", "killed.toml")
            calendar.run("--config", "late.toml", "--from", calendar.first)
            assert [line["differing_keys"] for line in lalian("verify", "--json").json_lines()] == [0, 0]

    for table in TABLES:
        calendar.assert_exact(table)
        assert calendar.kinds(table) == ["snapshot"] + ["delta"] * (DAYS - 1)
        nightly = calendar.pipeline.table(table)
        assert len(nightly.lines()) > 300
        for name in ("killed", "late"):
            other = type(nightly)(lalian, f"{name}/dws/{table}_zip")
            assert (other.lines(), other.loads()) == (nightly.lines(), nightly.loads())
