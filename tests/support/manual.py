"""Runs a page of the manual as a reader would.

In a `console` block, `$ ` starts a command, and the lines after it are its output, with `...` for any number of lines.
"""

import os
import re
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from shlex import quote

from support.runner import BINARY, CHECKOUT, PATIENCE_SECONDS
from support.servers import Server, client_of

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(page: str) -> str:
    return (CHECKOUT / page).read_text(encoding="utf-8")


def steps(text: str, languages: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each command with the output shown for it. An `sh` or `sql` block is one command, and shows none."""
    for language, body in BLOCK.findall(text):
        if language not in languages:
            continue
        if language == "console":
            for step in re.split(r"^\$ ", body, flags=re.MULTILINE)[1:]:
                command, _, shown = step.partition("\n")
                yield command, shown
        else:
            yield (body if language == "sh" else f"mysql -e {quote(body)}"), ""


def matches(shown: str, printed: str) -> bool:
    pattern = "".join("(?:.*\n)*" if line == "..." else re.escape(f"{line}\n") for line in shown.splitlines())
    return re.fullmatch(pattern, printed) is not None


class Reader:
    """Has an empty folder, `lalian` and `duckdb`. A server stands in for port 3306, and `mysql` logs in to it."""

    def __init__(self, home: Path, server: Server | None = None) -> None:
        self.server = server
        self.folder, programs = home / "work", home / "bin"
        self.folder.mkdir()
        programs.mkdir()
        (programs / "lalian").symlink_to(BINARY)
        if server:
            login = f"--no-defaults --user=root --socket={quote(str(server.folder / 'socket'))}"
            (programs / "mysql").write_text(f'#!/bin/sh\nexec {quote(str(client_of(server)))} {login} "$@"\n')
            (programs / "mysql").chmod(0o755)
        path = [programs, Path(sys.executable).parent, os.environ["PATH"]]
        self.environment = {"PATH": os.pathsep.join(map(str, path)), "HOME": str(home)}

    def type(self, command: str) -> subprocess.CompletedProcess[str]:
        if self.server:
            command = command.replace("127.0.0.1:3306", f"127.0.0.1:{self.server.port}")
        return subprocess.run(
            ["bash", "-e", "-o", "pipefail", "-c", command],
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=PATIENCE_SECONDS,
            check=False,
        )

    def follow(self, page: str) -> None:
        """Without a server only `console` blocks are run."""
        listed = list(steps(read(page), ["console", "sh", "sql"] if self.server else ["console"]))
        assert listed, page
        for command, shown in listed:
            done = self.type(command)
            is_refused = re.search("^error:", shown, re.MULTILINE) is not None
            assert done.returncode == int(is_refused), f"$ {command}\n{done.stdout}"
            assert not shown or matches(shown, done.stdout), f"$ {command}\n{done.stdout}"
