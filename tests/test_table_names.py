"""Beside a lalian.toml, or with --config, commands take a pipeline table's name."""

import shutil
from pathlib import Path

import pytest

D1, D2, D4 = "2026-03-01", "2026-03-02", "2026-03-04"
FILE = """
time_zone = "UTC"
warehouse = "."
[source]
url = "mysql://reader@127.0.0.1/shop"
[[table]]
name = "orders"
key = ["id"]
[[table]]
name = "users"
key = ["id"]
"""


@pytest.fixture
def shop(lalian):
    """A warehouse whose server none of these commands needs."""
    shutil.copytree(Path(__file__).parent / "formats/2/pipeline/dws", lalian.folder / "dws")
    return lalian.write("lalian.toml", FILE)


@pytest.mark.parametrize(
    "command",
    [
        ["show", "--all"],
        ["diff", D1, D4],
        ["log"],
        ["check"],
        ["compare", "dws/orders_zip"],
        ["export", "out", "--format", "parquet", "--dry-run"],
        ["rollback", "--to", D2, "--dry-run"],
        ["undo", "--dry-run"],
        ["compact", "--dry-run"],
    ],
    ids=lambda command: command[0],
)
def test_name_means_the_tables_folder(lalian, shop, command):
    name, *rest = command
    expected = lalian(name, "dws/orders_zip", *rest).stdout
    assert lalian(name, "orders", *rest).stdout == expected
    elsewhere = shop.rename(lalian.folder / "shop.toml")
    assert lalian(name, "orders", *rest, "--config", elsewhere).stdout == expected


def test_folder_of_that_name_wins_and_merge_knows_only_folders(lalian, shop):
    lalian("merge", "orders", lalian.write("day.csv", "sku\ntea\n"), "--date", D1, "--key", "sku")
    assert "tea" in lalian("show", "orders").stdout


def test_unknown_name_is_refused_with_the_nearest(lalian, shop):
    lalian.refuses("show", "ordres", naming=["ordres", "orders"])


def test_check_with_no_table_checks_them_all(lalian, shop):
    assert [(line["table"], line["problem_count"]) for line in lalian("check", "--json").json_lines()] == [
        ("orders", 0),
        ("users", 0),
    ]
    next((lalian.folder / "dws/orders_zip").glob("*.parquet")).unlink()
    shown = lalian("check", code=1).stdout
    assert "is missing" in shown
    assert "users: no problems" in shown


def test_check_with_no_table_and_no_pipeline_says_so(lalian):
    lalian.refuses("check", naming=["lalian.toml"])
