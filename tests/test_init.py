"""`lalian init` looks at a real database and writes a lalian.toml that works as it stands."""

import pytest

from support.servers import PASSWORD, on_every_server, on_mysql_alone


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


def warnings(outcome, cause):
    return [warning.rpartition(": ")[2] for warning in outcome.json()["warnings"] if cause in warning]


@on_mysql_alone
def test_each_table_with_a_time_column_is_verified_and_a_large_one_weekly(pipeline, source):
    source.execute("create table clicks (id int primary key, create_time date)")
    source.execute("create table digits (digit int primary key)")
    source.put("digits", [(digit,) for digit in range(1001)])
    source.execute("insert into clicks select a.digit * 1001 + b.digit, '2026-03-01' from digits a, digits b")
    pipeline.init()
    checks = {name: (table.get("verify_every"), table.get("key_scan")) for name, table in entries(pipeline).items()}
    assert checks == {"clicks": ("7d", True), "digits": (None, None), "orders": ("1d", None)}


@on_mysql_alone
@pytest.mark.parametrize(
    "column",
    [
        "operate_time datetime",
        "DataChange_LastTime datetime",
        "edit_time int",
        "touched timestamp default current_timestamp on update current_timestamp",
        "gxsj datetime comment '最后更新时间'",
        "stamp datetime comment 'Last update'",
    ],
)
def test_modification_column_is_known_by_its_name_its_rule_or_its_comment(pipeline, database, column):
    others = "operation varchar(9), expire_time datetime, cjsj datetime comment '创建时间'"
    database.execute(f"create table users (id int primary key, {others}, {column})")
    pipeline.init()
    users = entries(pipeline)["users"]
    assert (users["created"], users["modified"]) == ("cjsj", column.split()[0])


@on_every_server
def test_modification_column_is_known_by_its_values(pipeline, database):
    times = "create_time datetime, born date, expires datetime, modify_date datetime, x datetime"
    database.execute(f"create table users (id int primary key, {times})")
    created = "2026-03-01 10:00:00"
    rows = [(n, created, "1990-01-01", "2026-04-01", "2099-01-01", f"2026-03-0{1 + n % 2} 10:00:00") for n in range(20)]
    database.put("users", rows)
    pipeline.init()
    assert entries(pipeline)["users"]["modified"] == "x"


@on_mysql_alone
def test_modification_column_that_is_mostly_null_is_pointed_out_and_helped_by_the_times_of_events(pipeline, database):
    times = "create_time datetime, modify_time datetime, payment_time datetime, expire_time datetime"
    database.execute(f"create table orders (id int primary key, {times})")
    database.put("orders", [(n, "2026-03-01", None if n else "2026-03-02", None, None) for n in range(20)])
    assert warnings(pipeline.init("--json"), "mostly NULL") == ["orders.modify_time"]
    assert entries(pipeline)["orders"]["modified"] == ["modify_time", "payment_time"]


@on_mysql_alone
def test_report_has_a_line_for_each_cause_however_many_tables_there_are(pipeline, database):
    for number in range(20):
        columns = "id int primary key, create_time datetime, receiver_phone char(11), sfz char(18) comment '身份证号'"
        database.execute(f"create table t{number:02} ({columns})")
    lines = pipeline.init().output.splitlines()
    assert len(lines) == 6
    assert [line for line in lines if "`mask`: t00.receiver_phone, t00.sfz" in line and "and 32 more" in line]
    assert [line for line in lines if "`start_from`" in line]


@on_every_server
def test_tables_with_awkward_names_all_get_a_working_entry(pipeline, database):
    names = ["t_bak_2026.03.01", "Dup", "dup", "odd[1-2]", ".hidden", "a/b"]
    for number, name in enumerate(names):
        database.execute(f"create table `{name}` (id int primary key, c{number} int, start_time int, zip_start int)")
        database.put(name, [(number, 0, 0, 0)])
    pipeline.init()
    pipeline.run("2026-03-01")
    loaded = {table.get("source", name): pipeline.table(name).lines("id") for name, table in entries(pipeline).items()}
    assert loaded == {name: [str(number)] for number, name in enumerate(names)}


def test_view_that_is_named_gets_its_key_from_its_values(pipeline, source):
    source.execute("create view unpaid as select status, id, created from orders")
    source.execute("create view pairs as select status from orders union all select status from orders")
    outcome = pipeline.init("unpaid", "pairs", "--json", "--time-zone", "UTC")
    assert (warnings(outcome, "taken as the key"), warnings(outcome, "no primary key")) == (["unpaid.id"], ["pairs"])
    pipeline.run("2026-03-01")
    assert pipeline.table("unpaid").lines("id, status") == ["1,unpaid"]


@on_mysql_alone
def test_add_appends_the_tables_that_the_file_lacks_and_leaves_the_rest(lalian, pipeline, source):
    for name in ("shard_0", "shard_1"):
        source.execute(f"create table {name} like orders")
    source.execute("create table clicks (page int)")
    pipeline.configure(
        {"name": "Refunds", "source": "orders", "key": ["id"]},
        {"name": "all", "source": "shard_[0-1]", "key": ["id"]},
    )
    before = pipeline.config.read_text() + "# mine"
    pipeline.config.write_text(before)
    source.execute("create table refunds like orders")

    assert lalian("init", "--add", "--json").json()["tables"] == ["refunds_2"]
    after = pipeline.config.read_text()
    assert after.startswith(f"{before}\n")
    assert lalian("init", "--add", source.url(), "--json").json()["tables"] == []
    assert pipeline.config.read_text() == after
    assert len(pipeline.run("2026-03-02", "--json").json_lines()) == 3
    lalian.refuses("init", "--add", f"{source.url()}_other", naming=["_other"])


@on_mysql_alone
def test_defaults_hold_for_each_table_that_does_not_say_otherwise(lalian, pipeline, source):
    tables = [{"name": "orders", "key": ["id"]}, {"name": "own", "source": "orders", "key": ["id"], "open_end": "null"}]
    pipeline.configure(*tables, top={"defaults": {"open_end": "2999-12-31", "end_column": "until"}})
    pipeline.run("2026-03-01")
    assert [pipeline.table(name).lines("id, until") for name in ("orders", "own")] == [["1,2999-12-31"], ["1,"]]
    for wrong in ({"key": ["id"]}, {"zipper": "here"}, {"keyscan": True}):
        pipeline.configure(*tables, top={"defaults": wrong})
        lalian.refuses("status", naming=["[defaults]", *wrong, "key_scan"])
