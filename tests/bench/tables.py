"""lalian as a contender: the tables that it starts from, and one timed command on a fresh copy of one."""

import os
import shutil
from collections.abc import Callable, Sequence
from hashlib import sha256
from pathlib import Path

from bench.measure import Contender, Cost, process
from bench.oracle import Digest, Oracle, require
from bench.settings import Settings, cached, remove, say
from bench.workload import Workload, day
from support.runner import Argument


def lalian(settings: Settings, *arguments: Argument) -> Cost:
    return process(settings, settings.binary, *arguments).cost


def built(settings: Settings, workload: Workload, name: str, build: Callable[[Path], object]) -> Path:
    """A table that is kept until the binary changes, since another one may lay it out differently."""
    table = workload.folder / f"{name}.{sha256(settings.binary.read_bytes()).hexdigest()[:12]}"
    if not table.exists():
        say(f"building {name}")
        for stale in workload.folder.glob(f"{name}.*"):
            remove(stale)
    return cached(table, build)


def base_table(settings: Settings, workload: Workload, key: str = "orderId") -> Path:
    def load(table: Path) -> None:
        lalian(settings, "merge", table, workload.base(), "--date", day(0), "--key", key)

    return built(settings, workload, f"table-by-{key}", load)


def clone(table: Path, to: Path, *, linked: bool = True) -> None:
    """Links cost nothing, but `--in-place` would copy a linked file instead of appending to it."""
    shutil.copytree(table, to, copy_function=os.link if linked else shutil.copy)


def both_ways(
    settings: Settings, name: str, table: Path, command: Sequence[Argument], oracle: Oracle, expected: Digest
) -> list[Contender]:
    """A command that changes the table, without and with `--in-place`. The table goes after its first word."""

    def contender(*flags: str) -> Contender:
        label = " ".join([name, *flags])

        def turn() -> Cost:
            clone(table, settings.out, linked=not flags)
            cost = lalian(settings, command[0], settings.out, *command[1:], *flags)
            require(oracle.of_folder(settings.out), expected, label)
            return cost

        return Contender(label, turn)

    return [contender(), contender("--in-place")]


def file_sizes(table: Path) -> list[int]:
    return [file.stat().st_size for file in table.glob("*.parquet")]
