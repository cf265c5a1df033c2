"""The fixtures. A test that needs `server` runs on MySQL 8.4 and on MariaDB, unless a mark chooses its servers."""

from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cache

import pytest

pytest.register_assert_rewrite("support", "warehouse.imports", "warehouse.queries", "warehouse.twins", "lake.faults")

from support import servers, tutorial
from support.calendar import FIRST_MOMENT, ORDERS, ROW_FORMAT, Calendar, grant_the_log
from support.database import Database
from support.gate import Gate
from support.gateway import gateway_to
from support.pipeline import ORDERS_DDL, Pipeline
from support.proxy import proxy_to
from support.runner import BINARY, CHECKOUT, Lalian
from support.s3 import Bucket, running_s3, variables
from support.table import Table


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"server", "flavour"} & set(item.fixturenames):
            item.add_marker(pytest.mark.mysql)
        for part in ("lake", "engines", "clusters"):
            if item.path.is_relative_to(CHECKOUT / "tests" / part):
                item.add_marker(part)


@pytest.fixture
def lalian(tmp_path):
    assert BINARY.exists(), f"{BINARY} is missing; build it with `cargo build --release`, or set LALIAN"
    return Lalian(tmp_path)


@pytest.fixture
def table(lalian):
    """A table that the test's first merge creates."""
    return Table(lalian, "zip")


@pytest.fixture
def orders(lalian):
    """The tutorial's table after its three days."""
    orders = Table(lalian, "orders")
    for day in tutorial.DAYS:
        orders.merge(day, tutorial.load(day), "--key", "order_id")
    return orders


@pytest.fixture
def shared_data():
    """Finds a data set that is kept beside the checkout, and skips the test where it is not."""

    def find(name):
        folder = CHECKOUT.parent / "shared/data" / name
        if not folder.is_dir():
            pytest.skip(f"../shared/data/{name} is not beside this checkout")
        return folder

    return find


@pytest.fixture(scope="session", params=servers.FLAVOURS)
def server(request):
    with servers.running(request.param) as server:
        yield server


@pytest.fixture(scope="session")
def second_server(server):
    """Another server of the same flavour. It keeps a binary log, so the first can be its replica."""
    with servers.running(server.flavour, tls=False, binlog=True) as second:
        yield second


@pytest.fixture(params=[*servers.FLAVOURS, "mysql57"])
def flavour(request):
    return request.param


@pytest.fixture(scope="session")
def logging_servers():
    """Starts a flavour's server with a binary log and its own clock when it is first asked for, and keeps it."""
    with ExitStack() as stack:

        @cache
        def server_of(flavour):
            server = stack.enter_context(servers.running(flavour, ROW_FORMAT, binlog=True, clock=FIRST_MOMENT))
            grant_the_log(server)
            return server

        yield server_of


@pytest.fixture
def calendar(lalian, logging_servers, flavour):
    """It runs on all three servers, unless a mark chooses."""
    calendar = Calendar(lalian, Database(logging_servers(flavour)))
    # A new file, so that no test reads the log of those before it.
    calendar.execute("flush binary logs")
    yield calendar
    calendar.database.drop()


@pytest.fixture
def shop(calendar):
    """That calendar with a table `orders`, after its first night."""
    calendar.execute(*ORDERS)
    calendar.configure("orders")
    calendar.night()
    return calendar


@pytest.fixture
def database(server):
    database = Database(server)
    yield database
    database.drop()


@pytest.fixture
def pipeline(lalian, database):
    return Pipeline(lalian, database)


@pytest.fixture
def source(database):
    """The database with a table `orders`, which has one order from 2026-03-01."""
    database.execute(ORDERS_DDL)
    database.put("orders", [(1, "unpaid", "2026-03-01 10:00:00", None)])
    return database


@pytest.fixture
def proxy(server):
    with proxy_to(server.port) as proxy:
        yield proxy


@pytest.fixture(scope="session")
def s3_port():
    with running_s3() as port:
        yield port


@pytest.fixture
def bucket(lalian, s3_port):
    """An empty one, for which `lalian` has the endpoint and the key."""
    lalian.env |= variables(s3_port)
    return Bucket(s3_port)


@pytest.fixture
def gateway(lalian, bucket):
    """`lalian` reaches the bucket through it."""
    with gateway_to(bucket.port) as gateway:
        lalian.env |= variables(gateway.port)
        yield gateway


@pytest.fixture
def gate(database):
    gate = Gate(database)
    yield gate
    gate.open()


@pytest.fixture
def clock():
    """A fixed zone in which it is now around noon, so that no test sees midnight pass; and today's date there."""
    now = datetime.now(UTC)
    return f"{12 - now.hour:+03}:00", str(now.date())
