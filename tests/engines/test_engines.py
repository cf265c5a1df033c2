"""Spark and Trino read a lake table on S3 as `lalian sql` registers it, and follow its commits."""

from dataclasses import replace

import pytest

from lake.days import D1, D2, D3, D4, two_days
from lake.every_type import VALUES, rows_of_bounds, typed_load
from support.model import add_days
from warehouse.engines import Script
from warehouse.queries import CONVENTIONS, assert_queries_are_right, build


def register(table, engine, dialect):
    flags = ["--name", f"{engine.schema}.zip"] if dialect == "trino" else []
    engine.run(*Script.of(table.lalian, table.path, "--dialect", dialect, *flags).ddl())


def as_iceberg(spark, table):
    """By its path, as the manual says."""
    spark.session.read.format("iceberg").load(table.path).createOrReplaceTempView("as_iceberg")
    return "as_iceberg"


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_the_queries_are_right_in_spark(lake, spark, convention):
    build(lake, *CONVENTIONS[convention])
    assert_queries_are_right(lake, spark, "spark")


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_the_queries_are_right_in_trino(lake, table, trino, convention):
    for catalog, each in [("delta", lake), ("hive", table)]:
        build(each, *CONVENTIONS[convention])
        assert_queries_are_right(each, replace(trino, catalog=catalog), "trino", "--name", f"{trino.schema}.zip")


def test_each_engine_follows_every_kind_of_commit(lake, spark, trino):
    two_days(lake)
    register(lake, spark, "spark")
    register(lake, trino, "trino")

    def days_past_a_checkpoint():
        for number in range(45):
            lake.merge(add_days(D4, number), ["id,w,more", f"{number % 5},{number},x"])

    for step in [
        lambda: lake.merge(D2, ["id,v", "1,b", "5,b"]),
        lambda: lake.run("undo"),
        lambda: lake.run("alter", "--rename", "v=w"),
        days_past_a_checkpoint,
        lambda: lake.run("compact", "--all"),
        lambda: lake.run("erase", "--where", "id=2", "--yes"),
        lambda: lake.run("rollback", "--to", D3),
    ]:
        step()
        rows = sorted(lake.shown("--all"))
        assert spark.lines("select * from zip") == rows
        assert spark.lines(f"select * from {as_iceberg(spark, lake)}") == rows
        assert trino.lines("select * from zip") == rows


def test_each_engine_finds_every_value_of_every_type(lalian, lake, spark, trino):
    """Each file has one row, so a wrong statistic would hide it."""
    for row in rows_of_bounds():
        lake.merge(add_days(D1, row["id"]), typed_load(lalian, [row]), "--key", "id")
    register(lake, spark, "spark")
    register(lake, trino, "trino")
    sources = ["zip", as_iceberg(spark, lake)]
    for name, (_, values) in VALUES.items():
        for key, value in enumerate(values):
            for source in sources:
                assert spark.lines(f"select id from {source} where {in_spark(name, value, spark, source)}") == [
                    str(key)
                ]
            assert trino.lines(f"select id from zip where {in_trino(name, value, trino)}") == [str(key)]


def in_spark(name, value, spark, source):
    kind = dict(spark.columns(source))[name]
    spelling = value if kind == "binary" else str(value).encode()
    return f"`{name}` = cast(string(X'{spelling.hex()}') as {kind})"


def in_trino(name, value, trino):
    kind = dict(row[:2] for row in trino.rows("describe zip"))[name]
    if kind == "varbinary":
        return f"\"{name}\" = from_hex('{value.hex()}')"
    if str(value) == "nan":
        return f'is_nan("{name}")'
    return f"\"{name}\" = cast('{str(value).replace('-inf', '-Infinity')}' as {kind})"


def test_spark_may_not_write(lake, spark):
    two_days(lake)
    register(lake, spark, "spark")
    with pytest.raises(Exception, match="lalian"):
        spark.run("delete from zip")
    lake.assert_sound()


def test_trino_finds_the_history_of_a_binary_key_and_of_a_fine_time(lalian, lake, trino):
    time = "2026-03-01 10:00:00.000001"
    lake.merge(D1, ["id,at", f"00ff,{time}"], "--key", "id,at", "--types", "id=binary,at=timestamp")
    flags = ["--dialect", "trino", "--name", f"{trino.schema}.zip", "--key", "00ff", "--key", time]
    script = Script.of(lalian, lake.path, *flags)
    trino.run(*script.ddl())
    assert len(trino.lines(script.query("history"))) == 1
