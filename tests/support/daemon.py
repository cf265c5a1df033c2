"""A server's process, from its start until it is killed."""

import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from support.runner import wait_until


@contextmanager
def serving(
    name: str, command: Sequence[str], folder: Path, env: Mapping[str, str], is_ready: Callable[[str], bool]
) -> Iterator[None]:
    """The folder is its home. `is_ready` is given what it has logged so far."""
    log = folder / "log"
    with log.open("wb") as output:
        server = subprocess.Popen(command, cwd=folder, env={**env, "HOME": str(folder)}, stdout=output, stderr=output)

    def has_started() -> bool:
        said = log.read_text()
        assert server.poll() is None, f"{name} did not start:\n{said[-3000:]}"
        return is_ready(said)

    try:
        wait_until(has_started)
        yield
    finally:
        server.kill()
        server.wait()
