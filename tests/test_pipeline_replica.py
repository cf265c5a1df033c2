"""A replica is read only once it has all of the day."""

from datetime import UTC, datetime, timedelta

import pytest

from support.model import add_days
from support.pipeline import ORDERS, ORDERS_DDL, Pipeline
from support.proxy import closed_port
from support.replica import replicating
from support.runner import finish, wait_for_notice, wait_until
from support.servers import LOOPBACK, PASSWORD, on_mysql_alone

HOUR = 3600
COPIES = [{**ORDERS, "name": name, "source": "orders"} for name in ("second", "third")]


class Night:
    """Ten minutes after midnight. The day before yesterday is loaded, from a replica that was level then."""

    def __init__(self, lalian, primary, replica):
        now = datetime.now(UTC)
        minutes = (10 - now.hour * 60 - now.minute + 720) % 1440 - 720
        self.zone = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
        self.yesterday = add_days(str((now + timedelta(minutes=minutes)).date()), -1)
        self.primary, self.replica, self.pipeline = primary, replica, Pipeline(lalian, primary)
        primary.execute(ORDERS_DDL)
        primary.put("orders", [(1, "unpaid", "2020-01-01 10:00:00", None)])
        primary.execute(f"set time_zone = '{self.zone}'")
        replica.catch_up()
        self.configure(replica_wait=0)
        self.pipeline.run(add_days(self.yesterday, -1))

    def configure(self, *more_tables, **source):
        url = self.primary.url(port=self.replica.server.port)
        self.pipeline.configure(ORDERS, *more_tables, time_zone=self.zone, url=url, **source)

    def pay(self, *, minutes_ago):
        """The transaction bears that time in the binary log too, and a replica counts its lag from there."""
        self.primary.execute(f"set timestamp = unix_timestamp() - {minutes_ago * 60}")
        self.primary.execute("update orders set status = 'paid', modified = now()")
        self.primary.execute("set timestamp = default")

    def pay_unseen(self, *, minutes_ago):
        self.replica.start(delay=HOUR)
        self.pay(minutes_ago=minutes_ago)
        wait_until(lambda: self.replica.lag() >= minutes_ago * 60 - 1)

    def statuses(self):
        return self.pipeline.table().slice(self.yesterday, "status")


def lines_with(text, outcome):
    return sum(text in line for line in outcome.stderr.splitlines())


@pytest.fixture
def night(lalian, server, second_server):
    with replicating(second_server, server) as (primary, replica):
        yield Night(lalian, primary, replica)


@pytest.fixture
def watched(night):
    """The reader may see the replica's lag."""
    night.replica.grant(night.replica.lag_privilege)
    return night


@pytest.mark.parametrize("thread", ["io_thread", "sql_thread"])
def test_stopped_replica_is_refused_until_it_has_caught_up(watched, thread):
    watched.replica.stop(thread)
    watched.pay(minutes_ago=20)
    watched.pipeline.refuses_run(watched.yesterday, naming=["replica", "not running", watched.yesterday])
    watched.pipeline.table().refuses("verify", "--fix", naming=["replica", "not running"])
    watched.replica.start()
    watched.replica.catch_up()
    watched.pipeline.run(watched.yesterday)
    assert watched.statuses() == ["paid"]


def test_replica_that_is_still_before_midnight_is_refused_or_waited_for(lalian, watched):
    watched.pay_unseen(minutes_ago=20)
    watched.pipeline.refuses_run(watched.yesterday, naming=["behind", watched.yesterday, "replica_wait"])

    watched.configure(replica_wait="5m")
    process = lalian.start("run")
    assert "behind" in wait_for_notice(process, "waiting")
    assert not watched.pipeline.ods(watched.yesterday).exists()
    watched.replica.start()
    assert finish(process).code == 0
    assert watched.statuses() == ["paid"]


def test_replica_that_lags_but_has_passed_midnight_is_read_at_once(watched):
    watched.pay_unseen(minutes_ago=2)
    assert watched.pipeline.report(watched.yesterday)["warnings"] == []
    assert watched.statuses() == ["unpaid"]


def test_reader_that_may_not_see_the_lag_is_told_the_grant_that_shows_it(night):
    (warning,) = night.pipeline.report(night.yesterday)["warnings"]
    assert "replica" in warning
    assert night.replica.lag_privilege in warning


@on_mysql_alone
def test_replica_is_waited_for_once_however_many_tables_there_are(watched):
    watched.replica.stop()
    watched.configure(*COPIES, replica_wait="1s")
    outcome = watched.pipeline.refuses_run(watched.yesterday, naming=["not running"])
    assert lines_with("waiting", outcome) == 1
    assert not any(watched.pipeline.ods_days(table["name"]) for table in COPIES)


@pytest.mark.parametrize("server", ["mariadb"], indirect=True)
def test_stopped_replica_with_a_named_connection_is_refused_until_it_has_caught_up(watched):
    replica = watched.replica
    replica.stop()
    (status,) = replica.execute("show replica status")
    replica.execute("reset replica all")
    replica.execute("set default_master_connection = 'shop'")
    replica.execute(
        "change master to master_ssl = 0, master_password = %s, master_user = %s, master_host = %s, master_port = %s,"
        " master_log_file = %s, master_log_pos = %s",
        PASSWORD,
        *(status[name] for name in ("Master_User", "Master_Host", "Master_Port")),
        *(status[name] for name in ("Relay_Master_Log_File", "Exec_Master_Log_Pos")),
    )
    replica.start()
    replica.stop()
    watched.pay(minutes_ago=20)
    watched.pipeline.refuses_run(watched.yesterday, naming=["replica", "not running"])
    replica.start()
    replica.catch_up()
    watched.pipeline.run(watched.yesterday)
    assert watched.statuses() == ["paid"]


def test_writable_server_that_has_stopped_replicating_is_a_primary_with_one_warning(watched):
    watched.replica.promote()
    watched.configure(*COPIES, replica_wait=0)
    assert lines_with("RESET REPLICA", watched.pipeline.run(watched.yesterday)) == 1
    assert watched.pipeline.table().days()[-1] == watched.yesterday


@pytest.mark.parametrize("is_started", [False, True], ids=["never-started", "still-connecting"])
def test_writable_server_that_never_received_anything_is_a_primary_with_one_warning(watched, server, is_started):
    watched.replica.promote()
    watched.replica.execute("reset replica all")
    change = {
        "mysql": "change replication source to source_host = %s, source_port = %s, source_user = 'nobody'",
        "mariadb": "change master to master_host = %s, master_port = %s, master_user = 'nobody'",
    }
    with closed_port() as port:
        watched.replica.execute(change[server.flavour], LOOPBACK, port)
        if is_started:
            watched.replica.execute("start replica")
        assert lines_with("RESET REPLICA", watched.pipeline.run(watched.yesterday)) == 1


@pytest.mark.parametrize("thread", ["io_thread", "sql_thread"])
def test_writable_replica_with_one_thread_stopped_is_refused(watched, thread):
    watched.replica.execute("set global read_only = off")
    watched.replica.stop(thread)
    watched.pipeline.refuses_run(watched.yesterday, naming=["replica", "not running"])


def test_writable_replica_that_an_error_stopped_is_refused(watched):
    clash = f"insert into {watched.primary.name}.orders (id) values (2)"
    watched.replica.execute(clash)
    watched.primary.execute(clash)
    wait_until(lambda: watched.replica.execute("show replica status")[0]["Last_SQL_Errno"])
    watched.replica.promote()
    watched.pipeline.refuses_run(watched.yesterday, naming=["replica", "not running"])


@on_mysql_alone
def test_writable_server_that_is_declared_a_replica_is_refused_while_stopped(watched):
    watched.replica.promote()
    watched.configure(replica=True, replica_wait=0)
    watched.pipeline.refuses_run(watched.yesterday, naming=["replica", "not running"])


@on_mysql_alone
@pytest.mark.parametrize("may_see_lag", [True, False])
def test_server_that_is_declared_no_replica_is_read_without_a_warning(night, may_see_lag):
    if may_see_lag:
        night.replica.grant(night.replica.lag_privilege)
    night.replica.stop()
    night.configure(replica=False, replica_wait=0)
    outcome = night.pipeline.run(night.yesterday, "--json")
    assert outcome.json()["warnings"] == []
    assert "replica" not in outcome.stderr.lower()
