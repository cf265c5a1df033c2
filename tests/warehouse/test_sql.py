"""What `lalian sql` prints really runs: in DuckDB, in Spark, and through Hive 3.1's parser and readers."""

import pytest

from support.rows import connect, csv_line
from warehouse.engines import Script
from warehouse.queries import (
    CONVENTIONS,
    MATCHES,
    assert_queries_are_right,
    build,
    create_events,
    matches,
)

PURPOSES = ["create_table", "open_rows", "slice", "history", "point_in_time_join", "versions_view", "counts_by_day"]


class DuckDB:
    """With the methods of `Spark` that these tests use."""

    def __init__(self, connection):
        self.connection = connection

    def run(self, *statements):
        for statement in statements:
            self.connection.execute(statement)

    def lines(self, query):
        rows = self.connection.execute(f"select columns(*)::varchar from ({query})").fetchall()
        return sorted(map(csv_line, rows))


@pytest.fixture
def duckdb():
    with connect() as connection:
        yield DuckDB(connection)


@pytest.fixture
def engine(request, dialect):
    return request.getfixturevalue("duckdb" if dialect == "duckdb" else "spark")


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("dialect", ["duckdb", "hive"])
def test_queries_find_the_right_rows_under_each_convention(table, engine, dialect, convention):
    build(table, *CONVENTIONS[convention])
    # Hive 2 cannot read native timestamps, as its DDL warns.
    assert_queries_are_right(table, engine, "spark" if (dialect, convention) == ("hive", "times") else dialect)


def test_surrogate_key_is_the_same_in_each_engine_and_after_a_late_day(lalian, table, duckdb, spark):
    def keys(engine, dialect):
        script = Script.of(lalian, table.path, "--dialect", dialect)
        engine.run(*script.ddl(), script.query("versions_view"))
        return set(engine.lines("select version_key from zip_versions"))

    build(table)
    before = keys(duckdb, "duckdb")
    table.merge("2026-03-02", ["id,status", "1,frozen"])
    after = keys(duckdb, "duckdb")
    assert (len(before), len(after), before < after) == (4, 5, True)
    assert keys(spark, "spark") == after


@pytest.mark.parametrize("dialect", ["duckdb", "spark"])
def test_join_takes_event_times_that_are_strings_as_in_the_tutorials(lalian, table, engine, dialect):
    build(table)
    script = Script.of(lalian, table.path, "--dialect", dialect)
    engine.run(*script.ddl())
    create_events(engine, "string")
    assert matches(engine, script) == MATCHES


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_hive_parses_every_statement(lalian, table, hive, convention):
    build(table, *CONVENTIONS[convention])
    statements = Script.of(lalian, table.path, "--dialect", "hive").statements
    assert [statement["purpose"] for statement in statements] == PURPOSES
    literals = [hive.literals(statement["sql"]) for statement in statements]
    assert f"file://{table.path}" in literals[0]


def test_printed_script_runs_as_it_stands_and_again(lalian, table, duckdb):
    build(table)
    create_events(duckdb, "timestamp")
    script = lalian("sql", "zip", "--dialect", "duckdb").stdout
    duckdb.run(script, script)
    assert duckdb.lines("select * from zip") == table.lines()


def test_trinos_table_points_at_the_folder_with_its_own_type_names(lalian, table):
    build(table)
    ddl = Script.of(lalian, table.path, "--dialect", "trino").query("create_table").lower()
    assert f"external_location = 'file://{table.path}'".lower() in ddl
    assert '"status" varchar' in ddl
    assert "`" not in ddl


TYPES = {
    "id": ("bigint", "9223372036854775807"),
    "tiny": ("tinyint", "-128"),
    "small": ("smallint", "32767"),
    "whole": ("int", "-2147483648"),
    "ratio": ("float", "0.25"),
    "weight": ("double", "0.1"),
    "yes": ("boolean", "true"),
    "cents": ("decimal(5,2)", "-999.99"),
    "money": ("decimal(18,4)", "99999999999999.9999"),
    "huge": ("decimal(38,10)", "-1234567890123456789012345678.0123456789"),
    "day": ("date", "1969-12-31"),
    "name": ("string", "月饼 🥮"),
}


@pytest.mark.parametrize("dialect", ["hive", "spark"])
def test_ddl_declares_every_type_so_that_its_values_survive(lalian, table, spark, hive, dialect):
    types = ",".join(f"{name}={kind}" for name, (kind, _) in TYPES.items())
    rows = [",".join(value for _, value in TYPES.values()), "1" + "," * (len(TYPES) - 1)]
    table.merge("2026-03-01", [",".join(TYPES), *rows], "--key", "id", "--types", types)
    spark.run(*Script.of(lalian, table.path, "--dialect", dialect).ddl())
    assert spark.columns("zip")[:-2] == [(name, kind) for name, (kind, _) in TYPES.items()]
    expected = sorted(f"{row},2026-03-01,9999-12-31" for row in rows)
    assert spark.lines("select * from zip") == expected
    assert hive.lines("zip") == expected


def test_hives_filter_on_the_files_statistics_finds_open_rows_and_closed_ones(lalian, table, spark, hive):
    build(table, "--in-place")
    table.merge("2026-03-04", ["id,status", "3,paid"], "--in-place")
    spark.run(*Script.of(lalian, table.path).ddl())
    for end in ("2026-03-02", "2026-03-03", "9999-12-31"):
        found = [line for line in hive.lines("zip", wanted=("end_time", end)) if line.endswith(end)]
        assert found == table.lines(where=f"end_time = '{end}'") != []


def test_hive_ddl_for_native_timestamps_warns_that_hive_cannot_read_them(lalian, table):
    table.merge("2026-03-01", ["id,paid", "1,2026-03-01 10:00:00"], "--key", "id", "--types", "paid=timestamp")
    assert "--timestamps string" in lalian("sql", table.path, "--dialect", "hive").output


def test_spark_reads_native_timestamps_through_its_own_ddl(lalian, table, spark):
    table.merge("2026-03-01", ["id,paid", "1,2026-03-01 10:00:00.25"], "--key", "id", "--types", "paid=timestamp")
    spark.run(*Script.of(lalian, table.path, "--dialect", "spark").ddl())
    assert spark.lines("select paid from zip") == ["2026-03-01 10:00:00.25"]


# None has a space, since Hive's Parquet reader cannot take one.
ODD_NAMES = ["select", "order-date", "金额", "back`tick", 'double"quote', "it's", "MixedCase"]
ODD_KEY = "o'brien\\ ; -- 茶"


@pytest.mark.parametrize("dialect", ["duckdb", "hive", "spark"])
def test_odd_names_folders_and_key_values_are_quoted(request, lalian, table, engine, dialect):
    table.path = lalian.folder / "it's a folder"
    rows = [csv_line([key, "1", *"bcdef"]) for key in (ODD_KEY, "other")]
    table.merge("2026-03-01", [csv_line(ODD_NAMES), *rows], "--key", "select,order-date")
    script = Script.of(lalian, table.path, "--dialect", dialect, "--name", "order", "--key", ODD_KEY, "--key", "1")
    engine.run(*script.ddl())
    expected = [f"{row},2026-03-01,9999-12-31" for row in rows]
    assert engine.lines(script.query("open_rows")) == expected
    assert engine.lines(script.query("history")) == expected[:1]
    if dialect == "hive":
        hive = request.getfixturevalue("hive")
        assert ODD_KEY in hive.literals(script.query("history"))
        assert hive.lines("`order`") == expected


def test_folder_that_is_no_table_is_refused(lalian):
    lalian.refuses("sql", "absent", naming=["absent"])
