"""A careless shop, the file that `init` writes for it, and a plain `run` each night."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest

from support.mall import NUMBERS, OFFSET, SOURCES, ZONE, Mall
from support.rows import parse_csv
from support.runner import finish
from support.servers import on_every_server, on_mysql_alone

DAYS = ["2026-02-26", "2026-02-27", "2026-02-28", "2026-03-01", "2026-03-02"]
RUN_AT = timedelta(minutes=10)
NAMED = {source.name: source for source in SOURCES}


def start_of(day):
    return datetime.fromisoformat(day + "T00:00" + OFFSET)


def end_of(day):
    return start_of(day) + timedelta(days=1)


def last_second(day):
    return end_of(day) - timedelta(seconds=1)


@pytest.fixture
def mall(lalian, pipeline, database):
    """The shop with a past, and its lalian.toml."""
    mall = Mall(database, seed=1)
    opening = start_of(DAYS[0])
    for source in SOURCES:
        mall.stock(source, opening - timedelta(days=40))
    mall.trade(opening - timedelta(days=39), opening, writes=4)
    lalian.set_clock(str(opening))
    pipeline.init("--time-zone", ZONE)
    assert {table["name"] for table in pipeline.settings()["table"]} == NAMED.keys()
    return mall


def state(mall):
    return {source.name: mall.rows(source) for source in SOURCES}


def slices(pipeline, day):
    settings, found = pipeline.settings(), {}
    for table in settings["table"]:
        name, options = table["name"], settings.get("defaults", {}) | table
        start, end = options.get("start_column", "start_time"), options.get("end_column", "end_time")
        columns = ", ".join(f'"{column}"' for column in NAMED[name].columns)
        rows = parse_csv("\n".join(pipeline.table(name).lines(columns, f"{start} <= '{day}' and {end} >= '{day}'")))
        found[name] = set(rows)
        assert len({key_of(name, row) for row in rows}) == len(rows), f"{name} has a key twice on {day}"
    return found


def key_of(name, row):
    return row[: len(NAMED[name].key)]


def differing_keys(found, held):
    return {(name, key_of(name, row)) for name in NAMED for row in found[name] ^ held[name]}


def assert_exact(pipeline, day, held):
    found = slices(pipeline, day)
    wrong = [
        f"{name} has {found[name] - held[name]} in place of {held[name] - found[name]}"
        for name in NAMED
        if found[name] != held[name]
    ]
    assert not wrong, "\n".join([f"on {day}:", *wrong])


def keys_of(writes):
    return {(write.table, write.key) for write in writes}


@on_every_server
def test_every_night_of_every_table_is_what_mysql_held(lalian, pipeline, mall):
    written, held = pipeline.config.read_bytes(), {}
    for day in DAYS:
        mall.trade(start_of(day), last_second(day), writes=6)
        if day == DAYS[2]:
            for name in ("hot_search", "visit_log", "sales_rank"):
                mall.truncate(NAMED[name])
            mall.stock(NAMED["sales_rank"], last_second(day))
        held[day] = state(mall)
        lalian.set_clock(str(end_of(day) + RUN_AT))
        lalian("run")
        assert_exact(pipeline, day, held[day])

    for day in DAYS[:-1]:
        assert_exact(pipeline, day, held[day])
    statuses = lalian("status", "--json").json()["tables"]
    assert {status["table"]: (status["last_day"], status["approximate_days"]) for status in statuses} == {
        name: (DAYS[-1], []) for name in NAMED
    }
    lalian("check")
    assert pipeline.config.read_bytes() == written


def run_while_writing(lalian, mall, now, rows, chance):
    """Gives the number of writes that both began and ended during the run."""
    lalian.set_clock(str(now))
    began, process = time.monotonic(), lalian.start("run")

    def keep_writing():
        count = 0
        while process.poll() is None:
            mall.write(*chance.choice(rows), now + timedelta(seconds=time.monotonic() - began))
            count += process.poll() is None
            time.sleep(0.01)
        return count

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(keep_writing)
        outcome = finish(process)
    assert outcome.code == 0, outcome.output
    return writer.result()


@on_mysql_alone
def test_a_shop_that_never_sleeps_differs_only_in_what_polling_cannot_see(lalian, pipeline, mall):
    chance = random.Random(2)
    *busy_days, quiet_day = DAYS
    # The first load takes present values, so its night counts the shop's whole past as the day's writes.
    writes_before_day, nights = 0, {}
    for day in busy_days:
        mall.trade(start_of(day) + timedelta(hours=1), last_second(day), writes=6)
        midnight, held, writes_before_night = end_of(day), state(mall), len(mall.writes)
        mall.trade(midnight, midnight + RUN_AT, writes=3)
        # A few rows of each table, so that however long the run takes, most rows must be exact.
        busy_rows = [(source, number) for source in SOURCES for number in chance.sample(NUMBERS, 3)]
        assert run_while_writing(lalian, mall, midnight + RUN_AT, busy_rows, chance) >= 10

        by_day, by_night = mall.writes[writes_before_day:writes_before_night], mall.writes[writes_before_night:]
        unstamped = keys_of(write for write in by_night if not write.is_stamped_update)
        known_to_be_later = keys_of(by_night) - unstamped - keys_of(by_day)
        assert known_to_be_later or day == DAYS[0]
        found = nights[day] = slices(pipeline, day)
        differing = differing_keys(found, held)
        assert differing, "no write of the night came before its table was read"
        assert differing - keys_of(by_night) == set(), f"on {day}, rows differ that nobody wrote after midnight"
        assert differing & known_to_be_later == set(), f"{day} has changes that are stamped with the next day"
        for name in NAMED:
            assert found[name] - mall.ever_held[name] == set(), f"on {day}, {name} has rows that never were"
        writes_before_day = writes_before_night

    mall.trade(start_of(quiet_day) + timedelta(hours=1), last_second(quiet_day), writes=6)
    lalian.set_clock(str(end_of(quiet_day) + RUN_AT))
    lalian("run")
    assert_exact(pipeline, quiet_day, state(mall))
    for day, found in nights.items():
        assert slices(pipeline, day) == found, f"a later run changed {day}"
    lalian("check")
