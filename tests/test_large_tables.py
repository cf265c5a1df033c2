"""The law still holds when a load spills to disk, a table has many files, and history is long enough to compact."""

import random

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
