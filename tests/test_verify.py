"""`lalian verify` holds the open rows against MySQL, and `--fix` records what polling could not see."""

import shutil

import pytest

from support.pipeline import ORDERS, ORDERS_DDL
from support.servers import on_mysql_alone

pytestmark = on_mysql_alone

D1, D2, D3 = "2026-03-01", "2026-03-02", "2026-03-03"


@pytest.fixture
def source(database):
    database.execute(ORDERS_DDL)
    database.put("orders", [(number, "unpaid", f"{D1} 10:00:00", None) for number in range(1, 6)])
    return database


def load(pipeline, **settings):
    pipeline.configure({**ORDERS, **settings})
    pipeline.lalian("run", "--from", D1, "--to", D2)


@pytest.fixture
def loaded(pipeline, source):
    load(pipeline)
    return pipeline


@pytest.fixture
def drifted(loaded, source):
    """MySQL has changed in the three ways that leave no time behind."""
    source.execute("update orders set status = 'paid' where id = 2")
    source.execute("delete from orders where id = 3")
    source.put("orders", [(6, "imported", "2020-01-01 10:00:00", None)])
    return loaded


def differences(outcome):
    return sorted((found["key"], found["kind"], found["columns"]) for found in outcome.json()["differences"])


def test_table_that_agrees_with_mysql_passes_and_needs_no_fix(lalian, loaded):
    before = loaded.table().fingerprint(), loaded.ods_entries()
    assert lalian("verify", "--fix", "--json").json() == {
        "table": "orders",
        "day": D2,
        "compared": 5,
        "set_aside": 0,
        "differing_keys": 0,
        "differences": [],
        "fixed": False,
        "warnings": [],
    }
    assert (loaded.table().fingerprint(), loaded.ods_entries()) == before


def test_differences_are_named_by_key_and_column_and_nothing_is_written(lalian, drifted):
    before = drifted.table().fingerprint(), drifted.ods_entries()
    assert differences(lalian("verify", "--json", code=1)) == [
        (["2"], "changed", ["status"]),
        (["3"], "removed", []),
        (["6"], "added", []),
    ]
    assert "differs in status" in lalian("verify", code=1).stdout
    assert (drifted.table().fingerprint(), drifted.ods_entries()) == before


def test_rows_touched_since_the_last_day_are_set_aside_and_left_to_their_own_day(lalian, drifted, source):
    source.execute(f"update orders set status = 'sent', modified = '{D3} 00:00:00' where id = 1")
    source.put("orders", [(7, "new", f"{D3} 08:00:00", None)])
    report = lalian("verify", "--fix", "--json").json()
    assert (report["compared"], report["set_aside"], report["differing_keys"]) == (4, 2, 3)
    drifted.run(D3)
    assert drifted.table().lines("id, start_time", "status in ('sent', 'new')") == [f"1,{D3}", f"7,{D3}"]


def test_fix_goes_into_the_last_day_and_leaves_earlier_ones(lalian, drifted, source):
    first = drifted.table().slice(D1)
    assert lalian("verify", "--fix", "--json").json()["fixed"] is True
    assert drifted.table().slice(D1) == first
    assert drifted.table().slice(D2) == source.lines("orders")
    assert drifted.table().days() == [D1, D2]
    lalian("verify")
    drifted.table().run("check")


def test_fixes_survive_a_rerun_of_their_day_and_a_rebuild_from_ods(lalian, drifted, source):
    lalian("verify", "--fix")
    source.execute("update orders set status = 'refunded' where id = 2")
    lalian("verify", "--fix")
    fixed = drifted.table().lines()
    assert drifted.table().slice(D2) == source.lines("orders")
    drifted.run(D2)
    assert drifted.table().lines() == fixed
    shutil.rmtree(drifted.table().path)
    lalian("run", "--from", D1, "--to", D2)
    assert drifted.table().lines() == fixed


def test_fix_survives_a_re_extraction_which_cannot_see_its_rows(lalian, drifted, source):
    lalian("verify", "--fix")
    drifted.run(D2, "--re-extract")
    assert drifted.table().slice(D2) == source.lines("orders")


def test_rows_that_a_re_extraction_does_see_win_over_an_older_fix(lalian, drifted, source):
    lalian("verify", "--fix")
    source.put("orders", [(number, "sent", f"{D1} 10:00:00", f"{D2} 20:00:00") for number in (2, 3)])
    drifted.run(D2, "--re-extract")
    assert drifted.table().slice(D2) == source.lines("orders")


def test_fix_wins_over_its_days_own_rows_and_deletes_whatever_their_order(lalian, pipeline, source):
    pipeline.configure({**ORDERS, "order_by": ["modified"], "key_scan": True})
    pipeline.run(D1)
    source.execute(f"update orders set status = 'paid', modified = '{D2} 09:00:00' where id <= 2")
    source.execute("delete from orders where id = 3")
    pipeline.run(D2)
    source.execute("delete from orders where id = 2")
    source.put("orders", [(number, "restored", f"{D1} 10:00:00", None) for number in (1, 3)])
    lalian("verify", "--fix")
    assert pipeline.table().slice(D2) == source.lines("orders")
    pipeline.run(D2)
    assert pipeline.table().slice(D2) == source.lines("orders")


def test_dry_run_of_a_fixed_day_foresees_no_change(lalian, drifted):
    lalian("verify", "--fix")
    report = drifted.report(D2, "--dry-run")
    assert (report["rows_added"], report["rows_ended"], report["rows_removed"]) == (0, 0, 0)


def test_fix_of_a_full_load_keeps_its_other_rows(lalian, pipeline, source):
    pipeline.configure(ORDERS)
    pipeline.run(D1)
    source.execute("delete from orders where id = 3")
    source.execute("update orders set status = 'paid' where id = 2")
    lalian("verify", "--fix")
    pipeline.run(D1)
    assert pipeline.table().slice(D1) == source.lines("orders")
    assert len(pipeline.table().lines()) == 4


def test_fix_that_would_delete_too_much_is_refused_until_allowed(lalian, pipeline, source):
    load(pipeline, max_delete=0.2)
    source.execute("delete from orders where id <= 2")
    before = pipeline.ods_entries()
    pipeline.table().refuses("verify", "--fix", naming=["2 of the 5", "--allow-mass-delete"])
    assert pipeline.ods_entries() == before
    lalian("verify", "--fix", "--allow-mass-delete")
    assert pipeline.table().slice(D2, "id") == ["3", "4", "5"]


def test_what_the_table_leaves_out_on_purpose_is_no_difference(lalian, pipeline, source):
    source.execute("alter table orders add column visits int default 0, add column card text")
    source.execute("update orders set status = 'void' where id = 1")
    load(pipeline, ignore=["visits"], exclude=["card"], deleted_when="status=void", where="id <> 2")
    source.execute("update orders set visits = 9, card = '4111'")
    lalian("verify")
    source.execute("update orders set status = 'void' where id = 3")
    assert differences(lalian("verify", "--json", code=1)) == [(["3"], "removed", [])]


def test_table_with_its_own_types_and_interval_is_scanned_verified_and_fixed(lalian, pipeline, source):
    layout = {"types": {"id": "bigint"}, "interval": "half-open", "open_end": "null", "day_format": "yyyyMMdd"}
    load(pipeline, **layout, key_scan=True, timestamps="string", start_from=["created"])
    source.execute("delete from orders where id = 3")
    pipeline.run(D3)
    lalian("verify")
    source.execute("delete from orders where id = 4")
    lalian("verify", "--fix")
    assert pipeline.table().lines("id, end_time") == ["1,", "2,", "3,20260303", "4,20260303", "5,"]


def test_column_that_the_table_has_yet_to_get_is_a_warning(lalian, loaded, source):
    source.execute("alter table orders add column channel varchar(9) default 'web'")
    (warning,) = lalian("verify", "--json").json()["warnings"]
    assert "channel" in warning


def test_table_that_cannot_be_verified_does_not_hide_the_others(lalian, drifted, source):
    source.execute("create table refunds like orders")
    drifted.configure({**ORDERS, "name": "refunds"}, ORDERS)
    outcome = lalian.refuses("verify", "--json", naming=["refunds"])
    assert {line["table"]: line.get("differing_keys") for line in outcome.json_lines()}["orders"] == 3


def test_table_larger_than_the_memory_is_compared_and_fixed_in_full(lalian, pipeline, source):
    source.execute("set cte_max_recursion_depth = 200000")
    numbers = "with recursive n (id) as (select 6 union all select id + 1 from n where id < 120000) select id from n"
    source.execute(f"insert into orders select id, repeat(md5(id), 6), '{D1}', null from ({numbers}) numbers")
    pipeline.configure(ORDERS, connections=2)
    pipeline.run(D1)
    source.execute("update orders set status = 'paid' where id % 100 = 0")
    source.execute("delete from orders where id % 1000 = 1")
    report = lalian("verify", "--fix", "--json", "--memory", "64MB").json()
    assert (report["compared"], report["differing_keys"], len(report["differences"])) == (119_880, 1320, 1000)
    assert pipeline.table().values("count(*), count_if(status = 'paid')") == [(119_880, 1200)]
