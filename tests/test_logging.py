"""What -v and -vv say on stderr, and what they never say."""

import re

import pytest

from support.pipeline import ORDERS
from support.servers import PASSWORD, on_mysql_alone
from warehouse.imports import ITEM_LINES, DataX, Sqoop

D1, D2, D3, D4 = (f"2026-03-0{day}" for day in range(1, 5))
HEADER = "id,state"

# The start of the password, which no quoting or escaping would change.
SECRET = PASSWORD.split()[0]

each_level = pytest.mark.parametrize("flag", ["-v", "-vv"])


@pytest.fixture
def shelves(table):
    """Three files, whose keys begin with a, b and c."""
    for day, letter in [(D1, "a"), (D2, "b"), (D3, "c")]:
        table.merge(day, [HEADER, f"{letter}1,old", f"{letter}2,old"], "--key", "id")
    return table


def timed_stages(log):
    return set(re.findall(r"(\w+) took \d+\.\d{3} s\b", log, re.MULTILINE))


def squeezed(text):
    return " ".join(text.split())


@each_level
def test_merge_logs_its_input_files_the_tables_files_and_its_stages(lalian, shelves, flag):
    inputs = [lalian.write(f"day/{name}.csv", f"{HEADER}\n{key},new\n") for name, key in [("one", "b1"), ("two", "b2")]]
    log = shelves.run("merge", *inputs, "--date", D4, flag).stderr
    assert "one.csv" in log
    assert "two.csv" in log
    assert "read 1 of 3 files, skipped 2" in log
    assert timed_stages(log) >= {"reading", "merging", "committing"}


def test_flag_goes_before_or_after_the_command(lalian, shelves):
    command = ["show", shelves.path, "--key", "b1"]
    assert "read 1 of 3 files, skipped 2" in lalian("-v", *command).stderr
    assert "read 1 of 3 files, skipped 2" in lalian(*command, "-v").stderr


def test_only_the_second_level_names_each_file_that_was_read_or_skipped(shelves):
    names = [file.stem for file in shelves.files()]
    brief, full = (shelves.merge(D4, [HEADER, "b1,new"], "--dry-run", flag).stderr for flag in ("-v", "-vv"))
    assert [name for name in names if name in brief] == []

    def words_beside(name):
        return set(re.findall(r"\b(?:read|skipped)\b", " ".join(line for line in full.splitlines() if name in line)))

    assert [words_beside(name) for name in names] == [{"skipped"}, {"read"}, {"skipped"}]


@each_level
def test_flag_leaves_stdout_alone_and_nothing_is_logged_without_it(lalian, shelves, flag):
    for command in [
        shelves.merge_command(D4, [HEADER, "b1,new"], "--dry-run"),
        shelves.merge_command(D4, [HEADER, "b1,new"], "--dry-run", "--json"),
        ["show", shelves.path, "--all", "--format", "csv"],
        ["diff", shelves.path, D1, D3],
        ["check", shelves.path, "--json"],
        ["rollback", shelves.path, "--to", D2, "--dry-run", "--json"],
    ]:
        quiet = lalian(*command)
        assert quiet.stderr == ""
        assert lalian(*command, flag).stdout == quiet.stdout


@on_mysql_alone
def test_run_logs_the_sql_of_each_extraction(lalian, pipeline, source):
    pipeline.configure(ORDERS)
    with source.overhearing() as heard:
        outcome = lalian("run", "--from", D1, "--to", D2, "--json", "-v")
    extractions = {sql for sql in heard if "`status`" in sql and "2026-03-0" in sql}
    assert len(extractions) == 2
    assert [sql for sql in extractions if squeezed(sql) not in squeezed(outcome.stderr)] == []
    assert "information_schema" not in outcome.stderr.lower()
    assert timed_stages(outcome.stderr) >= {"extracting", "merging"}
    assert [line["day"] for line in outcome.json_lines()] == [D1, D2]
    assert SECRET not in outcome.output


@on_mysql_alone
def test_second_level_logs_every_statement(lalian, pipeline, source):
    pipeline.configure({**ORDERS, "key_scan": True})
    with source.overhearing() as heard:
        outcome = lalian("run", "--from", D1, "--to", D2, "-vv")
    # The server also logs connections, and a prepared statement once more with its parameters filled in.
    statements = {sql for sql in heard if sql.startswith(("select ", "set ", "show ")) and "'orders'" not in sql}
    assert {sql.split()[0] for sql in statements} == {"select", "set", "show"}
    assert [sql for sql in statements if squeezed(sql) not in squeezed(outcome.stderr)] == []
    assert SECRET not in outcome.output


@on_mysql_alone
def test_run_logs_nothing_without_the_flag(pipeline, source):
    pipeline.configure(ORDERS)
    assert not re.search(r"(?i)select | took |skipped", pipeline.run(D1).stderr)


@on_mysql_alone
def test_refused_password_is_not_logged(lalian, pipeline, source):
    pipeline.configure(ORDERS)
    lalian.env["MYSQL_PWD"] = f"{PASSWORD} mistyped"
    assert SECRET not in lalian.refuses("run", "--date", D1, "-vv", naming=["denied"]).output


@on_mysql_alone
@each_level
@pytest.mark.parametrize("tool", [DataX, Sqoop], ids=["datax", "sqoop"])
def test_import_logs_its_sql_and_not_its_password(lalian, database, tool, flag):
    importer = tool(lalian, database)
    command = importer.command(*(["--table", "items", "-m", "1"] if tool is Sqoop else []))
    outcome = lalian(flag, *command)
    assert importer.lines() == ITEM_LINES
    assert re.search(r"(?i)select .* from .*items", outcome.stderr)
    assert SECRET not in outcome.output
