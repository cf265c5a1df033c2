"""What a run leaves beside the zipper table: ODS as text, how long ODS stays, the export and `after_commit`."""

import re
import shutil

import pytest

from support.pipeline import ORDERS
from support.servers import on_mysql_alone
from support.table import counts

pytestmark = on_mysql_alone

D1, D2, D3, D4 = (f"2026-03-0{day}" for day in range(1, 5))

AWKWARD = """
    id int primary key, words text, bytes varbinary(20), money decimal(20,4), huge bigint unsigned, ratio double,
    single float, day date, moment datetime(6), span time, document json, bits bit(9)
"""
WORDS = [None, "", "\\N", "NULL", "a\tb|c\x01d", "one\ntwo\r\nthree\r", "back\\slash\\", "\\n", ' "茶" 🍵 ', "\0"]
HOOK = 'cat > "$LALIAN_TABLE.$LALIAN_DAY.sql"'


def pay(source, day):
    source.execute(f"update orders set status = 'paid {day}', modified = '{day} 09:00:00'")


def text_in(folder):
    return sorted(line for file in folder.glob("[!_.]*") for line in file.read_text(encoding="utf-8").splitlines())


def test_text_ods_is_the_tab_separated_text_that_hive_reads(pipeline, source):
    pipeline.configure(ORDERS, top={"ods": {"format": "text"}})
    pipeline.run(D1)
    assert text_in(pipeline.ods(D1)) == [f"1\tunpaid\t{D1} 10:00:00\t\\N"]


@pytest.mark.parametrize("timestamps", ["native", "string"])
@pytest.mark.parametrize("delimiter", ["\t", "\x01"], ids=["tab", "control-a"])
def test_text_ods_gives_the_same_table_as_parquet(lalian, pipeline, database, delimiter, timestamps):
    database.execute(f"create table awkward ({AWKWARD})")
    rest = ("-0.0100", 2**64 - 1, 0.1 + 0.2, 1e-7, "1000-01-01", f"{D1} 10:00:00.000100", "-838:59:59", '["\\t"]', 257)
    database.put("awkward", [(number, words, b"\0\xff\t\n\\N", *rest) for number, words in enumerate(WORDS)])
    database.put("awkward", [(98, "", b"", *rest), (99, *[None] * 11)])
    table = {"source": "awkward", "key": ["id"], "timestamps": timestamps}
    pipeline.configure({**table, "name": "parquet"})
    pipeline.run(D1)
    pipeline.configure({**table, "name": "text"}, top={"ods": {"format": "text", "delimiter": delimiter}})
    pipeline.run(D1)
    assert pipeline.table("text").types() == pipeline.table("parquet").types()
    assert pipeline.table("text").values() == pipeline.table("parquet").values()
    assert [words for _, words in pipeline.table("text").values("id, words")][: len(WORDS)] == WORDS
    assert counts(pipeline.report(D2)) == (12, 0, 0, 12, 0)
    lalian("verify")


def test_table_is_rebuilt_from_ods_whose_format_and_columns_changed_on_the_way(lalian, pipeline, source):
    pipeline.configure(ORDERS, top={"ods": {"format": "text", "delimiter": "|"}})
    pipeline.run(D1)
    source.execute("alter table orders add column channel varchar(9) default 'web' after id")
    pipeline.run(D2)
    assert text_in(pipeline.ods(D2)) == [f"1|unpaid|{D1} 10:00:00|\\N|web"]
    pipeline.configure(ORDERS)
    pay(source, D3)
    pipeline.run(D3)
    built = pipeline.table().lines()
    shutil.rmtree(pipeline.table().path)
    lalian("run", "--from", D1, "--to", D3)
    assert pipeline.table().lines() == built
    assert len(built) == 3


def test_ods_keeps_its_last_days_and_a_day_that_has_gone_is_not_read_again_unasked(pipeline, source):
    pipeline.configure(ORDERS, top={"ods": {"keep_days": 2}})
    for day in (D1, D2, D3, D4):
        pay(source, day)
        pipeline.run(day)
    assert pipeline.ods_days() == [D3, D4]
    report = pipeline.report(D2)
    assert report["status"] == "skipped"
    assert "--re-extract" in report["reason"]
    assert pipeline.table().lines("status") == [f"paid {day}" for day in (D1, D2, D3, D4)]


def test_ods_day_that_was_never_merged_does_not_expire(lalian, pipeline, source):
    foreign = lalian.write("warehouse/ods/orders/dt=2020-01-01/part-0", "kept\n")
    pipeline.configure(ORDERS, top={"ods": {"keep_days": 1}})
    lalian("run", "--from", D1, "--to", D2)
    assert pipeline.ods_days() == ["2020-01-01", D2]
    assert foreign.read_text() == "kept\n"


def test_folder_with_another_spelling_of_a_day_is_left_alone(lalian, pipeline, source):
    foreign = lalian.write("warehouse/ods/orders/dt=20260301/part-0", "kept\n")
    pipeline.configure(ORDERS, top={"ods": {"keep_days": 1}})
    lalian("run", "--from", D1, "--to", D3)
    assert (pipeline.ods_days(), foreign.exists()) == ([D3, "20260301"], True)


def test_warehouse_ods_and_zipper_may_each_be_placed(lalian, pipeline, source):
    placed = {**ORDERS, "name": "placed", "source": "orders", "ods": "raw", "zipper": "history"}
    pipeline.configure(ORDERS, placed, top={"warehouse": "lake"})
    pipeline.run(D1)
    folders = {str(file.parent.relative_to(lalian.folder)) for file in lalian.folder.rglob("*.parquet")}
    assert folders == {f"lake/ods/orders/dt={D1}", "lake/dws/orders_zip", f"raw/dt={D1}", "history"}


def test_export_follows_runs_and_fixes_and_comes_back_if_lost(lalian, pipeline, source):
    export = lalian.folder / "out"
    pipeline.configure({**ORDERS, "columns": ["id", "status"], "export": {"path": "out"}})
    pipeline.run(D1)
    assert text_in(export) == [f"1\tunpaid\t{D1}\t9999-12-31"]
    pipeline.run(D2)
    source.execute("update orders set status = 'paid'")
    lalian("verify", "--fix")
    fixed = [f"1\tpaid\t{D2}\t9999-12-31", f"1\tunpaid\t{D1}\t{D1}"]
    assert text_in(export) == fixed
    shutil.rmtree(export)
    lalian("run", "--to", D2)
    assert text_in(export) == fixed


def test_export_follows_a_table_that_is_built_anew_in_as_many_commits(lalian, pipeline, source):
    pipeline.configure({**ORDERS, "columns": ["id", "status"], "export": {"path": "out"}})
    pipeline.run(D1)
    shutil.rmtree(pipeline.table().path)
    source.execute("update orders set status = 'paid'")
    pipeline.run(D1, "--re-extract")
    assert text_in(lalian.folder / "out") == [f"1\tpaid\t{D1}\t9999-12-31"]


def test_export_that_fails_fails_the_run_and_is_made_up_for(lalian, pipeline, source):
    source.execute("update orders set status = 'two\\nlines'")
    table = {**ORDERS, "columns": ["id", "status"]}
    pipeline.configure({**table, "export": {"path": "out"}})
    lalian.refuses("run", "--to", D1, naming=["export", "status"])
    assert pipeline.table().days() == [D1]
    pipeline.configure({**table, "export": {"path": "out", "replace_delimiters": " "}})
    lalian("run", "--to", D1)
    assert text_in(lalian.folder / "out") == [f"1\ttwo lines\t{D1}\t9999-12-31"]


def told(lalian, day):
    """Takes the SQL that `HOOK` was given."""
    file = lalian.folder / f"orders.{day}.sql"
    sql = file.read_text(encoding="utf-8").lower().replace("`", "")
    file.unlink()
    return sql


def partitions(sql, verb):
    statements = [statement for statement in sql.split(";") if f" {verb} if " in statement]
    return re.findall(r"partition \(dt ?= ?'([\d-]+)'\)", "".join(statements))


def test_hook_is_told_of_new_tables_partitions_and_columns_and_of_expired_days(lalian, pipeline, source):
    pipeline.configure(ORDERS, top={"after_commit": HOOK, "hive_database": "dw", "ods": {"keep_days": 2}})
    pipeline.run(D1)
    first = told(lalian, D1)
    assert re.findall(r"create external table if not exists (\S+)", first) == ["dw.ods_orders", "dw.orders_zip"]
    assert partitions(first, "add") == [D1]

    source.execute("alter table orders add column channel varchar(9)")
    lalian("run", "--to", D3)
    second = told(lalian, D3)
    assert (partitions(second, "add"), partitions(second, "drop")) == ([D2, D3], [D1])
    assert second.count("channel") == 2

    lalian("run", "--to", D3)
    assert list(lalian.folder.glob("*.sql")) == []


def test_hook_gets_its_sql_twice_over_and_neither_the_password_nor_stdout(lalian, pipeline, source):
    hook = 'cmp - "$LALIAN_SQL_FILE" && echo "password: ${MYSQL_PWD:-none}"'
    pipeline.configure(ORDERS, top={"after_commit": hook})
    outcome = pipeline.run(D1, "--json")
    assert outcome.json()["status"] == "merged"
    assert "password: none" in outcome.stderr


def test_hook_that_failed_is_repeated_with_all_that_it_missed(lalian, pipeline, source):
    pipeline.configure(ORDERS, top={"after_commit": f"{HOOK}; test ! -e down"})
    pipeline.run(D1)
    down = lalian.write("down", "")
    lalian.refuses("run", "--to", D2, naming=["after_commit", "merged"])
    assert pipeline.table().days() == [D1, D2]
    missed = told(lalian, D2)
    lalian.refuses("run", "--to", D2, naming=["after_commit"])
    assert told(lalian, D2) == missed
    down.unlink()
    lalian("run", "--to", D3)
    assert partitions(told(lalian, D3), "add") == [D2, D3]


def test_hook_is_told_of_the_days_before_one_that_failed(lalian, pipeline, source):
    source.execute("alter table orders drop primary key")
    source.put("orders", [(2, status, f"{D3} 10:00:00", None) for status in ("one", "other")])
    pipeline.configure(ORDERS, top={"after_commit": HOOK})
    lalian.refuses("run", "--from", D1, "--to", D3, naming=[D3])
    assert partitions(told(lalian, D2), "add") == [D1, D2]
