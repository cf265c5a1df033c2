"""`alter` and `expire` on a table that is merged by hand. The model in tests/model holds their law."""

import pytest

from support.rows import query
from support.search import SECRET, files_holding, hashed
from support.table import OPEN, Table

D1, D2, D3, D4, D5 = (f"2026-03-0{day}" for day in range(1, 6))
HEADER = "id,status,money,seen"


@pytest.fixture
def shop(table):
    """Order 1 is paid on the 3rd, and is seen every day."""
    table.merge(D1, [HEADER, "1,0,9.5,a", "2,0,20,a"], "--key", "id", "--types", "id=int,status=int,money=double")
    table.merge(D2, [HEADER, "1,0,9.5,b", "2,0,20,a"])
    table.merge(D3, [HEADER, "1,1,9.5,c"])
    return table


def test_renamed_column_keeps_its_history_and_both_names_merge(shop):
    before = shop.lines()
    report = shop.run("alter", "--rename", "money=pay_amount", "--rename", "END_TIME=valid_to", "--json").json()
    assert report == {"rows_before": 4, "rows_after": 4, "warnings": []}
    assert list(shop.types()) == ["id", "status", "pay_amount", "seen", "start_time", "valid_to"]
    shop.merge(D4, ["id,status,pay_amount,seen", "1,1,9.5,c"])
    shop.merge(D2, [HEADER, "1,0,9.5,b", "2,0,20,a"])
    assert shop.lines() == before
    shop.refuses_merge(D5, [f"{HEADER},pay_amount", "1,1,1,c,2"], naming=["money", "pay_amount"])
    shop.run("check")


def test_only_a_retired_column_may_be_missing(shop):
    shop.refuses_merge(D4, ["id,status,money", "2,1,20"], naming=["seen", "lalian alter"])
    shop.run("alter", "--retire", "seen")
    shop.merge(D4, ["id,status,money", "2,1,20"])
    assert shop.lines("status, seen", "id = 2") == ["0,a", "1,"]
    shop.refuses_merge(D5, ["id,status,pay_amount", "2,1,20"], naming=["lacks money"])


def test_dropped_column_leaves_history_and_later_input(shop):
    shop.run("alter", "--drop", "seen")
    shop.merge(D4, [HEADER, "1,1,9.5,d"])
    assert shop.lines() == [f"1,0,9.5,{D1},{D2}", f"1,1,9.5,{D3},{OPEN}", f"2,0,20.0,{D1},{OPEN}"]


def test_ignoring_and_tracking_again_lose_nothing(shop):
    before = shop.lines()
    shop.run("alter", "--ignore", "seen")
    assert shop.lines("seen, start_time", "id = 1") == [f"a,{D1}", f"c,{D3}"]
    shop.run("alter", "--track", "seen")
    assert shop.lines() == before


def test_retyped_column_takes_input_of_its_old_type_and_its_new_one(shop):
    shop.run("alter", "--retype", "money=decimal(8,2)", "--retype", "status=string")
    assert (shop.types()["money"], shop.types()["status"]) == ("DECIMAL(8,2)", "VARCHAR")
    old = shop.lalian.folder / "old.parquet"
    query(f"copy (select 1 id, 1 status, 9.5::double money, 'c' seen) to '{old}'")
    assert shop.merge(D4, old, "--json").json()["unchanged"] == 1
    shop.merge(D5, [HEADER, "1,refunded,9.50,c"])
    assert shop.slice(D5) == ["1,refunded,9.50,c", "2,0,20.00,a"]


def test_new_key_keeps_every_slice_and_fixes_the_days_so_far(shop):
    slices = [shop.slice(day) for day in (D1, D2, D3)]
    shop.run("alter", "--key", "money")
    assert [shop.slice(day) for day in (D1, D2, D3)] == slices
    shop.refuses_merge(D3, [HEADER], naming=[D3, "another key"])
    shop.merge(D4, [HEADER, "7,0,20,a"])
    assert shop.shown("--key", "20") == [f"2,0,20.0,a,{D1},{D3}", f"7,0,20.0,a,{D4},{OPEN}"]


@pytest.mark.parametrize(
    ("flags", "naming"),
    [
        (["--drop", "monye"], ["monye", "money"]),
        (["--rename", "money=Status"], ["status", "taken"]),
        (["--rename", "money=start_time"], ["start_time", "taken"]),
        (["--rename", "money=a", "--rename", "Money=b"], ["Money", "twice"]),
        (["--rename", "money="], ["name"]),
        (["--retype", "money=int"], ["money", "9.5", 'id="1"']),
        (["--retype", "seen=date"], ["seen", 'id="1"']),
        (["--retype", "money=cash"], ["cash"]),
        (["--drop", "id"], ["id", "--key"]),
        (["--retire", "id"], ["id", "--key"]),
        (["--ignore", "id"], ["id", "key"]),
        (["--ignore", "seen", "--track", "seen"], ["seen", "both"]),
        (["--key", "status"], ['status="0"', D1]),
        (["--mask", "id=keep(1,1)"], ["id", "--key"]),
        (["--mask", "seen=stars"], ["stars", "keep(3,4)"]),
        (["--mask", "seen=hash"], ["LALIAN_MASK_KEY"]),
        (["--mask", "seen=keep(1,1)", "--retype", "seen=int"], ["seen", "int"]),
    ],
    ids=" ".join,
)
def test_bad_request_is_refused_by_name_and_changes_nothing(shop, flags, naming):
    outcome = shop.refuses("alter", shop.path, *flags, naming=[])
    assert [text for text in naming if text.lower() not in outcome.stderr.lower()] == [], outcome.stderr


def test_key_that_was_ever_null_is_refused_with_its_day(shop):
    shop.merge(D4, [HEADER, "2,0,,a"])
    shop.refuses("alter", shop.path, "--key", "money", naming=["money", "NULL", D4, 'id="2"'])


def test_change_that_would_make_two_keys_one_is_refused_even_if_they_never_met(table):
    table.merge(D1, ["id,v", "1.0,a"], "--key", "id")
    table.merge(D2, ["id,v", "1.00,b"], "--snapshot", "--allow-mass-delete")
    table.refuses("alter", table.path, "--retype", "id=decimal(5,2)", naming=["two keys", "1.00"])


@pytest.mark.parametrize("command", [["alter", "--ignore", "seen"], ["expire", "--before", D3]], ids=" ".join)
def test_dry_run_foretells_the_change_and_undo_takes_it_back(shop, command):
    files, rows = shop.fingerprint(), shop.lines()
    foretold = shop.run(*command, "--dry-run", "--json").json()
    assert shop.fingerprint() == files
    assert shop.run(*command, "--json").json() == foretold
    assert shop.lines() != rows
    assert shop.run("undo", "--json").json()["undone"] == command[0]
    assert shop.lines() == rows


def test_mask_purges_the_plain_values_and_masks_later_input(lalian, table):
    mail, card = "ann@example.org", "110101199003074518"
    lalian.env["LALIAN_MASK_KEY"] = SECRET
    table.merge(D1, ["mail,card", f"{mail},{card}", "bo@example.org,1234567", "cy@example.org,"], "--key", "mail")
    table.merge(D2, ["mail,card", f"{mail},{card[:5]}00000{card[10:]}"])
    table.run("alter", "--mask", "mail=hash", "--mask", "card=keep(3,4)")
    table.merge(D3, ["mail,card", f"{mail},{card}"])
    cards = {mail: "110***********4518", "bo@example.org": "*******", "cy@example.org": ""}
    assert table.lines() == sorted(f"{hashed(key)},{stars},{D1},{OPEN}" for key, stars in cards.items())
    assert files_holding(table.path, mail, card, SECRET) == []
    lalian.env["LALIAN_MASK_KEY"] = "another"
    table.refuses_merge(D4, ["mail,card", f"{mail},1"], naming=["mail", "another secret"])


@pytest.mark.parametrize(
    ("kind", "typed", "plain"),
    [
        ("decimal(8,2)", "9.5", "9.5"),
        ("decimal(8,2)", "100", "100"),
        ("int", "007", "7"),
        ("double", "20", "20.0"),
        ("date", "2026/3/1", D1),
        ("timestamp", "2026-03-01T09:00", f"{D1} 09:00:00"),
    ],
)
def test_key_has_one_hash_however_its_text_is_spelt(lalian, table, kind, typed, plain):
    lalian.env["LALIAN_MASK_KEY"] = SECRET
    table.merge(D1, ["id,v", f"{typed},a"], "--key", "id", "--types", f"id={kind}")
    table.run("alter", "--mask", "id=hash")
    table.merge(D2, ["id,v", f"{typed},a"])
    assert table.lines() == [f"{hashed(plain)},a,{D1},{OPEN}"]
    assert table.run("erase", "--where", f"id={plain}", "--yes", "--json").json()["keys"] == 1


def test_expire_keeps_the_slices_from_its_day_on_and_refuses_earlier_ones(shop):
    slices = [shop.slice(day) for day in (D2, D3)]
    report = shop.run("expire", "--before", D2, "--json").json()
    assert report == {"before": D2, "rows_removed": 1, "notes_removed": 1, "warnings": []}
    assert [shop.slice(day) for day in (D2, D3)] == slices
    shop.refuses("show", shop.path, "--as-of", D1, naming=[D2, "expired"])
    shop.refuses("sql", shop.path, "--as-of", D1, naming=[D2, "expired"])
    shop.refuses("diff", shop.path, D1, D3, naming=[D2, "expired"])
    shop.refuses_merge(D1, [HEADER], naming=["expired"])
    shop.refuses("expire", shop.path, "--before", "2062-03-01", naming=["2062-03-01", "yet to come"])
    shop.merge(D3, [HEADER, "1,2,9.5,c"])
    assert shop.slice(D3, "status") == ["0", "2"]


def test_expiring_notes_frees_their_space_and_touches_no_row(lalian):
    table = Table(lalian, "repeated")
    for day in (D1, D2, D3, D4):
        table.merge(day, ["id,v", *(f"{number},a" for number in range(100))], "--key", "id")
    files = table.files()
    assert table.run("expire", "--before", D4, "--notes-only").stdout.endswith("rows removed 0, notes removed 200\n")
    assert (table.files(), len(list(table.path.glob("_lalian/notes/*")))) == (files, 1)
    assert len(table.shown("--as-of", D1)) == 100
