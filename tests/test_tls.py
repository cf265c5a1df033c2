"""Encrypted connections to MySQL, and checking who is at the other end."""

import pytest

from support import servers
from support.certificates import Authority
from support.database import Database
from support.pipeline import ORDERS, ORDERS_DDL, Pipeline
from support.servers import TLS_READER

DAY = "2026-03-01"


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
        pipeline.configure(ORDERS)
        pipeline.run(DAY)
        assert pipeline.table().days() == [DAY]
        database.drop()
