"""Damage to a table's folder: `check` names it, and no command answers wrongly because of it."""

import re

import pytest

from support import tutorial

NEXT_DAY = [tutorial.HEADER, *(f"{order},,,,,9,," for order in range(30001, 30008))]


def change_a_byte(file):
    content = bytearray(file.read_bytes())
    content[content.index(b"10096") + 4] ^= 1
    file.write_bytes(content)


def cut(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def empty(file):
    file.write_bytes(b"")


def remove(file):
    file.unlink()


def overwrite(file):
    file.write_bytes(b"\xff" * file.stat().st_size)


def test_sound_table_passes(orders):
    assert orders.run("check").stderr == ""


@pytest.mark.parametrize("damage", [change_a_byte, cut, empty, remove, overwrite])
def test_check_names_a_damaged_data_file_and_no_other(orders, damage):
    damaged, *others = orders.files()
    damage(damaged)
    report = orders.run("check", code=1).output
    assert damaged.name in report
    assert not any(file.name in report for file in others)


@pytest.mark.parametrize("damage", [cut, remove, overwrite])
def test_show_and_merge_fail_on_a_damaged_data_file(orders, damage):
    damaged = orders.files()[0]
    damage(damaged)
    orders.refuses("show", orders.path, "--all", naming=[damaged.name])
    orders.refuses_merge("2026-03-04", NEXT_DAY, naming=[damaged.name])


def test_merge_does_not_give_a_changed_file_a_clean_bill(lalian, orders):
    change_a_byte(orders.files()[0])
    lalian.attempt(*orders.merge_command("2026-03-04", NEXT_DAY))
    orders.run("check", code=1)


@pytest.mark.parametrize("name", ["000000_0", "copy.parquet"])
def test_foreign_file_is_reported_and_never_deleted(lalian, orders, name):
    content = orders.files()[0].read_bytes()
    foreign = lalian.write(f"orders/{name}", content)
    assert name in orders.run("check", code=1).output
    assert orders.shown("--all") == tutorial.ZIPPER
    assert name in orders.merge("2026-03-04", NEXT_DAY).stderr
    orders.run("rollback", "--to", "2026-02-01")
    assert foreign.read_bytes() == content


def test_folder_of_someone_elses_files_is_not_made_a_table(lalian, table):
    theirs = lalian.write("zip/000000_0", "1\ta\n")
    table.refuses_merge("2026-03-01", ["id", "1"], "--key", "id", naming=["zip"])
    assert theirs.read_text() == "1\ta\n"


def change_a_day(record):
    record.write_bytes(record.read_bytes().replace(b"2026-03-02", b"2026-02-02"))


def assert_every_command_refuses(table, naming):
    for command in ["show"], ["log"], ["diff", "2026-03-01", "2026-03-03"], ["rollback", "--to", "2026-03-01"]:
        assert table.refuses(command[0], table.path, *command[1:], naming=naming).stdout == ""
    table.refuses_merge("2026-03-04", NEXT_DAY, naming=naming)
    report = table.run("check", code=1).output
    assert all(text in report for text in naming)


@pytest.mark.parametrize("damage", [change_a_day, cut, empty, overwrite])
def test_damaged_commit_record_is_an_error_and_never_an_older_answer(orders, damage):
    record = orders.records()[-1]
    damage(record)
    assert_every_command_refuses(orders, [record.name])


def test_newer_format_version_is_refused_as_such(orders):
    record = orders.records()[-1]
    newer, found = re.subn(rb'("format[a-z_]*":\s*)\d+', rb"\g<1>999", record.read_bytes(), count=1)
    assert found
    record.write_bytes(newer)
    assert_every_command_refuses(orders, ["999", "newer"])


@pytest.mark.parametrize("damage", [cut, remove, overwrite])
def test_damaged_memory_of_a_load_stops_the_late_day_that_needs_it(table, damage):
    table.merge("2026-03-01", ["id,state", "1,a"], "--key", "id")
    before = set(table.path.rglob("*"))
    table.merge("2026-03-03", ["id,state", "1,a"])
    (memory,) = (file for file in set(table.path.rglob("*")) - before - set(table.records()) if file.is_file())
    damage(memory)
    assert memory.name in table.run("check", code=1).output
    table.refuses_merge("2026-03-02", ["id,state", "1,b"], naming=[memory.name])


def test_check_json_is_one_object_for_a_damaged_table_too(orders):
    damaged = orders.files()[0]
    remove(damaged)
    report = orders.run("check", "--json", code=1).json()
    assert report["problem_count"] == 1
    assert damaged.name in str(report["problems"])
