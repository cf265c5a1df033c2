"""No refused merge, changed schema or mistyped command costs history, or makes any up."""

import re
import shutil

import pytest

from support.pipeline import ORDERS, ORDERS_DDL
from support.servers import on_every_server, on_mysql_alone

D1, D2, D3, D4, D5, D6 = (f"2026-03-0{day}" for day in range(1, 7))
HISTORY = "status, start_time, end_time"


def fill(database, count):
    database.execute(ORDERS_DDL)
    database.put("orders", [(number, "1", "2026-02-01 10:00:00", None) for number in range(1, count + 1)])
    return database


@pytest.fixture
def source(database):
    return fill(database, 3)


def update(database, day, status, where="id = 1"):
    database.execute(f"update orders set status = '{status}', modified = '{day} 09:00:00' where {where}")


def set_aside(pipeline, day):
    return sorted((pipeline.warehouse / "ods/orders/_lalian_replaced").glob(f"dt={day}/*/part-*"))


@pytest.fixture
def changed_twice(pipeline, database):
    fill(database, 200)
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    for day in (D2, D3):
        update(database, day, day, "true")
        pipeline.night_after(day)
    return pipeline


@on_mysql_alone
def test_re_extraction_that_is_refused_leaves_the_merged_day_in_ods(changed_twice):
    outcome = changed_twice.refuses_run(D2, "--re-extract", naming=["200 of the 200", "keep the day as it was"])
    assert "--append" not in outcome.stderr
    assert changed_twice.ods_lines(D2, columns="status") == [D2] * 200


@on_mysql_alone
def test_re_extraction_that_is_accepted_sets_the_old_day_aside_until_it_expires(lalian, changed_twice):
    changed_twice.run(D2, "--re-extract", "--allow-mass-delete")
    assert changed_twice.ods_lines(D2) == []
    (old,) = set_aside(changed_twice, D2)
    assert old.suffix != ".parquet"
    lalian("merge", "rescued", old, "--date", D2, "--key", "id")
    assert lalian("show", "rescued", "--format", "csv").stdout.count(f",{D2},2026-02-01") == 200

    changed_twice.configure(ORDERS, top={"ods": {"keep_days": 3}})
    changed_twice.night_after(D4)
    assert set_aside(changed_twice, D2) == [old]
    changed_twice.night_after(D5)
    assert set_aside(changed_twice, D2) == []


@on_mysql_alone
@pytest.mark.parametrize("was_merged", [False, True], ids=["before-its-commit", "after-its-commit"])
def test_re_extraction_that_was_killed_ends_as_the_table_has_it(lalian, changed_twice, was_merged):
    ods, copy = changed_twice.ods(D2), lalian.folder / "copy"
    shutil.copytree(ods, copy)
    changed_twice.run(D2, "--re-extract", "--allow-mass-delete")
    if not was_merged:
        lalian("undo", "orders")
    (ods.parent / "_lalian_pending").mkdir(exist_ok=True)
    ods.rename(ods.parent / "_lalian_pending" / ods.name)
    copy.rename(ods)

    lalian("run")
    assert len(changed_twice.ods_lines(D2)) == (0 if was_merged else 200)
    assert len(changed_twice.table().lines()) == (400 if was_merged else 600)
    assert not (ods.parent / "_lalian_pending").exists()


@on_every_server
def test_days_reach_ods_while_their_merge_is_refused_and_one_run_merges_them_all(lalian, pipeline, source):
    source.execute("alter table orders add coupon int")
    table = {**ORDERS, "key_scan": True}
    pipeline.configure(table, tls="disabled")
    pipeline.night_after(D1)
    source.execute("alter table orders drop coupon")
    for day, status, deleted in [(D2, 2, 2), (D3, 3, 0), (D4, 4, 3)]:
        update(source, day, status)
        source.execute(f"delete from orders where id = {deleted}")
        outcome = pipeline.night_after(day, code=1)
        assert outcome.stderr.splitlines()[-1].endswith("tables to look at: orders")

    status = pipeline.status()
    assert (status["last_day"], status["waiting_days"]) == (D1, [D2, D3, D4])
    assert (status["last_error"]["day"], status["last_error"]["code"]) == (D2, "BAD_COLUMNS")
    assert status["last_error"]["error"] in lalian("status").stdout

    source.execute("drop table orders")
    lalian("alter", "orders", "--retire", "coupon")
    assert [line["extracted"] for line in lalian("run", "--json").json_lines()] == [False] * 3
    assert pipeline.table().lines("id, status, end_time") == [
        f"1,1,{D1}",
        f"1,2,{D2}",
        f"1,3,{D3}",
        "1,4,9999-12-31",
        f"2,1,{D1}",
        f"3,1,{D3}",
    ]
    assert (pipeline.status()["waiting_days"], pipeline.status()["last_error"]) == ([], None)
    assert pipeline.approximate() == {}
    assert list(pipeline.warehouse.rglob("_lalian_keys")) == []


@on_mysql_alone
def test_days_wait_behind_a_first_day_that_is_refused(lalian, pipeline, source):
    source.execute("alter table orders add start_time datetime")
    pipeline.configure(ORDERS)
    refused = pipeline.night_after(D1, code=1).stderr
    assert "`start_column` and `end_column`" in refused
    update(source, D2, "2")
    pipeline.night_after(D2, code=1)
    pipeline.configure({**ORDERS, "start_column": "since"})
    assert [(line["day"], line["kind"]) for line in lalian("run", "--json").json_lines()] == [
        (D1, "snapshot"),
        (D2, "delta"),
    ]


@on_mysql_alone
def test_days_reach_ods_while_the_table_is_damaged(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    (commit,) = pipeline.table().records()
    whole = commit.read_bytes()
    commit.write_bytes(whole[:50])
    update(source, D2, "2")
    assert "damaged" in pipeline.night_after(D2, code=1).stderr
    update(source, D3, "3")
    commit.write_bytes(whole)
    pipeline.night_after(D3)
    assert pipeline.table().lines("status", "id = 1") == ["1", "2", "3"]


@on_mysql_alone
def test_re_extract_with_no_date_reads_only_the_day_that_holds_the_others_back(lalian, pipeline, source):
    pipeline.configure({"name": "orders", "key": ["id"]})
    pipeline.night_after(D1)
    source.execute("delete from orders")
    pipeline.night_after(D2, code=1)
    source.put("orders", [(number, "back", None, None) for number in (1, 2, 3)])
    pipeline.night_after(D3, code=1)
    source.execute("update orders set status = 'today'")
    lines = lalian("run", "--re-extract", "--json").json_lines()
    assert [(line["day"], line["status"]) for line in lines] == [(D2, "skipped"), (D3, "merged")]
    assert pipeline.table().lines(HISTORY, "id = 1") == [f"1,{D1},{D2}", f"back,{D3},9999-12-31"]
    assert len(set_aside(pipeline, D2)) == 1


@pytest.fixture
def with_tenants(pipeline, source):
    source.execute("alter table orders add tenant int not null default 1")
    pipeline.configure(ORDERS, tls="disabled")
    pipeline.night_after(D1)
    source.execute("alter table orders drop primary key, add primary key (tenant, id)")
    return pipeline


@on_every_server
def test_primary_key_that_gains_a_column_holds_the_merges(lalian, with_tenants, source):
    source.put("orders", [(1, "another's", f"{D2} 10:00:00", None, 2)])
    before = with_tenants.table().fingerprint()
    for outcome in (with_tenants.night_after(D2, code=1), lalian("verify", "--fix", code=1)):
        assert "(tenant, id)" in outcome.stderr
        assert "order_by" not in outcome.stderr
    assert with_tenants.table().fingerprint() == before
    assert with_tenants.ods_lines(D2, columns="status") == ["another's"]


@on_mysql_alone
@pytest.mark.parametrize("way_out", ["index", "flag"])
def test_key_that_is_still_unique_can_be_kept(lalian, with_tenants, source, way_out):
    assert "--accept-key" in with_tenants.night_after(D2, code=1).stderr
    if way_out == "index":
        source.execute("alter table orders add unique (id)")
    else:
        lalian("run", "--accept-key")
    with_tenants.night_after(D3)
    assert with_tenants.table().days() == [D1, D2, D3]


@on_mysql_alone
@pytest.mark.parametrize("sets_time", [True, False], ids=["timed", "untimed"])
def test_backfill_puts_no_later_values_before_those_that_the_table_knows(lalian, pipeline, source, sets_time):
    source.put("orders", [(4, "4", f"{D3} 10:00:00", None)])
    source.execute("update orders set status = '4'")
    pipeline.configure({**ORDERS, "verify_every": "1d"})
    pipeline.night_after(D5)
    source.execute("update orders set status = '9'" + f", modified = '{D6} 09:00:00'" * sets_time)
    pipeline.night_after(D6)

    lalian("run", "--from", D1, "--to", D4)
    rows = pipeline.table().lines()
    assert pipeline.table().lines(HISTORY, "id = 1") == [f"4,{D1},{D5}", f"9,{D6},9999-12-31"]
    assert pipeline.table().lines(HISTORY, "id = 4") == [f"4,{D3},{D5}", f"9,{D6},9999-12-31"]
    assert [day for day, why in pipeline.approximate().items() if "backfill" in why] == [D1, D2, D3, D4]
    shutil.rmtree(pipeline.table().path)
    lalian("run")
    assert pipeline.table().lines() == rows


@on_mysql_alone
def test_every_day_of_a_first_run_that_reaches_back_is_approximate_but_yesterday(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.night_after(D3, "--from", D1)
    assert pipeline.approximate() == {D1: ["backfill"], D2: ["backfill"]}


@on_mysql_alone
def test_rebuild_skips_the_days_that_have_left_ods(lalian, pipeline, source):
    pipeline.configure(ORDERS, top={"ods": {"keep_days": 2}})
    for day in (D1, D2, D3, D4):
        update(source, day, day)
        pipeline.night_after(day)
    shutil.rmtree(pipeline.table().path)
    lines = lalian("run", "--from", D1, "--json", code=1).json_lines()
    assert [line["status"] for line in lines] == ["skipped", "skipped", "failed"]
    assert "only the changes" in lines[-1]["error"]
    assert (pipeline.ods_days(), pipeline.table().records()) == ([D3, D4], [])

    anew = pipeline.night_after(D5).stderr
    assert "its zipper table is gone" in anew
    assert anew.endswith("tables to look at: orders\n")


@on_mysql_alone
def test_load_for_a_day_that_has_not_begun_stops_nothing_and_is_pointed_out(lalian, pipeline, source):
    pipeline.configure({**ORDERS, "key_scan": True}, top={"ods": {"keep_days": 5}})
    pipeline.night_after(D1)
    pipeline.table().merge("2062-03-01", ["id,status,created,modified", "1,by hand,,"])
    source.execute("delete from orders where id = 2")
    outcome = pipeline.night_after(D2)
    assert "`lalian rollback orders --only 2062-03-01`" in outcome.stderr
    assert outcome.stderr.endswith("tables to look at: orders\n")
    assert pipeline.table().slice(D2) == source.lines("orders")
    assert pipeline.ods_days() == [D1, D2]
    lalian("verify")

    lalian.set_clock(f"{D5} 12:00:00")
    status = pipeline.status()
    assert (status["days_behind"], status["missing_days"], status["future_days"]) == (2, [], ["2062-03-01"])
    lalian("rollback", "orders", "--only", "2062-03-01")
    assert lalian("run").stderr.endswith("tables to look at: none\n")


@on_mysql_alone
def test_year_before_1970_is_refused(pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.refuses_run("0202-03-01", naming=["0202-03-01", "year"])


@on_mysql_alone
@pytest.mark.parametrize("is_first", [False, True], ids=["before-other-days", "alone"])
def test_ten_missing_years_are_not_filled_in_unasked(pipeline, source, is_first):
    pipeline.configure(ORDERS)
    if not is_first:
        pipeline.night_after(D1)
    pipeline.run("2016-03-01")
    outcome = pipeline.night_after(D2, "--json")
    assert outcome.json()["day"] == D2
    assert "2016-03-02 to" in outcome.stderr
    assert pipeline.table().slice(D2) == source.lines("orders")


@on_mysql_alone
@pytest.mark.parametrize(
    "changes",
    [
        ["alter table orders drop status"],
        ["alter table orders add end_time datetime"],
        ["delete from orders"],
        ["update orders set modified = '2026-03-02 10:00:00', code = 1, status = id"],
    ],
    ids=["dropped", "reserved-name", "emptied", "duplicate"],
)
def test_refusal_advises_only_what_run_and_its_file_have(lalian, pipeline, source, changes):
    source.execute("alter table orders add code int")
    source.execute("update orders set code = id")
    pipeline.configure({**ORDERS, "key": ["code"], "key_scan": True})
    pipeline.night_after(D1)
    for change in changes:
        source.execute(change)
    message = pipeline.night_after(D2, "--json", code=1).json()["error"]
    assert "; " in message
    assert set(re.findall(r"--[a-z-]+", re.sub("`lalian alter .*?`", "", message))) <= set(
        re.findall(r"--[a-z-]+", lalian("run", "--help").stdout)
    )
    assert not re.search("correct the|the input|keep one|rename it|add it", message)
