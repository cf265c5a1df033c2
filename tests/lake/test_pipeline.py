"""A pipeline, exports and imports whose folders are in a bucket."""

import shutil

import pytest

from lake.days import D1, D2, D3, D4, two_days
from lake.faults import interruptions
from support.lake import LakeTable
from support.model import add_days
from support.pipeline import ORDERS
from support.rows import read_lines
from support.s3 import KEY_ID, REGION, SECRET_KEY
from support.search import files_holding
from support.servers import on_mysql_alone
from warehouse.imports import ITEM_LINES, DataX, Sqoop, text_lines


def copy_of(lalian, bucket, prefix=""):
    shutil.rmtree(lalian.folder / "copy", ignore_errors=True)
    return bucket.download(lalian.folder / "copy", prefix)


def litter(bucket):
    return [key for key in bucket.listing() if "_lalian-" in key or "_lalian_pending" in key]


@on_mysql_alone
def test_a_warehouse_in_a_bucket(lalian, pipeline, source, bucket):
    top = {
        "warehouse": bucket.url("dw"),
        "after_commit": "cat >> told.sql",
        "dialect": "spark",
        "ods": {"keep_days": 2},
    }
    pipeline.configure(ORDERS | {"key_scan": True, "export": {"path": bucket.url("text")}}, top=top)
    table = LakeTable(lalian, "dw/dws/orders_zip", bucket)
    source.put("orders", [(2, "private", f"{D1} 10:00:00", None), (3, "unpaid", f"{D1} 10:00:00", None)])
    assert "using delta" in lalian("sql", "lalian.toml").stdout
    pipeline.run(D1)
    source.execute(f"update orders set status = 'paid', modified = '{D2} 09:00:00' where id = 1")
    pipeline.run(D2)
    source.execute("delete from orders where id = 2")
    pipeline.run(D3)
    source.execute(f"update orders set status = 'late', modified = '{D3} 09:00:00' where id = 3")
    pipeline.run(D3, "--re-extract")
    source.execute("update orders set status = 'unstamped' where id = 1")
    lalian("verify", "--fix")
    assert table.slice(D2, "id, status") == ["1,paid", "2,private", "3,unpaid"]
    assert table.slice(D3, "id, status") == ["1,unstamped", "3,late"]
    assert read_lines(copy_of(lalian, bucket, f"dw/ods/orders/dt={D3}/"), "id") == ["3"]
    assert bucket.listing(f"dw/ods/orders/dt={D1}") == litter(bucket) == []
    assert (lalian.folder / "told.sql").read_text().count("using delta") == 1
    assert pipeline.status()["last_day"] == D3

    lalian("alter", "orders", "--ignore", "modified")
    assert files_holding(copy_of(lalian, bucket), "private")
    lalian("erase", "--where", "id=2", "--yes")
    assert files_holding(copy_of(lalian, bucket), "private") == []
    assert len(text_lines(copy_of(lalian, bucket, "text/"))) == len(table.lines()) == 5
    lalian("check")


@on_mysql_alone
@pytest.mark.parametrize("command", ["run", "status", "verify"])
def test_a_wrong_bucket_is_one_error_for_all_tables(lalian, pipeline, source, bucket, command):
    pipeline.configure(ORDERS, ORDERS | {"name": "others"}, top={"warehouse": "s3://elsewhere/dw"})
    assert lalian.refuses(command, naming=["no bucket elsewhere"]).output.count("no bucket") == 1


@on_mysql_alone
def test_a_run_that_is_killed_at_each_write_is_finished_by_the_next(lalian, pipeline, source, bucket, gateway):
    """It reads a merged day again, and so writes, moves, sets aside and expires days."""
    pipeline.configure(ORDERS, top={"warehouse": bucket.url("dw")})
    pipeline.run(D1)
    pipeline.run(D2)
    pipeline.configure(ORDERS, top={"warehouse": bucket.url("dw"), "ods": {"keep_days": 1}})
    source.execute(f"update orders set status = 'paid', modified = '{D2} 09:00:00'")
    table = LakeTable(lalian, "dw/dws/orders_zip", bucket)
    for step in interruptions(lalian, bucket, gateway, "kill", "run", "--date", D2, "--re-extract"):
        pipeline.run(D2)
        # ODS and the table agree, on the day as it was or as it was read again.
        in_ods = read_lines(copy_of(lalian, bucket, f"dw/ods/orders/dt={D2}/"), "status")
        assert table.lines("status", f"start_time = '{D2}'") == in_ods, step
        assert (lalian.folder / "copy/_SUCCESS").exists()
        assert bucket.listing(f"dw/ods/orders/dt={D1}") == litter(bucket) == [], step


@on_mysql_alone
def test_a_kill_never_leaves_a_part_of_a_key_scan_to_be_taken_for_deletes(lalian, pipeline, database, bucket, gateway):
    for shard in (1, 2):
        database.execute(f"create table shard{shard} (id int primary key, modified datetime)")
        database.put(f"shard{shard}", [(shard * 10 + row, f"{D1} 09:00:00") for row in range(2)])
    shards = {"name": "orders", "source": "shard[1-2]", "key": ["id"], "modified": "modified", "key_scan": True}
    pipeline.configure(shards | {"max_delete": 0.1}, top={"warehouse": bucket.url("dw")})
    pipeline.run(D1)
    database.execute("delete from shard2 where id = 21")
    lalian.refuses("run", "--date", D2, naming=["max_delete"])
    table = LakeTable(lalian, "dw/dws/orders_zip", bucket)
    merge = ("run", "--date", D2, "--allow-mass-delete")
    for step in interruptions(lalian, bucket, gateway, "kill", *merge):
        lalian(*merge)
        assert table.lines("id", "end_time = '9999-12-31'") == ["10", "11", "20"], step


@on_mysql_alone
def test_other_engines_see_only_the_end_of_a_catch_up(lalian, pipeline, source):
    days = [add_days(D1, number) for number in range(21)]
    source.put("orders", [(key, f"new {key}", f"{D1} 10:00:00", None) for key in range(5000)])
    pipeline.configure(ORDERS, top={"defaults": {"layout": "lake"}})
    pipeline.run(D1)
    source.put("orders", [(key, "paid", f"{D1} 10:00:00", f"{day} 09:00:00") for key, day in enumerate(days)])
    lalian("run", "--to", days[-1])
    table = LakeTable(lalian, "warehouse/dws/orders_zip")
    assert table.delta().version() == 1
    assert len(table.lines()) == 5020
    assert sum(len(table.read(name)) > 20_000 for name in table.names("data")) <= 6


@on_mysql_alone
def test_a_layout_that_contradicts_the_table_holds_its_merges(lalian, pipeline, source):
    top = {"after_commit": "cat > told.sql", "dialect": "spark"}
    pipeline.configure(ORDERS, top=top)
    pipeline.run(D1)
    pipeline.configure(ORDERS | {"layout": "lake"}, top=top)
    lalian.refuses("run", "--date", D2, naming=["`lalian alter orders --layout lake`"])
    lalian("alter", "orders", "--layout", "lake")
    told = (lalian.folder / "told.sql").read_text()
    assert told.index("drop table if exists `orders_zip`") < told.index("using delta")
    pipeline.run(D2)
    assert LakeTable(lalian, "warehouse/dws/orders_zip").lines("id") == ["1"]


def test_an_export_has_success_only_while_it_is_whole(lalian, on_s3, bucket, gateway):
    two_days(on_s3)
    export = ["export", on_s3.path, bucket.url("out/text"), "--format", "text", "--partition-by-end"]
    lalian(*export)

    def exported():
        return {key: content for key, content in bucket.contents("out/text/").items() if "/part-" in key}

    before = exported()
    on_s3.merge(D2, ["id,v", "2,b"])
    on_s3.merge(D4, ["id,v", "1,d"])
    start = bucket.contents()
    lalian(*export)
    after = exported()
    bucket.restore(start)
    for step in interruptions(lalian, bucket, gateway, "kill", *export):
        assert exported() in (before, after) or not bucket.listing("out/text/_SUCCESS"), step
        lalian(*export)
        assert (exported(), litter(bucket)) == (after, []), step
        assert bucket.listing("out/text/_SUCCESS")


def test_an_export_replaces_no_table_and_no_one_elses_files(lalian, on_s3, bucket):
    two_days(on_s3)
    bucket.write("out/theirs.csv", b"")
    for place, cause in [(bucket.url("dw", "s3a"), "holds one"), (bucket.url("out"), "theirs.csv")]:
        on_s3.refuses("export", on_s3.path, place, "--format", "text", naming=[cause])


@on_mysql_alone
@pytest.mark.parametrize("mode", ["append", "truncate"])
def test_a_datax_job_writes_to_the_bucket_that_its_hadoop_settings_name(lalian, database, bucket, mode):
    settings = {"endpoint": lalian.env["AWS_ENDPOINT_URL"], "endpoint.region": REGION}
    settings |= {"access.key": KEY_ID, "secret.key": SECRET_KEY}
    lalian.env = {}
    datax = DataX(lalian, database)
    datax.writer |= {"defaultFS": f"s3a://{bucket.name}", "path": "/ods/items", "writeMode": mode}
    datax.writer["hadoopConfig"] = {f"fs.s3a.{name}": value for name, value in settings.items()}
    for _ in range(2):
        assert SECRET_KEY not in datax.run().output
        assert text_lines(copy_of(lalian, bucket, "ods/items/")) == ITEM_LINES
        assert len(bucket.listing()) == 1


@on_mysql_alone
def test_a_sqoop_line_writes_to_a_bucket(lalian, database, bucket):
    sqoop = Sqoop(lalian, database)
    sqoop.target = ["--target-dir", bucket.url("ods/items", "s3a")]
    sqoop.run("--table", "items", "-m", "2")
    sqoop.refuses("--table", "items", naming=["exists already"])
    sqoop.run("--table", "items", "-m", "1", "--delete-target-dir")
    assert bucket.listing() == ["ods/items/_SUCCESS", "ods/items/part-m-00000"]
    assert bucket.read("ods/items/part-m-00000").count(b"\n") == 4
