"""Odd values of flags are taken or refused."""

import pytest

from fuzzing.odd import DAYS, TYPE_NAMES, odd_text
from fuzzing.sandbox import HEADER, TYPES
from support.rows import csv_text

COLUMNS = ["id", "region,id", "price", "since", "op,seen", " ID "]
CHARACTERS = [",", ";", "\\t", "\\001", "\\", "|"]

TABLE_FLAGS = {
    "--key": COLUMNS,
    "--order-by": COLUMNS,
    "--ignore": COLUMNS,
    "--start-from": COLUMNS,
    "--deleted-when": ["op=D", "id=1", "since=2026-01-05", "price="],
    "--types": [TYPES, "since=timestamp", *(f"{name}={kind}" for name in ("id", "price") for kind in TYPE_NAMES)],
    "--timestamps": ["string"],
    "--start-column": ["from"],
    "--end-column": ["to"],
    "--open-end": ["null", "9999-99-99", "2026-03-05", "29991231"],
    "--interval": ["half-open"],
    "--day-format": ["date", "yyyyMMdd"],
}
INPUT_FLAGS = {
    "--date": DAYS,
    "--format": ["csv", "tsv", "hive", "jsonl", "parquet", "orc"],
    "--delimiter": CHARACTERS,
    "--escaped-by": CHARACTERS,
    "--null": ["U", "1", "\\N"],
    "--encoding": ["gbk", "utf-16le", "iso-2022-kr", "x-user-defined"],
    "--columns": [HEADER, "id,region"],
    "--memory": ["64MB", "2g", "17592186044415"],
}

# A command, the flags that it needs, and usual values of the flags to vary.
FLAGS = {
    "merge zip third.csv": ({"--date": "2026-03-04"}, TABLE_FLAGS | INPUT_FLAGS),
    "merge zip third.csv --snapshot": ({"--date": "2026-03-02"}, INPUT_FLAGS),
    "adopt new beside.parquet --repair": ({"--date": "2026-03-04", "--key": "id"}, TABLE_FLAGS | {"--date": DAYS}),
    "show zip --key=1": ({"--key": "east"}, {"--key": ["east"], "--as-of": DAYS, "--format": ["csv", "jsonl"]}),
    "sql zip --key=1": ({"--key": "east"}, {"--as-of": DAYS, "--name": ["dws.zip"], "--dialect": ["spark", "duckdb"]}),
    "rollback zip": ({"--to": "2026-03-01"}, {"--to": DAYS, "--memory": INPUT_FLAGS["--memory"]}),
    "export zip out": (
        {"--format": "text"},
        {"--delimiter": CHARACTERS, "--escaped-by": CHARACTERS, "--replace-delimiters": [" "], "--compress": ["gzip"]},
    ),
}


def odd_flags(dice, needed, varied):
    chosen = dice.sample(list(varied), dice.randint(1, 2))
    return [f"{flag}={text}" for flag, text in (needed | {it: odd_text(dice, *varied[it]) for it in chosen}).items()]


@pytest.mark.parametrize("command", FLAGS)
def test_odd_flag_is_taken_or_refused(sandbox, dice, command):
    for _ in range(15):
        if sandbox.survives([*command.split(), *odd_flags(dice, *FLAGS[command])]).code == 0:
            sandbox.reset()


@pytest.mark.parametrize("kind", ["tinyint", "double", "decimal(38,2)", "boolean", "date", "timestamp", "binary"])
def test_odd_key_of_any_type_is_looked_up_or_refused(sandbox, dice, kind):
    usual = {"date": "2026-03-01", "timestamp": "2026-03-01 09:30:00.5", "binary": "ff00"}.get(kind, "1")
    sandbox.reset({"key.csv": csv_text("id", usual)})
    sandbox.lalian("merge", "new", "key.csv", "--date", "2026-03-01", "--key", "id", "--types", f"id={kind}")
    for _ in range(5):
        sandbox.survives([dice.choice(["show", "sql"]), "new", f"--key={odd_text(dice, usual)}"])


def test_table_made_with_odd_options_is_refused_or_sound(sandbox, dice):
    made = 0
    for _ in range(30):
        flags = odd_flags(dice, {"--key": "id"}, TABLE_FLAGS)
        if sandbox.survives(["merge", "new", "first.csv", "--date=2026-03-01", *flags]).code == 0:
            made += 1
            sandbox.survives(["merge", "new", "second.csv", "--date=2026-03-03"], flags)
            sandbox.survives(["export", "new", "out", "--format=text", "--partition-by-end"], flags)
            for command in ("check", "sql"):
                outcome = sandbox.survives([command, "new"], flags)
                assert outcome.code == 0, f"{flags}: {outcome.output}"
        sandbox.reset()
    assert made
