"""The npm package's examples, on real servers. `tests/run node` builds the package first."""

import json
import subprocess

import pytest

from support import tutorial
from support.lake import LakeTable
from support.pipeline import ORDERS
from support.runner import CHECKOUT, finish
from support.servers import PASSWORD

pytestmark = pytest.mark.node

DAY, NEXT_DAY = "2026-03-01", "2026-03-02"


@pytest.fixture
def example(lalian, server):
    def run(name, *arguments, code=0):
        # East of Greenwich, a DATE that became a Date would move to the day before.
        env = lalian.environment() | {"MYSQL_PWD": PASSWORD, "MYSQL_CA": str(server.ca), "TZ": "Asia/Shanghai"}
        command = ["node", CHECKOUT / "node/examples" / name, *arguments]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        outcome = finish(subprocess.Popen(command, cwd=lalian.folder, env=env, **pipes))
        assert outcome.code == code, outcome.output
        return outcome

    return run


def test_mysql2_stream_builds_the_tutorials_table(example, database, table):
    database.execute(tutorial.MYSQL_TABLE)
    for day in tutorial.DAYS:
        database.put("user_order", [[cell or None for cell in line.split(",")] for line in tutorial.changes(day)])
        example("mysql-snapshot.mjs", database.url(), "user_order", table.path, day)
    assert table.shown("--all") == tutorial.ZIPPER


def test_a_table_in_a_bucket_is_a_lake_table(lalian, example, source, bucket):
    table = LakeTable(lalian, "dw/zip", bucket)
    example("mysql-snapshot.mjs", source.url(), "orders", table.path, DAY)
    source.execute("update orders set status = 'paid'")
    example("mysql-snapshot.mjs", source.url(), "orders", table.path, NEXT_DAY)
    assert table.lines("status, end_time") == ["paid,9999-12-31", f"unpaid,{DAY}"]


def test_mysql2_options_keep_values_exact(example, database, table):
    database.execute("""
        create table kinds (
            id bigint primary key, huge bigint unsigned, money decimal(30,2), day date, time datetime(6),
            name varchar(20), doc json, bytes varbinary(4)
        )
    """)
    rest = ["18446744073709551615", "1234567890123456789012345678.10", DAY, f"{DAY} 00:00:00.000001", "月饼🥮"]
    rest += ["[9007199254740993]"]
    ids = ["9", "10", "1234567890123456788", "1234567890123456789"]
    database.put("kinds", [[key, *rest, b"\x00\xff"] for key in ids])
    example("mysql-snapshot.mjs", database.url(), "kinds", table.path, DAY)
    assert table.shown() == [",".join([key, *rest, "00ff", DAY, "9999-12-31"]) for key in ids]


def test_stream_that_is_cut_changes_nothing(example, source, proxy, table):
    source.put("orders", [(key, "x" * 200, None, None) for key in range(2, 20_001)])
    arguments = ["mysql-snapshot.mjs", source.url(port=proxy.port), "orders", table.path]
    assert example(*arguments, DAY).json()["new"] == 20_000
    before = table.lines()
    proxy.cut_after = 3_000_000
    assert "onnection" in example(*arguments, NEXT_DAY, code=1).stderr
    assert (proxy.cuts, table.lines()) == (1, before)


def test_run_pipeline_reports_each_table(example, pipeline, source):
    pipeline.configure(ORDERS)
    [report] = example("pipeline.mjs", DAY).json_lines()
    assert report.items() >= {"table": "orders", "status": "merged", "day": DAY, "new": 1, "laterRows": 0}.items()
    assert pipeline.table().shown() == [f"1,unpaid,{DAY} 10:00:00,,{DAY},9999-12-31"]


def test_erase_from_pipeline_reaches_ods(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.run(DAY)
    script = """require(process.argv[1])
        .eraseFromPipeline("lalian.toml", { column: "id", value: 1 }, { force: true })
        .then((reports) => console.log(JSON.stringify(reports)))"""
    printed = subprocess.check_output(["node", "--eval", script, CHECKOUT / "node"], cwd=pipeline.lalian.folder)
    assert json.loads(printed) == [{"table": "orders", "keys": 1, "rows": 1, "odsRows": 1, "warnings": []}]
    assert pipeline.ods_lines(DAY) == pipeline.table().lines() == []


def test_run_pipeline_rejects_if_one_table_fails(example, pipeline, source):
    pipeline.configure({**ORDERS, "name": "absent"}, ORDERS)
    outcome = example("pipeline.mjs", DAY, code=1)
    assert outcome.stdout, outcome.stderr
    failed, merged = outcome.json_lines()
    assert (failed["status"], merged["status"]) == ("failed", "merged")
    assert outcome.stderr == f"{failed['code']}: absent, {DAY}: {failed['error']}\n"
