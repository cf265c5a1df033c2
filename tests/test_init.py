"""`lalian init` looks at a real database and writes a lalian.toml that works as it stands."""

import pytest

from support.servers import PASSWORD


def entries(pipeline):
    return {table["name"]: table for table in pipeline.settings()["table"]}


def test_keys_and_time_columns_are_found_and_the_config_runs(pipeline, source):
    source.execute(
        """create table stock (
            shelf int, warehouse varchar(9), expires datetime, gmt_modified timestamp null, gmt_create datetime,
            created_by varchar(9), primary key (warehouse, shelf)
        )"""
    )
    pipeline.init()
    stock = entries(pipeline)["stock"]
    assert stock["key"] == ["warehouse", "shelf"]
    assert (stock["created"], stock["modified"]) == ("gmt_create", "gmt_modified")
    assert "# " in pipeline.config.read_text(encoding="utf-8")
    pipeline.run("2026-03-02")
    assert pipeline.table().slice("2026-03-02") == ["1,unpaid,2026-03-01 10:00:00,"]
    assert pipeline.table("stock").lines() == []


@pytest.mark.parametrize(
    ("created", "modified"),
    [
        ("create_time", "update_time"),
        ("created_at", "updated_at"),
        ("createTime", "modifyTime"),
        ("create_date", "last_update"),
        ("ctime", "mtime"),
        ("创建时间", "更新时间"),
    ],
)
def test_usual_names_of_time_columns_are_known(pipeline, database, created, modified):
    database.execute(f"create table users (id int primary key, `{modified}` datetime, `{created}` datetime)")
    pipeline.init()
    users = entries(pipeline)["users"]
    assert (users.get("created"), users.get("modified")) == (created, modified)


def test_only_the_named_tables_are_taken(pipeline, source):
    source.execute("create table audit (id int primary key)")
    pipeline.init("orders")
    assert list(entries(pipeline)) == ["orders"]


def test_table_with_no_primary_key_is_named_and_does_not_spoil_the_config(pipeline, source):
    source.execute("create table clicks (page varchar(9))")
    assert "clicks" in pipeline.init().output
    pipeline.run("2026-03-02")
    assert pipeline.table().lines("id") == ["1"]


def test_odd_names_survive_the_config_and_the_query(pipeline, database):
    database.execute('create table `订单` (`order` int primary key, `a "b"` int, `c``d` int, `状态` varchar(9))')
    database.put("订单", [(1, 2, 3, "已支付")])
    pipeline.init()
    pipeline.run("2026-03-01")
    table = pipeline.table("订单")
    assert list(table.types())[:4] == ["order", 'a "b"', "c`d", "状态"]
    assert table.slice("2026-03-01") == ["1,2,3,已支付"]


def test_source_with_its_own_start_time_still_gets_a_working_config(pipeline, database):
    database.execute("create table coupons (id int primary key, start_time datetime, end_time datetime)")
    database.put("coupons", [(1, "2026-05-01 11:00:00", "2026-05-01 13:00:00")])
    pipeline.init()
    pipeline.run("2026-03-01")
    assert pipeline.table("coupons").lines() == ["1,2026-05-01 11:00:00,2026-05-01 13:00:00,2026-03-01,9999-12-31"]


def test_password_is_in_no_output_and_no_file(lalian, pipeline, source):
    assert PASSWORD not in pipeline.init().output + pipeline.run("2026-03-02").output
    for file in lalian.folder.rglob("*"):
        assert file.is_dir() or PASSWORD.encode() not in file.read_bytes()


def test_password_in_the_url_is_never_written_or_shown(lalian, pipeline, source):
    del lalian.env["MYSQL_PWD"]
    outcome = lalian.attempt("init", source.url(user="reader:s3cr3t%20p%40ss%3A%2F%23%25"))
    assert "s3cr3t" not in outcome.output
    assert not pipeline.config.exists() or "s3cr3t" not in pipeline.config.read_text(encoding="utf-8")


def test_password_file_serves_init_and_run(lalian, pipeline, source):
    del lalian.env["MYSQL_PWD"]
    pipeline.init("--password-file", lalian.write("secret", f"{PASSWORD}\n"))
    pipeline.run("2026-03-02")
    assert pipeline.table().lines("id") == ["1"]
    assert PASSWORD not in pipeline.config.read_text(encoding="utf-8")


def test_warehouse_and_password_file_are_found_from_a_config_elsewhere(lalian, pipeline, source):
    del lalian.env["MYSQL_PWD"]
    lalian.write("secret", PASSWORD)
    (lalian.folder / "etl").mkdir()
    pipeline.init("--config", "etl/shop.toml", "--password-file", "secret")
    pipeline.run("2026-03-02", "--config", "etl/shop.toml")
    assert (lalian.folder / "etl/warehouse/dws/orders_zip").is_dir()
    assert not pipeline.warehouse.exists()


def test_existing_config_is_not_overwritten(lalian, pipeline, source):
    pipeline.config.write_text("# mine\n")
    lalian.refuses("init", source.url(), naming=["lalian.toml"])
    assert pipeline.config.read_text() == "# mine\n"


def test_unknown_table_writes_no_config(lalian, pipeline, source):
    lalian.refuses("init", source.url(), "orders", "ordres", naming=["ordres"])
    assert not pipeline.config.exists()


def test_wrong_password_writes_no_config(lalian, pipeline, source):
    lalian.env["MYSQL_PWD"] = "wr0ng-guess"
    assert "wr0ng-guess" not in lalian.refuses("init", source.url(), naming=["reader", "MYSQL_PWD"]).output
    assert not pipeline.config.exists()
