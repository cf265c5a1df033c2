"""Replaced files stay for `undo` and for slow readers, but neither for ever nor at any size."""

import json
import random

import pytest

from support.model import add_days
from support.runner import finish
from support.table import OPEN, sealed

D1, D2, D3, D4, D5, D6 = (f"2026-03-0{day}" for day in range(1, 7))
HEADER = "id,state"
LEAST_MEMORY = ("--memory", "64MB")


def commit_of(table):
    return json.loads(table.records()[-1].read_bytes())["commit"]


def retired(table):
    """The size of each replaced file. The commit must list the same."""
    sizes = {file.stem: file.stat().st_size for file in table.path.glob("_lalian/retired/*")}
    assert {entry["name"]: entry["bytes"] for entry in commit_of(table)["kept"]} == sizes
    return sizes


def age(table, minutes):
    commit = commit_of(table)
    for entry in commit["kept"]:
        entry["at"] -= minutes * 60
    table.records()[-1].write_bytes(sealed(commit))


def change(table, day, key):
    """Gives a key a new version, and returns the name of the file that this replaces."""
    before = set(table.files())
    table.merge(day, [HEADER, f"{key},{day}"])
    (replaced,) = before - set(table.files())
    return replaced.stem


@pytest.fixture
def bulky(table):
    """One file that is large beside those of later days."""
    noise = random.Random(0)
    table.merge(D1, [HEADER, *(f"{key},{noise.randbytes(100).hex()}" for key in range(300))], "--key", "id")
    return table


@pytest.fixture
def replaced(bulky):
    """Two small files that `bulky` has replaced, the second by its last command."""
    bulky.merge(D2, [HEADER, "small,new"])
    return change(bulky, D3, "small"), change(bulky, D4, "small")


def test_commit_lists_the_replaced_files_and_which_of_them_undo_needs(bulky, replaced):
    earlier, last = replaced
    assert set(retired(bulky)) == {earlier, last}
    assert {entry["name"]: entry["for_undo"] for entry in commit_of(bulky)["kept"]} == {earlier: False, last: True}
    assert bulky.run("check", "--json").json()["warnings"] == []


def test_replaced_files_stay_for_an_hour_from_when_they_were_replaced(bulky, replaced):
    age(bulky, 40)
    third = change(bulky, D5, "small")
    assert set(retired(bulky)) == {*replaced, third}
    age(bulky, 21)
    fourth = change(bulky, D6, "small")
    assert set(retired(bulky)) == {third, fourth}
    bulky.run("check")


def test_old_replaced_files_stay_until_a_command_changes_the_table(bulky, replaced):
    age(bulky, 7 * 24 * 60)
    bulky.run("check")
    bulky.merge(D4, [HEADER, f"small,{D4}"])
    bulky.merge(D5, [HEADER, "small,tried"], "--dry-run")
    bulky.run("rollback", "--to", D4)
    assert set(retired(bulky)) == set(replaced)

    bulky.run("undo")
    assert bulky.lines(where="id = 'small'") == [f"small,{D3},{D3},{OPEN}", f"small,new,{D2},{D2}"]
    assert set(retired(bulky)).isdisjoint(replaced)
    bulky.run("check")


def test_oldest_replaced_files_go_once_all_add_up_to_more_than_twice_the_table(bulky):
    # Each is nearly as large as the table.
    copies = [change(bulky, add_days(D2, key), key) for key in range(5)]
    assert set(retired(bulky)) == set(copies[-2:])
    assert sum(retired(bulky).values()) <= 2 * sum(file.stat().st_size for file in bulky.files())


def test_files_that_undo_needs_stay_however_small_the_table_has_become(bulky):
    change(bulky, D2, 0)
    rows, files = bulky.lines(), {file.stem for file in bulky.files()}
    bulky.run("rollback", "--to", "2026-02-28")
    assert set(retired(bulky)) == files
    bulky.run("undo")
    assert bulky.lines() == rows


# With the least memory these make more files than a reader opens before it prints.
KEYS = [f"{key:04}" for key in range(1400)]
WIDE = "x" * 10_000
LATER = add_days(D1, 40)


@pytest.fixture
def slow_reader(lalian, table):
    """A `show` that has begun to print `table`, and is held up by its full pipe."""
    table.merge(D1, [HEADER, *(f"{key},{WIDE}" for key in KEYS)], "--key", "id", *LEAST_MEMORY)
    reader = lalian.start("show", table.path, "--all", "--format", "csv", *LEAST_MEMORY, bufsize=0)
    try:
        assert reader.stdout.readline() == b"id,state,start_time,end_time\n"
        yield reader
    finally:
        reader.kill()
        reader.wait()


def test_slow_reader_outlasts_a_merge_and_its_compaction(table, slow_reader):
    # Ends half of every file's rows, and so long after they began that those files are then compacted.
    table.merge(LATER, [HEADER, *(f"{key},new" for key in KEYS[::2])], *LEAST_MEMORY)
    assert len(table.records()) == 3, "the compaction must be a commit of its own"

    outcome = finish(slow_reader)
    assert outcome.code == 0, outcome.stderr
    assert outcome.stdout.replace(WIDE, "wide").splitlines() == [f"{key},wide,{D1},{OPEN}" for key in KEYS]


def test_reader_that_is_outlived_says_that_the_table_changed(lalian, table, slow_reader):
    # Each merge replaces every file, so the reader's are soon beyond twice the table.
    for number in range(5):
        table.merge(add_days(D2, number), [HEADER, *(f"{key},new" for key in KEYS[number::100])], *LEAST_MEMORY)

    outcome = finish(slow_reader)
    message = lalian.without_folder(outcome.stderr)
    assert outcome.code == 1
    assert "changed" in message
    assert "backup" not in message
    table.run("check")
