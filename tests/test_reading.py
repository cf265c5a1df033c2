"""What commands print: `show`, `log`, `diff`, `--json`, `--dry-run`, and usage."""

import os
import pty
import re
import unicodedata
from contextlib import suppress

import pytest

from support import tutorial
from support.rows import csv_text
from support.runner import finish
from support.table import counts

KEY = ("--key", "id")


def test_show_gives_the_open_rows_by_default(orders):
    assert orders.shown() == [line for line in tutorial.ZIPPER if line.endswith("9999-12-31")]


def test_show_all_gives_every_version_by_key_then_start(orders):
    printed = orders.run("show", "--all", "--format", "csv")
    assert printed.stdout == csv_text(f"{tutorial.HEADER},start_time,end_time", *tutorial.ZIPPER)
    assert printed.stderr == ""


@pytest.mark.parametrize("day", ["2026-02-28", *tutorial.DAYS, "2027-01-01"])
def test_show_as_of_gives_the_slice_that_sql_gives(orders, day):
    assert orders.shown("--as-of", day) == orders.slice(day, "*")


def test_show_key_gives_that_keys_history(orders):
    assert orders.shown("--key", "30002") == tutorial.ZIPPER[2:4]
    assert orders.shown("--key", "30002", "--as-of", "2026-03-01") == tutorial.ZIPPER[2:3]
    assert orders.shown("--key", "39999") == []


def test_show_gives_only_the_columns_and_rows_that_are_asked_for(orders):
    assert orders.shown("--all", "--columns", "END_TIME,order_id", "--limit", "2") == [
        "2026-03-02,30001",
        "9999-12-31,30001",
    ]
    assert orders.run("show", "--columns", "pay_id", "--limit", "1", "--json").json() == {"pay_id": "40004"}
    assert orders.run("show", "--columns", "order_id", "--limit", "0").stdout.split() == ["order_id", "--------"]
    orders.refuses("show", orders.path, "--columns", "price", naming=["price", "order_money"])


def test_long_cells_are_cut_on_a_terminal_alone(lalian, table):
    table.merge("2026-03-01", ["id,text", f"1,{'茶' * 4000}"], *KEY)
    assert "茶" * 4000 in table.run("show").stdout
    screen, terminal = pty.openpty()
    assert finish(lalian.start("show", table.path, stdout=terminal)).code == 0
    assert f"{'茶' * 29}…" in os.read(screen, 4096).decode().split()
    os.close(terminal)
    os.close(screen)


def test_composite_key_takes_one_value_per_column(table):
    table.merge("2026-03-01", ["shop,item", '"a,b",7', '"a,b",8', "c,7"], "--key", "shop,item", "--types", "item=int")
    assert table.shown("--key", "a,b", "--key", "007") == ['"a,b",7,2026-03-01,9999-12-31']


def test_show_as_json_lines_keeps_nulls_digits_and_text(table):
    load = ["id,name,price,note", '007,"茶 ""特级""",900719925474099300.10,']
    table.merge("2026-03-01", load, *KEY, "--types", "price=decimal(20,2)")
    printed = table.run("show", "--format", "jsonl")
    (row,) = printed.json_lines()
    assert list(row) == ["id", "name", "price", "note", "start_time", "end_time"]
    assert (row["id"], row["name"], row["note"], row["end_time"]) == ("007", '茶 "特级"', None, "9999-12-31")
    assert "900719925474099300.10" in printed.stdout


def test_show_for_a_spreadsheet_marks_the_encoding_and_disarms_formulas(table):
    table.merge("2026-03-01", ["id,note", "1,=1+1"], *KEY)
    printed = table.run("show", "--format", "csv", "--spreadsheet").stdout
    assert printed.startswith("\ufeffid,")
    assert "'=1+1" in printed


def screen_column(line, text):
    before = line[: line.index(text)]
    return sum(2 if unicodedata.east_asian_width(character) in "WF" else 1 for character in before)


def test_columns_line_up_after_chinese_text(table):
    table.merge("2026-03-01", ["id,名称", "1,tea", "2,西湖龙井（特级）", "3,茶 tea 🍵"], *KEY)
    lines = table.run("show").stdout.splitlines()
    (heading,) = (screen_column(line, "start_time") for line in lines if "start_time" in line)
    assert [screen_column(line, "2026-03-01") for line in lines if "9999-12-31" in line] == [heading] * 3


def test_show_ends_quietly_when_its_reader_goes_away(lalian, table):
    table.merge("2026-03-01", ["id", *map(str, range(50_000))], *KEY)
    process = lalian.start("show", table.path, "--format", "csv")
    assert process.stdout.readline() == b"id,start_time,end_time\n"
    process.stdout.close()
    assert finish(process).stderr == ""


@pytest.fixture
def shop(table):
    """Its second day has one new, two changed, three unchanged and four deleted keys, after a gap of three days."""
    table.merge("2026-03-01", ["id,price,stock,name", *(f"sku{number},1,1,x" for number in range(1, 10))], *KEY)
    return table


SECOND_DAY = [
    "id,price,stock,name",
    *["sku0,1,1,x", "sku1,2,1,x", "sku2,2,0,x"],
    *["sku3,1,1,x", "sku4,1,1,x", "sku5,1,1,x"],
]


def test_merge_json_counts_each_kind_of_change(shop):
    summary = shop.merge("2026/3/5", SECOND_DAY, "--snapshot", "--json").json()
    assert (summary["day"], summary["kind"], summary["dropped_null_keys"]) == ("2026-03-05", "snapshot", 0)
    assert counts(summary) == (6, 1, 2, 3, 4)


def test_dry_run_counts_changes_by_column_and_writes_nothing(shop):
    before = sorted(shop.path.rglob("*")), shop.fingerprint()
    summary = shop.merge("2026-03-05", SECOND_DAY, "--snapshot", "--dry-run", "--json").json()
    assert counts(summary) == (6, 1, 2, 3, 4)
    assert summary["changed_columns"] == {"price": 2, "stock": 1}
    words = shop.merge("2026-03-05", SECOND_DAY, "--snapshot", "--dry-run").stdout
    assert "price" in words
    assert "stock" in words
    assert (sorted(shop.path.rglob("*")), shop.fingerprint()) == before


def test_dry_run_creates_no_table(table):
    assert table.merge("2026-03-01", ["id", "1"], *KEY, "--dry-run", "--json").json()["new"] == 1
    assert not table.path.exists()


def test_dry_run_is_refused_where_the_merge_would_be(shop):
    shop.refuses_merge("2026-03-05", SECOND_DAY[:1], "--snapshot", "--dry-run", naming=["--allow-mass-delete"])


def test_merge_draws_no_progress_bar_into_a_pipe(shop):
    assert not re.search("[\r\x1b]", shop.merge("2026-03-02", SECOND_DAY).output)


def test_merge_draws_progress_on_a_terminal_and_keeps_it_out_of_its_result(lalian, table):
    lalian.env["TERM"] = "xterm"
    screen, terminal = pty.openpty()
    process = lalian.start(*table.merge_command("2026-03-01", SECOND_DAY, *KEY, "--json"), stderr=terminal)
    os.close(terminal)
    drawn = b""
    # Linux reports the end of a terminal's output as an error.
    with suppress(OSError):
        while more := os.read(screen, 4096):
            drawn += more
    os.close(screen)
    assert b"\x1b[" in drawn
    assert finish(process).json()["new"] == 6


def test_log_gives_one_line_a_load_and_the_missing_days(shop):
    shop.merge("2026-03-05", SECOND_DAY, "--snapshot")
    assert shop.loads() == [("2026-03-01", "delta", 9, 9, 0, 0, 0), ("2026-03-05", "snapshot", 6, 1, 2, 3, 4)]
    assert shop.run("log", "--json").json()["missing_days"] == [{"from": "2026-03-02", "to": "2026-03-04"}]
    words = " ".join(re.findall(r"\w[\w-]*", shop.run("log").stdout))
    assert "2026-03-05 snapshot 6 1 2 3 4" in words
    assert re.search("2026-03-02.*2026-03-04", words)


def line_naming(text, key):
    (line,) = (line for line in text.splitlines() if key in line)
    return line


def test_diff_names_added_changed_and_removed_keys_and_the_changed_columns(shop):
    shop.merge("2026-03-05", SECOND_DAY, "--snapshot")
    printed = shop.run("diff", "2026-03-01", "2026-03-05").stdout
    assert "added" in line_naming(printed, "sku0")
    assert "removed" in line_naming(printed, "sku9")
    assert re.search("changed.*price", line_naming(printed, "sku1"))
    assert "stock" not in line_naming(printed, "sku1")
    assert "sku3" not in printed


def test_diff_json_gives_each_changed_columns_old_and_new_value(shop):
    shop.merge("2026-03-02", ["id,price,stock,name", "sku2,2,,x"])
    columns = {"price": {"from": "1", "to": "2"}, "stock": {"from": "1", "to": None}}
    changes = shop.run("diff", "2026-03-01", "2026-03-02", "--json").json_lines()
    assert changes == [{"change": "changed", "key": {"id": "sku2"}, "columns": columns}]


def test_diff_is_blind_to_a_change_that_was_undone_in_between(table):
    for day, state in {"2026-03-01": "a", "2026-03-02": "b", "2026-03-03": "a"}.items():
        table.merge(day, ["id,state", f"sku1,{state}"], *KEY)
    assert "sku1" in table.run("diff", "2026-03-01", "2026-03-02").stdout
    assert "sku1" not in table.run("diff", "2026-03-01", "2026-03-03").stdout


@pytest.mark.parametrize(
    "command",
    [["show"], ["log"], ["check"], ["diff", "2026-03-01", "2026-03-02"], ["rollback", "--to", "2026-03-01"]],
    ids=lambda command: command[0],
)
def test_table_that_does_not_exist_is_named_and_not_created(lalian, command):
    lalian.refuses(command[0], "nowhere", *command[1:], naming=["nowhere"])
    assert not (lalian.folder / "nowhere").exists()


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        ["frobnicate"],
        ["merge", "zip", "load.csv"],
        ["show", "zip", "--all", "--as-of", "2026-03-01"],
        ["show", "zip", "--format", "xml"],
        ["run", "--date", "2026-03-01", "--from", "2026-03-01", "--to", "2026-03-02"],
    ],
    ids=" ".join,
)
def test_wrong_usage_exits_2(lalian, arguments):
    outcome = lalian(*arguments, code=2)
    assert outcome.stderr
    assert outcome.stdout == ""


@pytest.mark.parametrize(
    "command", ["demo", "merge", "show", "diff", "log", "rollback", "check", "adopt", "compare", "init", "run"]
)
def test_every_command_is_listed_and_has_help(lalian, command):
    assert re.search(rf"^\s+{command}\s", lalian("--help").stdout, re.MULTILINE)
    assert f"lalian {command}" in lalian(command, "--help").stdout
