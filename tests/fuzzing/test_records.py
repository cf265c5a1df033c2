"""A damaged commit record, export description or staging plan is used or refused, and harms no other file."""

import copy
import json
import zlib

import pytest

from fuzzing.odd import ABSENT, U64, changed, damaged_bytes, mutated
from fuzzing.sandbox import RECORD, commit_in
from support.table import sealed

COMMANDS = [
    "show zip --all",
    "show zip --key 1 --key east",
    "diff zip 2026-03-01 2026-03-03",
    "log zip",
    "check zip",
    "sql zip",
    "export zip out --format parquet --partition-by-end",
    "merge zip third.csv --date 2026-03-04 --in-place",
    "merge zip third.csv --date 2026-03-02",
    "merge zip third.csv --date 2026-03-03 --snapshot",
    "rollback zip --to 2026-03-01",
    "rollback zip --only 2026-03-01",
    "undo zip",
    "compact zip --all",
]


def test_record_with_damaged_bytes_is_refused_or_read_as_before(sandbox, dice):
    whole, shown = (sandbox.folder / RECORD).read_bytes(), sandbox.lalian("show", "zip", "--all").stdout
    for _ in range(25):
        record = damaged_bytes(dice, whole)
        sandbox.reset({RECORD: record})
        outcome = sandbox.survives(["show", "zip", "--all"], record)
        assert outcome.stdout == shown or "is damaged" in outcome.stderr or "format version" in outcome.stderr, record
        sandbox.survives(dice.choice(COMMANDS).split(), record)


LAYOUT, LOAD = ("ledger", "layout"), ("ledger", "loads", "2026-03-03")
# The note, the first day's file, which has the tail and a closed row, and the second day's file.
NOTE, OLD, NEW = (("files", position) for position in range(3))


@pytest.mark.parametrize(
    "within", [(), LAYOUT, LOAD, NOTE, OLD, NEW], ids=["all", "layout", "load", "note", "old", "new"]
)
def test_record_with_an_odd_value_is_used_or_refused(sandbox, dice, within):
    whole = commit_in(sandbox.folder)
    for _ in range(10):
        commit, given = mutated(dice, whole, within)
        for command in dice.sample(COMMANDS, 3):
            sandbox.reset({RECORD: sealed(commit)})
            sandbox.survives(command.split(), given)


@pytest.mark.parametrize("command", COMMANDS)
def test_record_sealed_again_unchanged_is_sound(sandbox, command):
    """Otherwise every damaged record here could be refused for the wrong reason."""
    sandbox.reset({RECORD: sealed(commit_in(sandbox.folder))})
    assert sandbox.survives(command.split()).code == 0


# A place in the record, and its new value or a function of the commit that gives it.
DAMAGE = {
    "another-commits-number": (("number",), 7),
    "number-as-text": (("number",), "2"),
    "no-ledger": (("ledger",), ABSENT),
    "no-columns": ((*LAYOUT, "columns"), []),
    "column-with-no-name": ((*LAYOUT, "columns", 2, "name"), ""),
    "two-columns-of-one-name": ((*LAYOUT, "columns", 2, "name"), "ID"),
    "column-named-as-the-end": ((*LAYOUT, "columns", 2, "name"), "end_time"),
    "impossible-type": ((*LAYOUT, "columns", 2, "type"), "decimal(2,9)"),
    "empty-key": ((*LAYOUT, "key"), []),
    "key-out-of-range": ((*LAYOUT, "key", 1), 6),
    "key-column-twice": ((*LAYOUT, "key"), [1, 1]),
    "order-by-out-of-range": ((*LAYOUT, "order_by"), [6]),
    "ignore-out-of-range": ((*LAYOUT, "ignore"), [6]),
    "ignored-key": ((*LAYOUT, "ignore"), [0]),
    "start-from-out-of-range": ((*LAYOUT, "start_from"), [6]),
    "deleted-when-out-of-range": ((*LAYOUT, "deleted_when", 0), 6),
    "deleted-when-of-another-type": ((*LAYOUT, "deleted_when", 0), 3),
    "start-named-as-the-end": ((*LAYOUT, "convention", "start_column"), "end_time"),
    "load-column-out-of-range": ((*LOAD, "columns", 0, 1), 9),
    "load-columns-that-run-backwards": ((*LOAD, "columns", 0), [8, 3]),
    "two-columns-of-one-id": ((*LAYOUT, "columns", 2, "id"), 3),
    "column-with-the-id-of-the-end": ((*LAYOUT, "columns", 2, "id"), 2),
    "column-id-never-given-out": ((*LAYOUT, "last_column_id"), 7),
    "former-name-of-another-column": ((*LAYOUT, "columns", 2, "former_names"), ["id"]),
    "command-that-follows-itself": (("command", "follows"), 2),
    "kept-file-outside-the-folder": (("kept",), [{"name": "../beside", "bytes": 1, "at": 0, "for_undo": False}]),
    "load-on-the-open-end": ((*LAYOUT, "convention", "open_end"), {"day": "2026-03-03"}),
    "no-files": (("files",), []),
    "file-listed-twice": (("files",), lambda commit: commit["files"] * 2),
    "empty-file-beside-rows": ((*NEW, "outline"), None),
    "file-outside-the-folder": ((*OLD, "name"), "../beside"),
    "file-in-a-subfolder": ((*NEW, "name"), lambda commit: f"sub/{commit['files'][2]['name']}"),
    "file-of-a-later-commit": ((*NEW, "name"), "part-000003-0123456789ab-0000"),
    "note-among-the-versions": ((*NOTE, "outline", "shelf"), "versions"),
    "retired-file-outside-the-folder": (("retired",), ["../beside"]),
    "retired-file-still-in-use": (("retired",), lambda commit: [commit["files"][2]["name"]]),
    "negative-length": ((*NEW, "bytes"), -1),
    "huge-weight": ((*NEW, "weight"), U64),
    "no-rows": ((*NEW, "outline", "rows"), 0),
    "huge-row-count": ((*OLD, "outline", "rows"), U64),
    "more-open-rows-than-rows": ((*OLD, "outline", "open_rows"), 4),
    "closed-rows-with-no-closes": ((*OLD, "outline", "closes"), None),
    "closes-with-no-closed-rows": ((*OLD, "outline", "open_rows"), 3),
    "reversed-starts": ((*OLD, "outline", "starts"), ["2026-03-02", "2026-03-01"]),
    "reversed-closes": ((*OLD, "outline", "closes"), ["2026-03-03", "2026-03-02"]),
    "impossible-day": ((*OLD, "outline", "starts", 0), "2026-02-30"),
    "reversed-key-bounds": ((*OLD, "outline", "first_key"), ["99", "east"]),
    "key-bound-too-short": ((*OLD, "outline", "first_key"), ["1"]),
    "key-bound-of-another-type": ((*OLD, "outline", "last_key"), ["ten", "west"]),
    "tail-past-the-length": ((*OLD, "tail", "offset"), lambda commit: commit["files"][1]["bytes"] + 1),
    "tail-at-the-start": ((*OLD, "tail", "offset"), 0),
    "tail-at-a-huge-place": ((*OLD, "tail", "at"), U64),
    "tail-outside-the-folder": ((*OLD, "tail", "staged"), "../../../beside"),
}


def without_last_column(commit):
    ledger = copy.deepcopy(commit["ledger"])
    ledger["layout"]["ignore"] = []
    ledger["layout"]["columns"].pop()
    return ledger


def with_last_id(layout, number):
    *others, last = layout["columns"]
    return layout | {"columns": [*others, last | {"id": number}], "last_column_id": number}


# These records agree with themselves, so only a command that opens the file can tell.
CONTRADICTIONS = {
    "too-few-rows": ((*OLD, "outline"), lambda commit: commit["files"][1]["outline"] | {"rows": 2, "open_rows": 1}),
    "too-many-rows": ((*OLD, "outline", "rows"), 4),
    "billions-of-rows": ((*OLD, "outline", "rows"), 2**31 - 1),
    "another-length": ((*NEW, "bytes"), 100),
    "another-checksum": ((*NEW, "checksum"), 0),
    "tail-that-starts-early": ((*OLD, "tail", "offset"), 100),
    "tail-that-starts-late": ((*OLD, "tail", "offset"), lambda commit: commit["files"][1]["tail"]["offset"] + 1),
    "another-column-id": (LAYOUT, lambda commit: with_last_id(commit["ledger"]["layout"], 9)),
    "fewer-columns": (("ledger",), without_last_column),
}


def damage(sandbox, path, value):
    commit = commit_in(sandbox.original)
    sandbox.reset({RECORD: sealed(changed(commit, path, value(commit) if callable(value) else value))})


def assert_called_damaged(sandbox, command):
    outcome = sandbox.survives(command.split())
    assert outcome.code == 1, f"{command}: {outcome.output}"
    assert "is damaged" in outcome.output, f"{command}: {outcome.output}"


@pytest.mark.parametrize(("path", "value"), DAMAGE.values(), ids=DAMAGE)
def test_impossible_record_is_called_damaged(sandbox, path, value):
    damage(sandbox, path, value)
    # `log` opens no other file, and a writer acts on the record before it opens one.
    for command in ["compact zip --all", "log zip"]:
        assert_called_damaged(sandbox, command)


@pytest.mark.parametrize(("path", "value"), CONTRADICTIONS.values(), ids=CONTRADICTIONS)
def test_record_that_contradicts_its_file_is_called_damaged(sandbox, path, value):
    damage(sandbox, path, value)
    for command in ["check zip", "show zip --all", "compact zip --all"]:
        assert_called_damaged(sandbox, command)


def test_record_with_the_last_possible_number_is_called_damaged(sandbox):
    sandbox.reset({f"zip/_lalian/commits/{U64}.json": sealed(commit_in(sandbox.folder) | {"number": U64})})
    assert_called_damaged(sandbox, "merge zip third.csv --date 2026-03-04")


@pytest.mark.parametrize("within", [(), ("layout",)], ids=["all", "layout"])
def test_export_description_with_an_odd_value_is_used_or_refused(sandbox, dice, within):
    sandbox.lalian("export", "zip", "out", "--format=text", "--partition-by-end")
    file = sandbox.folder / "out/_lalian_export.json"
    whole = json.loads(file.read_bytes())
    for _ in range(15):
        description, given = mutated(dice, whole, within)
        file.write_text(json.dumps(description))
        sandbox.survives(["sql", "out", f"--dialect={dice.choice(['hive', 'spark', 'duckdb'])}"], given)


def test_export_description_with_its_key_out_of_range_is_called_damaged(sandbox):
    sandbox.lalian("export", "zip", "out", "--format=text")
    file = sandbox.folder / "out/_lalian_export.json"
    file.write_text(json.dumps(changed(json.loads(file.read_bytes()), ("layout", "key"), [6])))
    assert_called_damaged(sandbox, "sql out")


@pytest.mark.parametrize(
    "steps",
    [
        {"remove": ["../../kept.staged"]},
        {"publish": [["../../kept", "part-0"]]},
        {"publish": [["0", "../../stray"]]},
    ],
    ids=["removed", "moved-from", "moved-to"],
)
def test_staging_plan_that_names_a_file_in_another_folder_is_called_damaged(sandbox, steps):
    # An export first finishes what it finds staged beside its destination, under the checksum of that folder's name.
    staging = f"out/_lalian-staging-{zlib.crc32(b'day'):08x}-0"
    plan = json.dumps({"remove": [], "publish": []} | steps)
    sandbox.reset({f"{staging}/_plan.json": plan, f"{staging}/0.staged": "staged", "kept.staged": "kept"})
    assert_called_damaged(sandbox, "export zip out/day --format=text")
    assert (sandbox.folder / "kept.staged").read_text() == "kept"
    assert not (sandbox.folder / "stray").exists()
