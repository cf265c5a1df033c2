"""Runs the binary under test, and holds every run to the documented exit codes."""

import json
import math
import os
import subprocess
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

CHECKOUT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("LALIAN", CHECKOUT / "target/release/lalian")).resolve()

_CACHES = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
# Where tests/run installs what the machine lacks.
CACHE = Path(os.environ.get("LALIAN_TEST_CACHE") or _CACHES / "lalian-tests")

# Ends a hung process. No test measures time.
PATIENCE_SECONDS = 300

Argument = str | Path


@dataclass(frozen=True)
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self) -> str:
        return self.stdout + self.stderr

    def json(self) -> Any:
        return json.loads(self.stdout)

    def json_lines(self) -> list[Any]:
        return [json.loads(line) for line in self.stdout.splitlines()]


@dataclass
class Lalian:
    """The command line, in a working folder of its own."""

    folder: Path
    env: dict[str, str] = field(default_factory=dict)

    def __call__(self, *arguments: Argument, code: int = 0, **options: Any) -> Outcome:
        """Runs a command that must exit with `code`."""
        outcome = self.attempt(*arguments, **options)
        command = " ".join(map(str, arguments))
        assert outcome.code == code, f"lalian {command}: exit {outcome.code}, not {code}\n{outcome.output}"
        return outcome

    def refuses(self, *arguments: Argument, naming: Iterable[str], **options: Any) -> Outcome:
        """Runs a command that must exit 1 with each of `naming` in its message."""
        outcome = self(*arguments, code=1, **options)
        message = self.without_folder(outcome.stderr)
        assert message.strip(), "the refusal gives no reason"
        unnamed = [text for text in naming if text not in message]
        assert not unnamed, f"{unnamed} is not named in: {message}"
        return outcome

    def attempt(self, *arguments: Argument, stdin: bytes = b"", **options: Any) -> Outcome:
        """Runs a command that may end in any way but a panic."""
        return finish(self.start(*arguments, **options), stdin)

    def start(self, *arguments: Argument, **options: Any) -> subprocess.Popen[bytes]:
        """Starts a command without waiting for it; `options` go to `Popen`."""
        pipes: dict[str, Any] = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        return subprocess.Popen([BINARY, *arguments], cwd=self.folder, env=self.environment(), **(pipes | options))

    def environment(self) -> dict[str, str]:
        """Without this machine's passwords, proxies and clouds."""
        private = ("MYSQL_", "LALIAN_", "AWS_", "OSS_", "ALIBABA_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(private)}
        no_cloud = {"AWS_EC2_METADATA_DISABLED": "true", "ALIBABA_CLOUD_ECS_METADATA_DISABLED": "true"}
        no_proxy = dict.fromkeys(["NO_PROXY", "no_proxy"], "*")
        return inherited | no_cloud | no_proxy | {"HOME": str(self.folder)} | self.env

    def set_clock(self, moment: str) -> None:
        """Later commands share a clock that runs on from this moment, which is in UTC unless it has an offset."""
        self.env |= {"LD_PRELOAD": faketime(), "FAKETIME": seconds_until(moment), "FAKETIME_DONT_FAKE_MONOTONIC": "1"}

    def write(self, name: str, content: str | bytes) -> Path:
        """Puts a file in the working folder."""
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def without_folder(self, message: str) -> str:
        """The folder is named after the test, so its words must not count as part of a message."""
        return message.replace(f"{self.folder}/", "")


def faketime() -> str:
    library = next(CACHE.glob("faketime/usr/lib/*/faketime/libfaketimeMT.so.1"), None)
    assert library, f"libfaketime is not in {CACHE}; `tests/run mysql` installs it"
    return str(library)


def seconds_until(moment: str) -> str:
    """As libfaketime takes an offset."""
    then = datetime.fromisoformat(moment)
    ahead = then.replace(tzinfo=then.tzinfo or UTC) - datetime.now(UTC)
    return f"{math.ceil(ahead.total_seconds()):+}"


def finish(process: subprocess.Popen[bytes], stdin: bytes = b"") -> Outcome:
    try:
        stdout, stderr = process.communicate(stdin, timeout=PATIENCE_SECONDS)
    finally:
        process.kill()
    outcome = Outcome(process.returncode, (stdout or b"").decode(), (stderr or b"").decode())
    assert "panicked" not in outcome.stderr, outcome.stderr
    return outcome


def wait_until(condition: Callable[[], object], process: subprocess.Popen[bytes] | None = None) -> None:
    """Polls for something that must happen, and before `process` ends."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline, "what was waited for never happened"
        assert process is None or process.poll() is None, f"lalian ended early:\n{finish(process).output}"
        time.sleep(0.01)


def wait_for_notice(process: subprocess.Popen[bytes], text: str) -> str:
    """Reads a running command's stderr up to the line that has this text, and gives that line."""
    assert process.stderr is not None
    lines = []
    for line in process.stderr:
        lines.append(line.decode())
        if text in lines[-1]:
            return lines[-1]
    raise AssertionError(f"lalian ended without saying {text!r}:\n{''.join(lines)}")
