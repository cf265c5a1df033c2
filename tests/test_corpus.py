"""Every case in tests/cases, through the command line."""

import tomllib
from pathlib import Path

import pytest

from support.rows import csv_line, parse_csv

CASES = sorted(Path(__file__).with_name("cases").glob("*.toml"))
assert CASES, "the corpus is missing"


def command_of(step, table, options):
    if "rollback" in step:
        return ["rollback", table.path, "--to", step["rollback"]]
    load = table.lalian.write("load.csv", step["rows"])
    return table.merge_command(step["merge"], load, *options, *step.get("flags", []))


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case_gives_its_table(table, path):
    case = tomllib.loads(path.read_text(encoding="utf-8"))
    for step in case["step"]:
        command = command_of(step, table, case["options"])
        if "refused" in step:
            table.refuses(*command, naming=step["refused"])
        else:
            table.lalian(*command)

    header, *rows = parse_csv(case["expect"]["all"])
    expected = sorted(map(csv_line, rows))
    assert tuple(table.types()) == header
    assert table.lines() == expected
    assert parse_csv(table.run("show", "--all", "--format", "csv").stdout)[0] == header
    assert sorted(table.shown("--all")) == expected
    table.run("check")
