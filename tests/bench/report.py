"""Results: Markdown on stdout, and JSON in the work folder, each with the machine that gave them."""

import json
import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from bench.measure import Cost, middle
from bench.settings import Settings

Costs = Mapping[str, Sequence[Cost]]

_LIBRARIES = ("duckdb", "polars", "deltalake", "pyspark", "connectorx")


def machine() -> dict[str, Any]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return {
        "processor": next(models, platform.machine()),
        "cores": len(os.sched_getaffinity(0)),
        "memory_bytes": os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        "system": f"{platform.system()} {platform.release()}",
        "versions": {name: version(name) for name in _LIBRARIES},
    }


def machine_line() -> str:
    facts = machine()
    versions = ", ".join(f"{name} {number}" for name, number in facts["versions"].items())
    memory = f"{facts['memory_bytes'] / 2**30:.0f} GiB"
    return f"{facts['cores']} cores of {facts['processor']}, {memory}, {facts['system']}; {versions}."


def megabytes(count: float) -> str:
    return f"{count / 1e6:,.{1 if count < 1e7 else 0}f}"


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [header, ["---", *["--:"] * (len(header) - 1)], *rows]
    print(f"\n### {title}\n")
    print("\n".join(f"| {' | '.join(map(str, line))} |" for line in lines), flush=True)


def costs_table(title: str, costs: Costs, *, relative: bool = True) -> None:
    """With `relative`, each time is also given as a multiple of the first, and without it as processor time."""

    def row(name: str, turns: Sequence[Cost]) -> list[str]:
        cost = middle(turns)
        times = sorted(turn.seconds for turn in turns)
        spread = f"{times[0]:.3f} to {times[-1]:.3f}" if len(times) > 1 else "one run"
        ratio = f"{cost.seconds / middle(next(iter(costs.values()))).seconds:.2f}×"
        sizes = map(megabytes, (cost.peak_bytes, cost.written_bytes))
        return [name, f"{cost.seconds:.3f}", *([spread, ratio] if relative else [f"{cost.cpu_seconds:.1f}"]), *sizes]

    header = ["", "seconds", *(["range", "of the first"] if relative else ["CPU seconds"]), "peak MB", "written MB"]
    table(title, header, [row(name, turns) for name, turns in costs.items()])


def as_json(costs: Costs) -> dict[str, Any]:
    return {name: asdict(middle(turns)) | {"turns": list(map(asdict, turns))} for name, turns in costs.items()}


def save(settings: Settings, part: str, rows: int, results: object) -> None:
    file = settings.results(part, rows)
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps({"machine": machine(), "rows": rows, "results": results}, indent=1))


def publish(settings: Settings, part: str, rows: int, title: str, costs: Costs) -> None:
    costs_table(title, costs)
    save(settings, part, rows, as_json(costs))
