"""A working folder with a lalian.toml and the warehouse that `run` fills beside it."""

import json
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from support.database import Database
from support.model import add_days
from support.rows import read_lines
from support.runner import Argument, Lalian, Outcome
from support.servers import PASSWORD
from support.table import Table

Settings = Mapping[str, object]

# The source table of most tests, and its entry in lalian.toml.
ORDERS_DDL = "create table orders (id int primary key, status varchar(200), created datetime, modified datetime)"
ORDERS: Settings = {"name": "orders", "key": ["id"], "created": "created", "modified": "modified"}


class Pipeline:
    def __init__(self, lalian: Lalian, database: Database) -> None:
        self.lalian = lalian
        self.database = database
        self.config = lalian.folder / "lalian.toml"
        self.warehouse = lalian.folder / "warehouse"
        lalian.env["MYSQL_PWD"] = PASSWORD

    def init(self, *arguments: Argument) -> Outcome:
        return self.lalian("init", self.database.url(), *arguments)

    def configure(
        self, *tables: Settings, time_zone: str = "UTC", top: Settings | None = None, **source: object
    ) -> None:
        """Writes lalian.toml; `top` adds to its first keys, and `source` adds to its `[source]` or overrides it."""
        opening = _toml({"time_zone": time_zone, **(top or {})})
        sections = [opening, "[source]", _toml({"url": self.database.url()} | source)]
        sections += [f"[[table]]\n{_toml(table)}" for table in tables]
        self.config.write_text("\n".join(sections), encoding="utf-8")

    def settings(self) -> dict[str, Any]:
        return tomllib.loads(self.config.read_text(encoding="utf-8"))

    def run(self, day: str, *flags: Argument) -> Outcome:
        return self.lalian("run", "--date", day, *flags)

    def night_after(self, day: str, *flags: Argument, code: int = 0) -> Outcome:
        """Runs as cron would, at ten past the midnight that ends the day in UTC."""
        self.lalian.set_clock(f"{add_days(day, 1)} 00:10:00")
        return self.lalian("run", *flags, code=code)

    def status(self, table: str = "orders") -> Any:
        return self.lalian("status", "--json", "--table", table).json()["tables"][0]

    def approximate(self, table: str = "orders") -> dict[str, list[str]]:
        """The days that `log` calls approximate, each with its reasons."""
        loads = self.table(table).run("log", "--json").json()["loads"]
        return {load["day"]: load["approximate_because"] for load in loads if load["approximate"]}

    def report(self, day: str, *flags: Argument) -> Any:
        """Runs a day of a pipeline of one table, and gives its `--json` line."""
        return self.run(day, "--json", *flags).json()

    def refuses_run(self, day: str, *flags: Argument, naming: Iterable[str], table: str = "orders") -> Outcome:
        """The run must fail without showing the password, and leave this table and its ODS as they were."""
        before = self.ods_entries(table)
        outcome = self.table(table).refuses("run", "--date", day, *flags, naming=naming)
        assert self.ods_entries(table) == before, "a failed run left something in ODS"
        assert PASSWORD not in outcome.output
        return outcome

    def table(self, name: str = "orders") -> Table:
        return Table(self.lalian, f"warehouse/dws/{name}_zip")

    def ods(self, day: str, table: str = "orders") -> Path:
        return self.warehouse / "ods" / table / f"dt={day}"

    def ods_lines(self, day: str, table: str = "orders", columns: str = "*") -> list[str]:
        return read_lines(self.ods(day, table), columns)

    def ods_days(self, table: str = "orders") -> list[str]:
        return sorted(path.name.removeprefix("dt=") for path in (self.warehouse / "ods" / table).glob("dt=*"))

    def ods_entries(self, table: str = "orders") -> list[str]:
        """Every day's folder, and every file at any depth, hidden ones too, but for the writers' lock."""
        folder = self.warehouse / "ods" / table
        entries = (path for path in folder.rglob("*") if path.is_file() or path.name.startswith("dt="))
        return sorted(str(path.relative_to(folder)) for path in entries if path.name != "_lalian_lock")


def _toml(settings: Settings) -> str:
    return "".join(f"{key} = {_value(value)}\n" for key, value in settings.items())


def _value(value: object) -> str:
    """JSON's strings, booleans and lists are TOML's too."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key} = {_value(inner)}" for key, inner in value.items()) + "}"
    return json.dumps(value, ensure_ascii=False)
