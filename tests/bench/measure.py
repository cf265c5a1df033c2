"""Timing a process or a peer, and letting contenders take turns."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

from bench.settings import BenchError, Settings, say
from support.runner import Argument


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    written_bytes: int


@dataclass(frozen=True)
class Run:
    cost: Cost
    until_marker: Cost | None
    stdout: str


@dataclass(frozen=True)
class Contender:
    """`turn` sets up, runs and checks once, and returns the cost of the run alone."""

    name: str
    turn: Callable[[], Cost]
    once: bool = False


def process(
    settings: Settings,
    *command: Argument,
    sync: bool = True,
    marker: Path | None = None,
    stdout: int = subprocess.PIPE,
    env: Mapping[str, str] | None = None,
) -> Run:
    """Times a whole process, from a disk with nothing left to write until, with `sync`, there is nothing again."""
    report = settings.scratch / "cost.json"
    launcher = Path(__file__).with_name("launch.py")
    os.sync()
    done = subprocess.run(
        [sys.executable, "-I", "-S", launcher, report, "sync" * sync, marker or "", *command],
        cwd=settings.scratch,
        env={**os.environ, "TMPDIR": str(settings.scratch), **(env or {})},
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=subprocess.PIPE,
        text=True,
        check=False,
    )
    if done.returncode != 0:
        raise BenchError(f"{' '.join(map(str, command))} failed:\n{done.stdout or ''}{done.stderr}")
    costs = json.loads(report.read_text())
    return Run(Cost(**costs["whole"]), Cost(**costs["marker"]) if costs["marker"] else None, done.stdout or "")


def peer(settings: Settings, name: str, *arguments: Argument, env: Mapping[str, str] | None = None) -> Cost:
    """Runs a function of peers.py. It times itself, which spares it its start-up; the memory is the process's."""
    run = process(settings, sys.executable, "-m", "bench.peers", name, *arguments, sync=False, env=env)
    return replace(run.cost, **json.loads(run.stdout.splitlines()[-1]))


def in_turns(settings: Settings, contenders: Sequence[Contender]) -> dict[str, list[Cost]]:
    costs: dict[str, list[Cost]] = {contender.name: [] for contender in contenders}
    for turn in range(settings.repeats):
        for contender in contenders:
            if turn == 0 or not contender.once:
                settings.clear_scratch()
                cost = contender.turn()
                costs[contender.name].append(cost)
                say(f"{contender.name}: {cost.seconds:.3f} s")
    return costs


def middle(costs: Sequence[Cost]) -> Cost:
    """The median times and bytes written, and the highest peak."""
    return Cost(
        median(cost.seconds for cost in costs),
        median(cost.cpu_seconds for cost in costs),
        max(cost.peak_bytes for cost in costs),
        int(median(cost.written_bytes for cost in costs)),
    )
