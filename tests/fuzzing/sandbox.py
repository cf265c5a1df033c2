"""The folder that odd input is tried in, what its table is made of, and the rules that every command must keep."""

import json
import resource
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from support.runner import Lalian, Outcome

HEADER = "id,region,price,since,op,seen"
TYPES = "id=int,price=decimal(11,2),since=date"
ROLES = ["--key", "id,region", "--order-by", "since", "--ignore", "seen", "--deleted-when", "op=D", "--types", TYPES]
FIRST = [HEADER, "1,east,1.50,2026-01-05,U,a", "2,east,2,2026-01-06,U,a", "10,west,3,2026-01-07,U,a"]
SECOND = [HEADER, "1,east,9,2026-01-05,U,a", "2,east,2,2026-01-06,U,b", "11,west,4,2026-01-08,U,a"]
THIRD = [HEADER, "1,east,7,2026-01-05,U,a", "2,east,2,2026-01-06,D,c", "11,west,4,2026-01-08,U,a"]

RECORD = "zip/_lalian/commits/0000000002.json"


# Files' bytes, by the parts of their paths.
Contents = dict[tuple[str, ...], bytes]


def commit_in(folder: Path) -> Any:
    return json.loads((folder / RECORD).read_bytes())["commit"]


def cap() -> None:
    """Turns a runaway loop or allocation into a signal."""
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


class Sandbox:
    """A working folder that can be put back as it was, with the table `zip` and a file that is not the table's."""

    def __init__(self, folder: Path, original: Path) -> None:
        # glibc would reserve 64 MiB of address space for each thread.
        self.lalian = Lalian(folder, {"MALLOC_ARENA_MAX": "1"})
        self.folder, self.original = folder, original
        self.reset()

    def reset(self, files: Mapping[str, str | bytes] | None = None) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(self.original, self.folder)
        for name, content in (files or {}).items():
            self.lalian.write(name, content)

    def contents(self) -> tuple[Contents, Contents]:
        """The files of tables, less what a writer may tidy away; and the files that no command should write."""
        tables: Contents = {}
        others: Contents = {}
        for path in filter(lambda path: path.is_file(), self.folder.rglob("*")):
            parts = path.relative_to(self.folder).parts
            if parts[0] in ("zip", "new") or parts[:2] == ("warehouse", "dws"):
                if path.suffix in (".parquet", ".notes", ".json"):
                    tables[parts] = path.read_bytes()
            elif parts[0] not in ("out", "warehouse"):
                others[parts] = path.read_bytes()
        return tables, others

    def survives(self, arguments: Sequence[str], given: object = "") -> Outcome:
        """Runs a command that may do or refuse its work. `given` describes its input for a failure's message."""
        tables, others = self.contents()
        what = f"lalian {arguments} {given}"
        try:
            outcome = self.lalian.attempt(*arguments, preexec_fn=cap)
        except AssertionError as panic:
            raise AssertionError(f"{what}\n{panic}") from None
        what += f"\nexit {outcome.code}: {outcome.stderr}"
        assert outcome.code in (0, 1, 2), what
        assert "lalian has a fault" not in outcome.output, what
        assert outcome.code == 0 or outcome.output.strip(), f"the refusal gives no reason: {what}"
        tables_after, others_after = self.contents()
        assert others_after == others, f"a file outside the table changed: {what}"
        assert outcome.code == 0 or tables_after == tables, f"a refusal changed the table: {what}"
        return outcome
