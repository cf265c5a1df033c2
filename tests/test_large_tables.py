"""The law still holds when a load spills to disk, a table has many files, and history is long enough to compact."""

import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from support.model import add_days, zipper_of
from support.rows import csv_line
from support.table import Table

LEAST_MEMORY = ("--memory", "64MB")


def shuffled_load(rows, chance):
    return ["id,state", *map(csv_line, chance.sample(sorted(rows), len(rows)))]


def test_snapshots_larger_than_memory_arrive_in_any_order(lalian, table):
    chance = random.Random(1)
    spill = lalian.folder / "spill"
    spill.mkdir()
    lalian.env["TMPDIR"] = str(spill)
    days = [add_days("2026-03-01", number) for number in range(4)]
    states = {
        day: {(str(key), chance.choice("aaab") * 1000) for key in range(75_000) if chance.random() < 0.9}
        for day in days
    }
    for day in days[2], days[0], days[3], days[1]:
        table.merge(day, shuffled_load(states[day], chance), "--key", "id", "--snapshot", *LEAST_MEMORY)
    table.run("rollback", "--to", days[2], *LEAST_MEMORY)

    initials = {day: {(key, state[0]) for key, state in states[day]} for day in days[:3]}
    assert table.lines("id, state[1], start_time, end_time") == zipper_of(initials)
    assert table.lines("id", "length(state) != 1000") == []
    assert len(table.files()) > 10
    table.run("check", *LEAST_MEMORY)
    assert list(spill.iterdir()) == []


def test_differing_rows_for_a_key_are_found_at_opposite_ends_of_a_spilled_load(table):
    filler = (f"{key},{'x' * 1000}" for key in range(75_000))
    load = ["id,state", "twin,a", *filler, "twin,b"]
    table.refuses_merge("2026-03-01", load, "--key", "id", *LEAST_MEMORY, naming=["twin", "--order-by"])


def test_long_history_stays_in_few_files_and_its_old_days_can_still_be_changed(lalian, table):
    chance = random.Random(2)
    days = [add_days("2026-01-01", number) for number in range(120)]
    deltas = {day: {str(key): chance.choice("ab") for key in chance.sample(range(200), 20)} for day in days}

    def merge(table, day):
        table.merge(day, ["id,state", *map(csv_line, deltas[day].items())], "--key", "id")

    def expected():
        state, states = {}, {}
        for day, delta in deltas.items():
            state |= delta
            states[day] = set(state.items())
        return zipper_of(states)

    for day in days:
        merge(table, day)
    assert len(table.files()) < len(days) / 2
    assert table.lines() == expected()

    deltas[days[3]] = dict.fromkeys(map(str, range(100)), "corrected")
    merge(table, days[3])
    assert table.lines() == expected()

    table.run("rollback", "--to", days[9])
    clean = Table(lalian, "clean")
    for day in days[:10]:
        merge(clean, day)
    assert table.lines() == clean.lines()
    assert table.loads() == clean.loads()
    table.run("check")


def test_a_late_day_keeps_the_ignored_values_of_many_later_snapshots(lalian, table):
    def merge(table, number, state):
        seen = [number if number == 1 or (number + key) % 3 == 0 else 0 for key in range(3)]
        rows = ["id,state,seen", *(f"{key},{state},{seen[key]}" for key in range(3))]
        table.merge(add_days("2026-03-01", number), rows, "--key", "id", "--ignore", "seen", "--snapshot")

    # Day 1 comes late and takes over the version of day 2. Each correction then shows what the day after it saw.
    corrections = dict.fromkeys(range(3, 20, 2), "corrected")
    loads = [(0, "old"), *((number, "new") for number in range(2, 21)), (1, "new"), *corrections.items()]
    for number, state in loads:
        merge(table, number, state)
    clean = Table(lalian, "clean")
    for number, state in sorted(dict(loads).items()):
        merge(clean, number, state)
    assert table.lines() == clean.lines()
    assert len(clean.lines()) == 3 * 20


SORTED_KEYS = range(40_000)


def parquet_snapshot(lalian, rows, *, dictionary=False):
    """In row groups that are small beside the least memory, and too many to stay in it."""
    keys, states = zip(*rows, strict=True)
    columns = {"id": pa.array(keys, pa.int64()), "price": [1.5] * len(keys), "state": [it * 200 for it in states]}
    file = lalian.folder / "snapshot.parquet"
    pq.write_table(pa.table(columns), file, row_group_size=5000, use_dictionary=dictionary)
    return file


def merge_snapshot(table, day, rows, *flags):
    table.merge(day, parquet_snapshot(table.lalian, rows), "--snapshot", "--key", "id", *LEAST_MEMORY, *flags)


def test_parquet_snapshots_in_key_order_need_no_temporary_file(lalian, table):
    chance = random.Random(3)
    days = [add_days("2026-03-01", number) for number in range(3)]
    states = {day: [(key, chance.choice("aaab")) for key in SORTED_KEYS if chance.random() < 0.9] for day in days}
    merge_snapshot(table, days[0], states[days[0]])

    lalian.env["TMPDIR"] = str(lalian.folder / "missing")
    table.merge(days[2], parquet_snapshot(lalian, states[days[2]], dictionary=True), "--snapshot", *LEAST_MEMORY)
    merge_snapshot(table, days[1], [(None, "a"), *states[days[1]]], "--drop-null-keys")
    backwards = parquet_snapshot(lalian, states[days[1]][::-1])
    table.refuses_merge(days[1], backwards, "--snapshot", *LEAST_MEMORY, naming=["TMPDIR"])

    initials = {day: {(str(key), state) for key, state in rows} for day, rows in states.items()}
    assert table.lines("id, state[1], start_time, end_time") == zipper_of(initials)


def test_a_bad_value_is_refused_in_a_row_group_of_null_keys_too(lalian, table):
    def snapshot(last_day):
        file = lalian.folder / "snapshot.parquet"
        pq.write_table(pa.table({"id": [1, None], "due": pa.array([0, last_day], pa.date32())}), file, row_group_size=1)
        return file

    flags = ("--snapshot", "--drop-null-keys", "--key", "id")
    table.merge("2026-03-01", snapshot(0), *flags)
    table.refuses_merge("2026-03-02", snapshot(3_000_000), *flags, naming=["row 2", "due"])


@pytest.mark.parametrize(
    "keys",
    [
        [*SORTED_KEYS[::2], *SORTED_KEYS[1::2]],
        [*SORTED_KEYS[:-3], 39_999, 39_998, 39_997],
        [*SORTED_KEYS[:5000], *SORTED_KEYS[4999:]],
        [*SORTED_KEYS[20_000:], *SORTED_KEYS[:20_000]],
    ],
    ids=["groups-overlap", "last-rows-swapped", "key-in-two-groups", "groups-out-of-order"],
)
def test_a_parquet_snapshot_that_is_nearly_in_key_order_is_read_whole(table, keys):
    first, second = ({key: "ab"[key % step == 0] for key in SORTED_KEYS} for step in (50, 70))
    merge_snapshot(table, "2026-03-01", first.items())
    merge_snapshot(table, "2026-03-02", [(key, second[key]) for key in keys])
    states = {"2026-03-01": first, "2026-03-02": second}
    initials = {day: {(str(key), state) for key, state in rows.items()} for day, rows in states.items()}
    assert table.lines("id, state[1], start_time, end_time") == zipper_of(initials)
