"""A real dbt snapshot is adopted, and both tools carry it on from the same changes."""

import os
import random
import subprocess

import duckdb

from support.runner import CACHE, PATIENCE_SECONDS

PROJECT = {
    "dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
    "profiles.yml": "{shop: {target: dev, outputs: {dev: {type: duckdb, path: shop.duckdb}}}}",
    "snapshots/orders.sql": """
        {% snapshot orders %}
        {{ config(unique_key='id', strategy='timestamp', updated_at='updated_at') }}
        select * from read_parquet('source.parquet')
        {% endsnapshot %}""",
}
DBT_COLUMNS = ("--start-column", "dbt_valid_from", "--end-column", "dbt_valid_to", "--open-end", "null")


def test_adopted_snapshot_stays_equal_to_dbts_own(lalian, table):
    for name, text in PROJECT.items():
        lalian.write(name, text)
    draw, source = random.Random(3), {}

    def in_its_environment(*command):
        folder = lalian.folder
        program = CACHE / "dbt/bin" / command[0]
        environment = os.environ | {"DO_NOT_TRACK": "1"}
        subprocess.run([program, *command[1:]], cwd=folder, env=environment, check=True, timeout=PATIENCE_SECONDS)

    def write(name, rows):
        values = ", ".join(f"({key}, '{status}', timestamp '{at}')" for key, status, at in rows)
        duckdb.sql(f"copy (from (values {values}) t(id, status, updated_at)) to '{lalian.folder / name}'")
        return lalian.folder / name

    def live(day):
        """dbt runs after each round of changes. Gives all the day's."""
        rows = []
        for hour in (9, 15):
            for key in draw.sample(range(20), k=8):
                source[key] = (key, draw.choice("abc"), f"{day} {hour:02}:{draw.randrange(60):02}:00.25")
                rows.append(source[key])
            write("source.parquet", source.values())
            in_its_environment("dbt", "--no-version-check", "snapshot", "--profiles-dir", ".")
        dump = "import duckdb; duckdb.connect('shop.duckdb').sql(\"copy orders to 'dbt.parquet'\")"
        in_its_environment("python", "-c", dump)
        return write("day.parquet", rows)

    live("2026-03-01")
    flags = ("--key", "id", "--changed-at", "updated_at", "--exclude", "dbt_scd_id,dbt_updated_at", *DBT_COLUMNS)
    assert table.run("adopt", "dbt.parquet", "--date", "2026-03-01", *flags, "--json").json()["rows"] == 16
    for day in ("2026-03-02", "2026-03-03"):
        changes = live(day)
        table.run("compare", "dbt.parquet", code=1)
        table.merge(day, changes)
        table.run("compare", "dbt.parquet")
