"""A small table, and what the queries of `lalian sql` must find in it on any engine."""

from typing import Protocol

from support.table import Table
from warehouse.engines import Script

CONVENTIONS = {
    "default": [],
    "half-open": ["--interval", "half-open"],
    "compact-days": ["--day-format", "yyyyMMdd", "--open-end", "29991231"],
    "dates": ["--day-format", "date"],
    "open-end-that-is-no-day": ["--open-end", "9999-99-99"],
    "dbt": [
        *("--day-format", "date", "--interval", "half-open", "--open-end", "null"),
        *("--start-column", "valid_from", "--end-column", "valid_to"),
    ],
    "times": ["--changed-at", "at"],
    "times-as-strings": ["--changed-at", "at", "--timestamps", "string", "--open-end", "null"],
}

# An event's name, its order, its time, and the order's status then.
EVENTS = [
    ("too early", 1, "2026-02-28 23:59:59", None),
    ("first second", 1, "2026-03-01 00:00:00", "unpaid"),
    ("last day", 1, "2026-03-02 12:00:00", "unpaid"),
    ("last instant", 1, "2026-03-02 23:59:59.9996", "unpaid"),
    ("next version", 1, "2026-03-03 00:00:00", "paid"),
    ("open row", 1, "2031-01-01 08:00:00", "paid"),
    ("before deletion", 2, "2026-03-02 23:59:59", "lost"),
    ("after deletion", 2, "2026-03-03 00:00:00", None),
]


class Engine(Protocol):
    def run(self, *statements: str) -> None: ...

    def lines(self, query: str) -> list[str]: ...


def build(table: Table, *options: str) -> None:
    def lines(header: str, *rows: str) -> list[str]:
        return [f"{header},at", *(f"{row}," for row in rows)] if "--changed-at" in options else [header, *rows]

    first = lines("id,status", "1,unpaid", "2,lost")
    table.merge("2026-03-01", first, "--key", "id", "--types", "id=int", "--snapshot", *options)
    table.merge("2026-03-03", lines("id,status", "1,paid", "3,new"), "--snapshot")


def create_events(engine: Engine, kind: str) -> None:
    rows = ", ".join(f"('{name}', {key}, cast('{time}' as {kind}))" for name, key, time, _ in EVENTS)
    engine.run(f"create view events as select * from (values {rows}) as listed (event, id, event_time)")


def statuses(engine: Engine, query: str) -> list[str]:
    return engine.lines(f"select status from ({query}) as found")


def matches(engine: Engine, script: Script) -> list[str]:
    return engine.lines(f"select event, status from ({script.query('point_in_time_join')}) as found where status > ''")


MATCHES = sorted(f"{name},{status}" for name, _, _, status in EVENTS if status)


def assert_queries_are_right(table: Table, engine: Engine, dialect: str, *flags: str) -> None:
    last_day, next_day = (
        Script.of(table.lalian, table.path, "--dialect", dialect, "--as-of", day, "--key", "1", *flags)
        for day in ("2026-03-02", "2026-03-03")
    )
    engine.run(*last_day.ddl())
    create_events(engine, "timestamp(6)" if dialect == "trino" else "timestamp")
    assert statuses(engine, last_day.query("open_rows")) == ["new", "paid"]
    assert statuses(engine, last_day.query("slice")) == ["lost", "unpaid"]
    assert statuses(engine, next_day.query("slice")) == ["new", "paid"]
    assert statuses(engine, last_day.query("history")) == ["paid", "unpaid"]
    assert matches(engine, last_day) == MATCHES
    engine.run(last_day.query("versions_view"))
    versions = engine.lines("select status, is_current, version_number from zip_versions")
    assert versions == ["lost,false,1", "new,true,1", "paid,true,2", "unpaid,false,1"]
    assert engine.lines(f"select records from ({last_day.query('counts_by_day')}) as counted") == ["2", "2"]
