"""After `erase`, and at every moment under a `mask`, no file that lalian wrote has the person's values."""

import os
import pty
import shutil
from pathlib import Path

import pytest

from support.runner import finish, wait_until
from support.search import SECRET, files_holding, hashed
from support.servers import on_mysql_alone
from support.table import OPEN

D1, D2, D3, D4 = (f"2026-03-0{day}" for day in range(1, 5))
ANN, ANNS_PHONES, BO = "ann@example.org", ["13800000001", "13800000002"], "bo@example.org"
BY_PHONE = ["--where", f"phone={ANNS_PHONES[0]}"]
USERS = {"name": "users", "key": ["mail"], "modified": "modified", "key_scan": True, "max_delete": 1.0}
ORDERS = {"name": "orders", "key": ["id"], "modified": "modified"}


@pytest.fixture
def people(table):
    """Ann's key is first in its files. She is also in notes, replaced files, and a tail that was appended in place."""
    header = "mail,phone,seen"
    table.merge(D1, [header, f"{ANN},{ANNS_PHONES[0]},1", f"{BO},7,1"], "--key", "mail", "--ignore", "seen")
    table.merge(D2, [header, f"{ANN},{ANNS_PHONES[0]},2"])
    table.merge(D3, [header, f"{ANN},{ANNS_PHONES[1]},3"], "--in-place")
    table.merge(D4, [header, f"{BO},8,4"])
    return table


def test_erased_key_is_in_no_file_and_cannot_come_back(people):
    assert {name.split("/")[1] for name in files_holding(people.path, ANN) if "/" in name} == {
        "commits",
        "notes",
        "retired",
    }
    outcome = people.run("erase", *BY_PHONE, "--yes", "--json")
    assert (outcome.json()["keys"], outcome.json()["rows"]) == (1, 2)
    assert "backups" in outcome.stderr
    assert files_holding(people.path, ANN, *ANNS_PHONES) == []
    assert people.lines() == [f"{BO},7,1,{D1},{D3}", f"{BO},8,4,{D4},{OPEN}"]
    people.refuses("undo", people.path, naming=["cannot be undone"])
    people.run("check")


def test_erased_columns_leave_the_rows(people):
    people.run("erase", "--where", f"mail={ANN}", "--columns", "phone", "--yes")
    assert files_holding(people.path, *ANNS_PHONES) == []
    assert people.lines(where=f"mail = '{ANN}'") == [f"{ANN},,1,{D1},{OPEN}"]


def test_values_that_only_undo_could_reach_go_too(people):
    people.run("rollback", "--to", "2025-01-01")
    assert people.run("erase", *BY_PHONE, "--yes", "--json").json()["keys"] == 0
    assert files_holding(people.path, ANN, *ANNS_PHONES) == []


def test_values_of_a_dropped_column_go_too(people):
    people.run("alter", "--drop", "phone")
    people.refuses("erase", people.path, *BY_PHONE, "--yes", naming=["dropped", "another column"])
    people.run("erase", "--where", f"mail={ANN}", "--columns", "phone", "--yes")
    assert (files_holding(people.path, *ANNS_PHONES), len(people.lines())) == ([], 2)


def test_plain_value_that_looks_like_a_hash_is_found(lalian, table):
    token = "ab" * 32
    lalian.env["LALIAN_MASK_KEY"] = SECRET
    table.merge(D1, ["id,token", f"1,{token}", "2,x", "3,y"], "--key", "id")
    table.run("alter", "--mask", "token=hash")
    for value in (token, hashed("x")):
        table.run("erase", "--where", f"token={value}", "--yes")
    assert table.lines("id") == ["3"]


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        (BY_PHONE, ["keys 1, rows 2", "--yes"]),
        (["--where", "fone=1", "--yes"], ["fone", "phone"]),
        (["--where", "phone=", "--yes"], ["no value"]),
        ([*BY_PHONE, "--columns", "mail", "--yes"], ["mail", "--key"]),
    ],
    ids=" ".join,
)
def test_unconfirmed_or_bad_request_erases_nothing(people, flags, naming):
    people.refuses("erase", people.path, *flags, naming=naming)


@pytest.mark.parametrize(("answer", "code", "rows"), [(b"yes\n", 0, 2), (b"\n", 1, 4)])
def test_terminal_is_asked_first(lalian, people, answer, code, rows):
    keyboard, terminal = pty.openpty()
    process = lalian.start("erase", people.path, *BY_PHONE, stdin=terminal, stderr=terminal)
    os.close(terminal)
    screen = b""
    while b"Type yes" not in screen:
        screen += os.read(keyboard, 4096)
    assert b"keys 1, rows 2" in screen
    os.write(keyboard, answer)
    assert (finish(process).code, len(people.lines())) == (code, rows)
    os.close(keyboard)


@pytest.fixture
def shop(database):
    database.execute("create table users (mail varchar(50) primary key, phone char(11), modified datetime)")
    database.execute("create table orders (id int primary key, mail varchar(50), phone char(11), modified datetime)")
    database.execute("create table goods (id int primary key)")
    database.put("users", [(ANN, ANNS_PHONES[0], f"{D1} 09:00"), (BO, "7", f"{D1} 09:00")])
    database.put("orders", [(1, ANN, ANNS_PHONES[0], f"{D1} 09:00"), (2, BO, "7", f"{D1} 09:00")])
    return database


def delete_ann(shop):
    for name in ("users", "orders"):
        shop.execute(f"delete from {name} where mail = %s", ANN)


def change_phone(shop, day, phone):
    for name in ("users", "orders"):
        shop.execute(f"update {name} set phone = %s, modified = '{day} 09:00' where mail = %s", phone, ANN)


@on_mysql_alone
@pytest.mark.parametrize("ods", ["parquet", "text"])
def test_person_leaves_every_table_day_and_export_of_a_pipeline(lalian, pipeline, shop, ods):
    export = {"path": "warehouse/export", "compress": "gzip"}
    tables = [USERS | {"export": export}, ORDERS, {"name": "goods", "key": ["id"]}]
    pipeline.configure(*tables, top={"ods": {"format": ods}})
    pipeline.night_after(D1)
    change_phone(shop, D2, ANNS_PHONES[1])
    pipeline.night_after(D2)
    pipeline.run(D2, "--re-extract")
    shop.execute("update users set phone = '13800000003', modified = modified where mail = %s", ANN)
    lalian("verify", "--fix")
    # A renamed column holds the merges, so a whole day waits in ODS, and then a day with its scanned keys.
    shop.execute("alter table users rename column phone to mobile")
    pipeline.night_after(D3, code=1)
    pipeline.night_after(D4, code=1)
    places = " ".join(files_holding(pipeline.warehouse, ANN))
    for place in ("export/", "_lalian_replaced", "_lalian_keys", "_lalian_fix", f"users/dt={D3}/part"):
        assert place in places

    erase = ["erase", "--where", f"mail={ANN}", "--yes", "--json"]
    pipeline.table("users").refuses(*erase, naming=["users", "MySQL still has", "--force"])
    delete_ann(shop)
    reports = lalian(*erase).json_lines()
    assert [(report["table"], report["keys"], report["rows"]) for report in reports] == [
        ("users", 1, 2),
        ("orders", 1, 2),
    ]
    assert files_holding(pipeline.warehouse, ANN, "1380000000") == []

    lalian("alter", "users", "--rename", "phone=mobile")
    lalian("run", "--from", D1)
    assert files_holding(pipeline.warehouse, ANN, "1380000000") == []
    assert pipeline.table("users").slice(D4) == shop.lines("users")
    assert pipeline.table("orders").slice(D4) == shop.lines("orders")
    lalian("check")


@on_mysql_alone
def test_orders_stay_without_their_personal_columns(lalian, pipeline, shop):
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    change_phone(shop, D2, ANNS_PHONES[1])
    pipeline.night_after(D2)
    erase = ["erase", "orders", "--where", f"mail={ANN}", "--columns", "mail,phone", "--yes"]
    shop.execute("update orders set mail = null where id = 1")
    pipeline.table().refuses(*erase, naming=["MySQL still has"])
    shop.execute("update orders set phone = null where id = 1")
    lalian(*erase)
    rows = pipeline.table().lines()
    assert pipeline.table().lines("mail, phone, start_time", "id = 1") == [f",,{D1}", f",,{D2}"]
    lalian("run", "--from", D1)
    assert (pipeline.table().lines(), files_holding(pipeline.warehouse, ANN, *ANNS_PHONES)) == (rows, [])


@on_mysql_alone
def test_force_erases_without_asking_the_source(lalian, pipeline, shop):
    pipeline.configure(USERS)
    pipeline.night_after(D1)
    shop.execute("drop table users")
    lalian.refuses("erase", *BY_PHONE, "--yes", naming=["cannot be asked", "--force"])
    lalian("erase", *BY_PHONE, "--yes", "--force")
    assert files_holding(pipeline.warehouse, ANN) == []


@on_mysql_alone
@pytest.mark.parametrize("fate", ["undone", "lost"])
def test_erasure_reaches_what_a_table_left_behind(lalian, pipeline, shop, fate):
    pipeline.configure(ORDERS | {"export": {"path": "warehouse/export"}})
    pipeline.night_after(D1)
    if fate == "undone":
        lalian("undo", "orders")
    else:
        shutil.rmtree(pipeline.table().path)
    delete_ann(shop)
    assert "export" in lalian("erase", *BY_PHONE, "--yes").stderr
    assert files_holding(pipeline.warehouse, ANN) == []
    pipeline.night_after(D2)
    assert pipeline.table().lines("mail, start_time") == [f"{BO},{D1}"]
    assert "export/" in " ".join(files_holding(pipeline.warehouse, BO))


@on_mysql_alone
def test_export_that_cannot_be_written_anew_is_removed_and_stops_no_erasure(lalian, pipeline, shop):
    pipeline.configure(USERS | {"export": {"path": "warehouse/export"}}, ORDERS)
    pipeline.night_after(D1)
    shop.execute(f"update users set phone = 'a\tb', modified = '{D2} 09:00' where mail = %s", BO)
    pipeline.night_after(D2, code=1)
    theirs = pipeline.warehouse / "export" / ".notes"
    theirs.write_text("not lalian's")
    delete_ann(shop)
    assert "is removed until a run" in lalian("erase", *BY_PHONE, "--yes").stderr
    assert (files_holding(pipeline.warehouse, ANN), list(theirs.parent.iterdir())) == ([], [theirs])
    theirs.unlink()
    assert "export.replace_delimiters" in lalian("alter", "users", "--retire", "phone").stderr


@on_mysql_alone
def test_deletes_under_an_older_key_lose_the_person_too(lalian, pipeline, shop):
    by_mail = ORDERS | {"key": ["mail"], "key_scan": True, "max_delete": 1.0}
    pipeline.configure(by_mail)
    pipeline.night_after(D1)
    shop.execute(f"update orders set mail = 'ann@example.net', phone = '', modified = '{D2} 09:00' where id = 1")
    pipeline.night_after(D2)
    shop.execute("delete from orders")
    pipeline.night_after(D3)
    lalian("alter", "orders", "--key", "id")
    pipeline.configure(by_mail | {"key": ["id"]})
    lalian("erase", *BY_PHONE, "--yes")
    assert files_holding(pipeline.warehouse, "ann@") == []
    assert "_lalian_deletes" in " ".join(files_holding(pipeline.ods(D3), BO))


@on_mysql_alone
def test_column_that_may_have_been_renamed_is_not_half_erased(lalian, pipeline, shop):
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    shop.execute("alter table orders rename column phone to mobile")
    erase = ["erase", "--where", "id=1", "--columns", "phone", "--yes"]
    advice = ["`lalian alter orders --rename phone=mobile`"]
    pipeline.table().refuses(*erase, naming=advice)
    pipeline.night_after(D2, code=1)
    pipeline.table().refuses(*erase, "--force", naming=advice)
    lalian("alter", "orders", "--rename", "phone=mobile")
    lalian(*erase, "--force")
    assert files_holding(pipeline.warehouse, ANNS_PHONES[0]) == []


def spilled(process):
    """The content of the temporary files that a process has open, which have no names."""
    links = Path(f"/proc/{process.pid}/fd").iterdir()
    return [link.read_bytes() for link in links if link.readlink().parent.name == "scratch"]


@on_mysql_alone
def test_masked_values_touch_no_disk_at_any_moment(lalian, pipeline, shop):
    many = [(f"user{number:06}@example.org", f"139{number:08}", f"{D1} 09:00") for number in range(150_000)]
    shop.put("users", many)
    (lalian.folder / "scratch").mkdir()
    lalian.env |= {"LALIAN_MASK_KEY": SECRET, "TMPDIR": str(lalian.folder / "scratch")}
    pipeline.configure(USERS | {"mask": {"mail": "hash", "phone": "keep(3,4)"}}, top={"ods": {"format": "text"}})
    process = lalian.start("run", "--date", D1, "--memory", "64MB")
    seen = set()

    def has_ended():
        try:
            contents = [("spill", content) for content in spilled(process)]
            contents += [("ods", file.read_bytes()) for file in pipeline.warehouse.glob("ods/**/part-*")]
        except OSError:
            contents = []
        for place, content in contents:
            assert b"example.org" not in content
            assert b"13900012345" not in content
            seen.update([place] * (b"****" in content))
        return process.poll() is not None

    wait_until(has_ended)
    assert (finish(process).code, seen) == (0, {"spill", "ods"})
    assert files_holding(lalian.folder, "example.org", "13900012345", SECRET) == []


@on_mysql_alone
def test_hashes_join_across_tables_and_deletes_verification_and_erasure_follow_them(lalian, pipeline, shop):
    lalian.write("mask.key", f"{SECRET}\n")
    mask = {"mask": {"mail": "hash", "phone": "keep(3,4)"}}
    pipeline.configure(USERS | mask, ORDERS | mask, top={"mask_key_file": "mask.key"})
    pipeline.night_after(D1)
    assert pipeline.table("users").lines("mail, phone") == pipeline.table("orders").lines("mail, phone")
    assert pipeline.table("orders").lines("mail, phone", "id = 1") == [f"{hashed(ANN)},138****0001"]
    shop.execute("delete from users where mail = %s", ANN)
    pipeline.night_after(D2)
    assert pipeline.table("users").slice(D2, "mail") == [hashed(BO)]
    lalian("verify")
    assert files_holding(pipeline.warehouse, ANN, ANNS_PHONES[0]) == []

    lalian.refuses("erase", "users", *BY_PHONE, "--yes", naming=["phone", "stars"])
    lalian("erase", "users", "--where", f"mail={ANN}", "--yes")
    assert [name for name in files_holding(pipeline.warehouse, hashed(ANN)) if "orders" not in name] == []
    lalian.write("mask.key", "another")
    lalian.set_clock(f"{D4} 00:10:00")
    pipeline.refuses_run(D3, naming=["mail", "another secret"])


@on_mysql_alone
def test_mask_that_comes_late_holds_the_merges_until_alter_purges_the_past(lalian, pipeline, shop):
    lalian.env["LALIAN_MASK_KEY"] = SECRET
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    pipeline.configure(ORDERS | {"mask": {"phone": "hash"}})
    change_phone(shop, D2, ANNS_PHONES[1])
    assert "`lalian alter orders --mask phone=hash`" in pipeline.night_after(D2, code=1).stderr
    assert files_holding(pipeline.warehouse, ANNS_PHONES[1]) == []
    lalian("alter", "orders", "--mask", "phone=hash")
    assert files_holding(pipeline.warehouse, *ANNS_PHONES) == []
    lalian("run", "--from", D1)
    assert pipeline.table().lines("phone") == sorted(map(hashed, [*ANNS_PHONES, "7"]))


@on_mysql_alone
def test_mask_of_a_misspelt_column_lets_nothing_out(pipeline, shop):
    pipeline.configure(ORDERS | {"mask": {"fone": "keep(3,4)"}})
    pipeline.refuses_run(D1, naming=["fone"])


@on_mysql_alone
def test_masked_column_is_not_read_under_a_name_that_the_table_does_not_know(lalian, pipeline, shop):
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    lalian("alter", "orders", "--mask", "phone=keep(3,4)")
    shop.execute("alter table orders rename column phone to mobile")
    assert "`lalian alter orders --rename phone=mobile`" in pipeline.night_after(D2, code=1).stderr
    assert files_holding(pipeline.warehouse, ANNS_PHONES[0]) == []
    lalian("alter", "orders", "--rename", "phone=mobile")
    lalian("run")
    assert (pipeline.table().days(), files_holding(pipeline.warehouse, ANNS_PHONES[0])) == ([D1, D2], [])


@on_mysql_alone
def test_rebuild_under_a_new_mask_masks_the_old_days(lalian, pipeline, shop):
    lalian.env["LALIAN_MASK_KEY"] = SECRET
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    shutil.rmtree(pipeline.table().path)
    pipeline.configure(ORDERS | {"mask": {"phone": "hash"}})
    pipeline.night_after(D2)
    assert files_holding(pipeline.warehouse, ANNS_PHONES[0]) == []
    lalian("run", "--from", D1)
    assert pipeline.table().lines("phone") == sorted(map(hashed, [ANNS_PHONES[0], "7"]))


@on_mysql_alone
@pytest.mark.parametrize("kind", ["decimal(12,2)", "string"])
def test_hashed_key_stays_one_key_through_changes_of_type(lalian, pipeline, shop, kind):
    lalian.env["LALIAN_MASK_KEY"] = SECRET
    shop.execute("alter table orders modify id decimal(9,1)")
    pipeline.configure(ORDERS)
    pipeline.night_after(D1)
    lalian("alter", "orders", "--retype", f"id={kind}")
    lalian("alter", "orders", "--mask", "id=hash")
    if kind != "string":
        shop.execute("alter table orders modify id decimal(14,3)")
    change_phone(shop, D2, ANNS_PHONES[1])
    pipeline.night_after(D2)
    lalian("run", "--from", D1)
    assert (len(pipeline.table().slice(D2)), len(pipeline.table().lines())) == (2, 3)
    lalian("verify")
