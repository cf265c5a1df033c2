"""A replica is read only once it has all of the day."""

from datetime import UTC, datetime, timedelta

import pytest

from support.model import add_days
from support.pipeline import ORDERS, ORDERS_DDL, Pipeline
from support.replica import replicating
from support.runner import finish, wait_for_notice, wait_until

HOUR = 3600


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

    def configure(self, **source):
        url = self.primary.url(port=self.replica.server.port)
        self.pipeline.configure(ORDERS, time_zone=self.zone, url=url, **source)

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
