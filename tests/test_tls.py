"""Encrypted connections to MySQL, and checking who is at the other end."""

import pytest

from support import servers
from support.certificates import Authority
from support.database import Database
from support.pipeline import ORDERS, ORDERS_DDL, Pipeline
from support.servers import TLS_READER, on_mysql57
from warehouse.imports import ITEM_LINES, DataX

DAY = "2026-03-01"

each_lenient_mode = pytest.mark.parametrize(
    "settings", [{}, {"tls": "preferred"}, {"tls": "required"}], ids=["unset", "preferred", "required"]
)


def mentions_of_tls(outcome):
    return sum("TLS" in line for line in outcome.stderr.splitlines())


@pytest.mark.parametrize("mode", [None, "preferred", "required", "verify-ca", "verify-identity"])
def test_user_who_requires_ssl_gets_in_and_no_row_travels_in_the_clear(lalian, pipeline, source, proxy, mode):
    flags = ["--tls", mode] if mode else []
    if mode and mode.startswith("verify"):
        flags += ["--tls-ca", source.server.ca]
    lalian("init", source.url(user=TLS_READER, port=proxy.port), *flags)
    pipeline.run("2026-03-02")
    assert pipeline.table().lines("status") == ["unpaid"]
    assert b"unpaid" not in proxy.overheard


def test_disabled_sends_rows_in_the_clear(pipeline, source, proxy):
    pipeline.configure(ORDERS, url=source.url(port=proxy.port), tls="disabled")
    pipeline.run(DAY)
    assert b"unpaid" in proxy.overheard


def test_user_who_requires_ssl_is_refused_without_it(pipeline, source):
    pipeline.configure(ORDERS, url=source.url(user=TLS_READER), tls="disabled")
    pipeline.refuses_run(DAY, naming=[TLS_READER])


@pytest.mark.parametrize("mode", ["verify-ca", "verify-identity"])
def test_certificate_from_another_authority_is_refused(lalian, pipeline, source, mode):
    stranger = Authority(lalian.folder / "stranger.pem")
    pipeline.configure(ORDERS, tls=mode, tls_ca=str(stranger.path))
    pipeline.refuses_run(DAY, naming=["certificate"])


@each_lenient_mode
def test_naming_an_authority_is_enough_to_have_the_certificate_checked(lalian, pipeline, source, settings):
    stranger = Authority(lalian.folder / "stranger.pem")
    pipeline.configure(ORDERS, tls_ca=str(stranger.path), **settings)
    pipeline.refuses_run(DAY, naming=["certificate"])
    pipeline.configure(ORDERS, tls_ca=str(source.server.ca), url=source.url(user=TLS_READER), **settings)
    pipeline.run(DAY)
    assert pipeline.table().lines("id") == ["1"]


def test_init_checks_the_certificate_against_the_authority_that_it_is_given(lalian, pipeline, source):
    stranger = Authority(lalian.folder / "stranger.pem")
    lalian.refuses("init", source.url(), "--tls-ca", stranger.path, naming=["certificate"])
    assert not pipeline.config.exists()


def test_only_verify_identity_minds_a_host_name_that_the_certificate_lacks(pipeline, source):
    settings = {"url": source.url(host="localhost"), "tls_ca": str(source.server.ca)}
    pipeline.configure(ORDERS, tls="verify-identity", **settings)
    pipeline.refuses_run(DAY, naming=["certificate", "localhost"])
    pipeline.configure(ORDERS, tls="verify-ca", **settings)
    pipeline.run(DAY)
    assert pipeline.table().lines("id") == ["1"]


def test_missing_ca_file_is_named(pipeline, source):
    pipeline.configure(ORDERS, tls="verify-ca", tls_ca="absent.pem")
    pipeline.refuses_run(DAY, naming=["absent.pem"])


def test_server_without_tls_is_refused_by_required_and_accepted_by_default(lalian, server):
    with servers.running(server.flavour, tls=False) as plain:
        database = Database(plain)
        database.execute(ORDERS_DDL)
        pipeline = Pipeline(lalian, database)
        pipeline.configure(ORDERS, tls="required")
        pipeline.refuses_run(DAY, naming=["TLS"])
        pipeline.configure(ORDERS, tls_ca=str(server.ca))
        pipeline.refuses_run(DAY, naming=["TLS"])
        pipeline.configure(ORDERS)
        pipeline.run(DAY)
        assert pipeline.table().days() == [DAY]
        database.drop()


@on_mysql57
def test_mysql57_is_read_in_the_clear_with_one_warning_a_command(lalian, pipeline, source, proxy):
    source.execute("create table refunds like orders")
    assert mentions_of_tls(lalian("init", source.url(port=proxy.port))) == 1
    assert mentions_of_tls(lalian("run", "--from", DAY, "--to", "2026-03-02")) == 1
    assert pipeline.table().lines("status") == ["unpaid"]
    assert b"unpaid" in proxy.overheard


@on_mysql57
def test_datax_job_reads_mysql57_with_one_warning(lalian, database):
    datax = DataX(lalian, database)
    datax.setting["speed"]["channel"] = 2
    datax.reader["splitPk"] = "id"
    assert mentions_of_tls(datax.run()) == 1
    assert datax.lines() == ITEM_LINES


@on_mysql57
@pytest.mark.parametrize(("mode", "names_authority"), [("required", False), ("verify-ca", True), ("preferred", True)])
def test_mysql57_is_refused_where_tls_is_a_must(pipeline, source, mode, names_authority):
    authority = {"tls_ca": str(source.server.ca)} if names_authority else {}
    pipeline.configure(ORDERS, tls=mode, **authority)
    pipeline.refuses_run(DAY, naming=["TLS"])
