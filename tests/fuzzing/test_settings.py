"""An odd or damaged lalian.toml, or manifest of an ODS day, is used or refused."""

import json

from fuzzing.odd import damaged_bytes, mutated
from fuzzing.sandbox import FIRST, HEADER
from support.rows import csv_text

ODS_DAY = "warehouse/ods/orders/dt=2026-03-01"
MANIFEST = {
    "snapshot": True,
    "partial": False,
    "later_rows": 0,
    "zero_dates": 0,
    "stored": {"text": {"delimiter": ",", "escape": "\\"}},
    "columns": [{"name": name, "type": "int" if name == "id" else "string"} for name in HEADER.split(",")],
}
# With the day in ODS, `run` asks no server.
ODS = {
    f"{ODS_DAY}/_SUCCESS": "",
    f"{ODS_DAY}/_lalian_day.json": json.dumps(MANIFEST),
    f"{ODS_DAY}/part-00000": csv_text(*FIRST[1:]),
}
RUN = ["run", "--date=2026-03-01"]

# No address, path or shell command is varied, so that whatever is accepted stays in the sandbox.
SETTINGS = {
    "time_zone": "GMT+8",
    "dialect": "spark",
    "hive_database": "dw",
    "source": {"tls": "disabled", "connections": 2, "rows_per_second": 9, "lookback": "1h", "time_limit": 90},
    "ods": {"format": "text", "delimiter": "\\t", "keep_days": 7},
    "table": {
        **{"key": ["id"], "order_by": ["since"], "ignore": ["seen"], "start_from": ["since"], "deleted_when": "op=D"},
        **{"types": {"price": "decimal(11,2)"}, "open_end": "9999-99-99", "end_column": "to", "day_format": "yyyyMMdd"},
        **{"modified": "since", "max_delete": 1, "in_place": True},
    },
}


def test_unchanged_settings_and_manifest_run_with_no_server(sandbox, config):
    sandbox.reset(ODS | {"lalian.toml": config(SETTINGS)})
    assert sandbox.survives([*RUN, "--json"]).json()["new"] == len(FIRST[1:])


def test_config_with_an_odd_value_is_run_or_refused(sandbox, dice, config):
    for _ in range(40):
        settings, given = mutated(dice, SETTINGS)
        sandbox.reset(ODS | {"lalian.toml": config(settings)})
        sandbox.survives(RUN, given)


def test_config_with_damaged_bytes_is_read_or_refused(sandbox, dice, config):
    for _ in range(40):
        text = damaged_bytes(dice, config(SETTINGS).encode(dice.choice(["utf-8", "utf-8", "utf-16"])))
        sandbox.lalian.write("lalian.toml", text)
        # The damage may be in the address, and `status` never connects.
        sandbox.survives(["status"], text)


def test_ods_manifest_with_an_odd_value_or_damaged_bytes_is_used_or_refused(sandbox, dice, config):
    for attempt in range(40):
        manifest, given = mutated(dice, MANIFEST)
        content = json.dumps(manifest).encode()
        if attempt % 5 == 0:
            content = given = damaged_bytes(dice, content)
        sandbox.reset(ODS | {"lalian.toml": config(SETTINGS), f"{ODS_DAY}/_lalian_day.json": content})
        sandbox.survives(RUN, given)
