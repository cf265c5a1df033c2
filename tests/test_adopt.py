"""Taking over a zipper table that something else built."""

import pytest

from support import tutorial
from support.foreign import LAYOUTS
from support.rows import csv_text

FIRST, SECOND, THIRD = tutorial.DAYS
HEADER = "id,state,start_time,end_time"


@pytest.fixture
def adopt_sql_table(lalian, table):
    """Runs the tutorial's SQL for some days, and gives the command that adopts what it made."""

    def command(days, layout="parquet"):
        flags = LAYOUTS[layout].write(tutorial.zip_with_sql(days), lalian.folder / "old")
        return ["adopt", table.path, "old", "--key", "order_id", "--date", max(days), *flags]

    return command


@pytest.fixture
def adopt_lines(lalian, table):
    """Gives the command that adopts these CSV lines as of 2026-03-10."""

    def command(*lines):
        return ["adopt", table.path, lalian.write("old.csv", csv_text(*lines)), "--key", "id", "--date", "2026-03-10"]

    return command


@pytest.mark.parametrize("layout", LAYOUTS)
def test_clean_table_is_adopted_and_goes_on_from_the_next_day(lalian, table, adopt_sql_table, layout):
    command = adopt_sql_table([FIRST, SECOND], layout)
    old_files = {file: file.read_bytes() for file in (lalian.folder / "old").rglob("*") if file.is_file()}
    lalian(*command)
    assert len(table.lines()) == 6
    table.merge(THIRD, tutorial.load(THIRD))
    assert table.lines() == tutorial.ZIPPER
    table.run("check")
    assert all(file.read_bytes() == content for file, content in old_files.items())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_table_with_a_day_run_twice_is_refused_and_then_repaired(lalian, table, adopt_sql_table, layout):
    command = adopt_sql_table([FIRST, SECOND, SECOND, THIRD], layout)
    report = table.refuses(*command, naming=["--repair"]).output
    repairs = lalian(*command, "--repair").output
    for order in ["30002", "30004", "30005"]:
        assert order in report
        assert order in repairs
    assert "30003" not in report + repairs
    assert table.lines() == tutorial.ZIPPER
    table.run("check")


@pytest.mark.parametrize(
    "days",
    [[FIRST, FIRST, SECOND, THIRD], [FIRST, SECOND, THIRD, THIRD], [FIRST, SECOND, SECOND, SECOND, THIRD]],
    ids=["first-day-twice", "last-day-twice", "a-day-three-times"],
)
def test_repair_undoes_any_immediate_rerun(lalian, table, adopt_sql_table, days):
    lalian(*adopt_sql_table(days), "--repair")
    assert table.lines() == tutorial.ZIPPER


def test_repair_never_drops_a_version_that_an_old_days_rerun_reversed(lalian, table, adopt_sql_table):
    """The rerun ends 30004's paid row before its start, and that row is the only trace of the payment."""
    outcome = lalian.attempt(*adopt_sql_table([FIRST, SECOND, THIRD, SECOND]), "--repair")
    if outcome.code == 0:
        assert table.lines() == tutorial.ZIPPER
    else:
        assert outcome.code == 1
        assert "30004" in outcome.output


REPAIRABLE = {
    "doubled-row": (["k7,a,2026-03-01,9999-12-31"] * 2, ["k7,a,2026-03-01,9999-12-31"]),
    "old-row-left-open": (
        ["k7,a,2026-03-01,9999-12-31", "k7,b,2026-03-05,9999-12-31"],
        ["k7,a,2026-03-01,2026-03-04", "k7,b,2026-03-05,9999-12-31"],
    ),
}


@pytest.mark.parametrize(("broken", "repaired"), REPAIRABLE.values(), ids=REPAIRABLE)
def test_repair_corrects_what_has_one_right_answer(lalian, table, adopt_lines, broken, repaired):
    command = adopt_lines(HEADER, *broken)
    assert "k7" in table.refuses(*command, naming=["--repair"]).output
    assert "k7" in lalian(*command, "--repair").output
    assert table.lines() == repaired


BEYOND_REPAIR = {
    "two-open-rows-from-one-day": ["k7,a,2026-03-01,9999-12-31", "k7,b,2026-03-01,9999-12-31"],
    "closed-rows-overlap": ["k7,a,2026-03-01,2026-03-06", "k7,b,2026-03-04,2026-03-08"],
    "lone-reversed-row": ["k7,a,2026-03-08,2026-03-02"],
}


@pytest.mark.parametrize("rows", BEYOND_REPAIR.values(), ids=BEYOND_REPAIR)
def test_repair_refuses_the_rest_by_key(table, adopt_lines, rows):
    command = adopt_lines(HEADER, "k1,a,2026-03-01,9999-12-31", *rows)
    assert "k7" in table.refuses(*command, "--repair", naming=[]).output


def test_row_from_after_the_date_is_refused_by_line(table, adopt_lines):
    command = adopt_lines(HEADER, "k7,a,2026-03-11,9999-12-31")
    table.refuses(*command, "--repair", naming=["line 2", "2026-03-11", "--date"])


def test_day_that_is_no_day_is_refused(table, adopt_lines):
    table.refuses(*adopt_lines(HEADER, "k7,a,2026-02-30,9999-12-31"), naming=["2026-02-30"])


def test_gaps_and_deleted_keys_are_history_and_not_damage(lalian, table, adopt_lines):
    rows = ["k1,a,2026-03-01,2026-03-02", "k1,a,2026-03-05,9999-12-31", "k2,a,2026-03-01,2026-03-03"]
    lalian(*adopt_lines(HEADER, *rows))
    assert table.lines() == rows


@pytest.mark.parametrize(
    ("flags", "old", "new"),
    [
        (["--open-end", "9999-99-99"], "k1,a,2026-03-01,9999-99-99", "k1,b,2026-03-11,9999-99-99"),
        (["--open-end", "null"], "k1,a,2026-03-01,", "k1,b,2026-03-11,"),
        (["--day-format", "yyyyMMdd", "--open-end", "29991231"], "k1,a,20260301,29991231", "k1,b,20260311,29991231"),
    ],
    ids=["no-date", "null", "compact"],
)
def test_adopted_table_keeps_its_convention(lalian, table, adopt_lines, flags, old, new):
    lalian(*adopt_lines(HEADER, old), *flags)
    table.merge("2026-03-11", ["id,state", "k1,b"])
    assert table.lines()[1] == new
    assert table.lines("replace(end_time, '-', '')", "state = 'a'") == ["20260310"]


def test_half_open_table_with_its_own_names_in_any_place_is_adopted(lalian, table, adopt_lines):
    command = adopt_lines("valid_from,valid_to,id,state", "2026-03-01,2026-03-05,k1,a", "2026-03-05,9999-12-31,k1,b")
    lalian(*command, "--interval", "half-open", "--start-column", "valid_from", "--end-column", "valid_to")
    assert list(table.types()) == ["id", "state", "valid_from", "valid_to"]
    assert table.lines() == ["k1,a,2026-03-01,2026-03-05", "k1,b,2026-03-05,9999-12-31"]


def test_history_through_the_date_is_frozen(lalian, table, adopt_sql_table):
    lalian(*adopt_sql_table([FIRST, SECOND]))
    adopted = table.lines()
    table.refuses_merge(SECOND, tutorial.load(SECOND), naming=[SECOND])
    table.refuses_merge(FIRST, tutorial.load(FIRST), naming=[SECOND])
    table.refuses("rollback", table.path, "--to", FIRST, naming=[SECOND])
    table.merge(THIRD, tutorial.load(THIRD))
    table.run("rollback", "--to", SECOND)
    assert table.lines() == adopted


def test_days_after_the_date_may_still_arrive_in_any_order(lalian, table, adopt_sql_table):
    lalian(*adopt_sql_table([FIRST]))
    table.merge(THIRD, tutorial.load(THIRD))
    table.merge(SECOND, tutorial.load(SECOND))
    assert table.lines() == tutorial.ZIPPER


def test_adopt_does_not_overwrite_a_table(table, adopt_lines):
    table.merge(FIRST, ["id,state", "k1,mine"], "--key", "id")
    table.refuses(*adopt_lines(HEADER, "k1,theirs,2026-03-01,9999-12-31"), naming=["zip"])


def test_dry_run_lists_the_mends_and_makes_no_table(lalian, table, adopt_sql_table):
    assert "30004" in lalian(*adopt_sql_table([FIRST, SECOND, SECOND]), "--repair", "--dry-run").output
    assert not table.path.exists()
