"""Compiles and starts a program of java/, and trades lines of JSON with it."""

import json
import os
import select
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.runner import PATIENCE_SECONDS

SOURCES = Path(__file__).with_name("java")

# These JVMs live for minutes and do little, so they should start soon and stay small.
JVM_OPTIONS = ["-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-Duser.timezone=UTC", "-Dfile.encoding=UTF-8"]
# Hadoop and Hive reach into these packages, as Java 8 let them.
_OPENS = [f"--add-opens=java.base/java.{package}=ALL-UNNAMED" for package in ("lang", "net", "nio")]


@dataclass(frozen=True)
class Program:
    process: subprocess.Popen[bytes]
    log: Path

    def ask(self, command: str, **request: object) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        self.process.stdin.write(json.dumps({"command": command} | request).encode() + b"\n")
        self.process.stdin.flush()
        ready = select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0]
        line = self.process.stdout.readline() if ready else b""
        assert line, f"no answer to {command}:\n{self.log.read_text(errors='replace')[-5000:]}"
        answer = json.loads(line)
        assert "error" not in answer, answer["error"]
        return answer["value"]


@contextmanager
def running(
    name: str, jvm_options: Sequence[str] = (*JVM_OPTIONS, "-Xmx512m"), under: Path | None = None
) -> Iterator[Program]:
    with tempfile.TemporaryDirectory(prefix=f"lalian-{name}-", dir=under) as folder:
        classes = ["-cp", f"{folder}{os.pathsep}{_jars(name)}/*"]
        sources = [SOURCES / "Requests.java", SOURCES / name / f"{name.title()}.java"]
        subprocess.run(["javac", "-proc:none", *classes, "-d", folder, *sources], check=True)
        options = [*jvm_options, f"-Djava.io.tmpdir={folder}", *_OPENS]
        log = Path(folder, "log")
        with log.open("wb") as output:
            command = ["java", *options, *classes, name.title()]
            process = subprocess.Popen(
                command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=output
            )
        with process:
            try:
                yield Program(process, log)
            finally:
                process.kill()


def _jars(name: str) -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = Path(os.environ.get("LALIAN_TEST_CACHE") or caches / "lalian-tests") / "jars" / name
    assert folder.is_dir(), f"{folder} is missing; `tests/run warehouse` installs it"
    return folder
