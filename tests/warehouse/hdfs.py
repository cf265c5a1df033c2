"""A real HDFS, seen through Hadoop's own client, and zipper tables on it."""

import base64
import shutil
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.runner import PATIENCE_SECONDS, Argument, Lalian
from support.servers import LOOPBACK
from support.table import Table
from warehouse.jvm import Program

NAME_SERVICE = "warehouse"


class Cluster:
    """An HA pair. Between tests the first name node is the active one, and `address` names it alone."""

    def __init__(self, program: Program) -> None:
        self.ask = program.ask
        self.ports: list[int] = self.ask("ports")
        self.address = f"hdfs://{LOOPBACK}:{self.ports[0]}"

    def ha_settings(self) -> dict[str, str]:
        provider = "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider"
        return {
            "dfs.nameservices": NAME_SERVICE,
            f"dfs.ha.namenodes.{NAME_SERVICE}": "nn1,nn2",
            f"dfs.namenode.rpc-address.{NAME_SERVICE}.nn1": f"{LOOPBACK}:{self.ports[0]}",
            f"dfs.namenode.rpc-address.{NAME_SERVICE}.nn2": f"{LOOPBACK}:{self.ports[1]}",
            f"dfs.client.failover.proxy.provider.{NAME_SERVICE}": provider,
        }

    @contextmanager
    def failed_over(self) -> Iterator[None]:
        """The second name node is active, and the first stands by."""
        self.ask("fail_over")
        try:
            yield
        finally:
            self.ask("fail_over")


def configure_hadoop(lalian: Lalian, settings: Mapping[str, str], variable: str = "HADOOP_CONF_DIR") -> None:
    """Writes each setting to the file where Hadoop keeps it, and points the variable at them."""
    for name, prefix in {"core-site.xml": "fs.", "hdfs-site.xml": "dfs."}.items():
        keys = (key for key in settings if key.startswith(prefix))
        properties = "".join(f"<property><name>{key}</name><value>{settings[key]}</value></property>" for key in keys)
        lalian.write(f"hadoop/etc/hadoop/{name}", f'<?xml version="1.0"?>\n<configuration>{properties}</configuration>')
    lalian.env[variable] = str(lalian.folder / ("hadoop" if variable == "HADOOP_HOME" else "hadoop/etc/hadoop"))


@dataclass(frozen=True)
class HdfsPath:
    """Prints as its `hdfs://` address."""

    cluster: Cluster
    path: str

    def __str__(self) -> str:
        return self.cluster.address + self.path

    def __truediv__(self, name: str) -> "HdfsPath":
        return HdfsPath(self.cluster, f"{self.path}/{name}")

    def ask(self, command: str, **request: object) -> Any:
        return self.cluster.ask(command, path=self.path, **request)

    def entries(self) -> list[str]:
        """Relative paths at any depth, hidden ones too. A folder's ends with a slash."""
        return sorted(path.removeprefix(f"{self.path}/") for path in self.ask("list"))

    def contents(self) -> dict[str, bytes]:
        return {name: (self / name).read() for name in self.entries() if not name.endswith("/")}

    def read(self) -> bytes:
        return base64.b64decode(self.ask("read"))

    def write(self, content: bytes) -> None:
        self.ask("write", contents={self.path: encoded(content)})

    def upload(self, source: Path) -> "HdfsPath":
        """Becomes a copy of a local file or folder, of any size."""
        self.ask("upload", source=str(source))
        return self

    def blocks(self) -> dict[str, list[Path]]:
        """For each file at any depth, the data node's own files that hold its bytes, in order."""
        found = self.ask("blocks").items()
        return {path.removeprefix(f"{self.path}/"): list(map(Path, blocks)) for path, blocks in found}

    def restore(self, contents: Mapping[str, bytes]) -> None:
        self.remove()
        self.ask("write", contents={(self / name).path: encoded(content) for name, content in contents.items()})

    def make_folder(self) -> "HdfsPath":
        self.ask("make_folder")
        return self

    def remove(self) -> None:
        self.ask("remove")

    def limit_names(self, names: int) -> None:
        """Sets the quota on files and folders, which counts the folder itself."""
        self.ask("limit_names", names=names)

    def append_and_vanish(self, content: bytes) -> None:
        self.ask("append_and_vanish", content=encoded(content))

    def copy_to(self, folder: Path) -> Path:
        """Copies the files that an engine would see."""
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        for name in self.entries():
            if "/" not in name and not name.startswith(("_", ".")):
                (folder / name).write_bytes((self / name).read())
        return folder

    @contextmanager
    def stopping(
        self, lalian: Lalian, *command: Argument, after: int
    ) -> Iterator[tuple[subprocess.Popen[bytes], str | None]]:
        """Starts a command, and holds it inside the block once it has made that many changes in this folder.

        Gives the process and that change (create, append, rename or delete), or None if the command ended sooner.
        """
        self.ask("set_gate", after=after)
        process = lalian.start(*command)
        try:
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not (change := self.ask("held")) and process.poll() is None:
                assert time.monotonic() < deadline, "the command hangs"
                time.sleep(0.005)
            if not change:
                self.ask("set_gate", after=0)
            yield process, change
        except BaseException:
            process.kill()
            raise
        finally:
            self.ask("set_gate", after=0)


def encoded(content: bytes) -> str:
    return base64.b64encode(content).decode()


class HdfsTable(Table):
    """DuckDB reads a copy of its files."""

    path: Any

    def __init__(self, lalian: Lalian, folder: HdfsPath) -> None:
        self.lalian = lalian
        self.folder = folder
        self.path = str(folder)

    def copy(self) -> Table:
        table = Table(self.lalian, "copy-from-hdfs")
        self.folder.copy_to(table.path)
        return table

    def lines(self, columns: str = "*", where: str = "true") -> list[str]:
        copy = self.copy()
        return copy.lines(columns, where) if copy.files() else []

    def types(self) -> dict[str, str]:
        return self.copy().types()

    def fingerprint(self) -> dict[str, str]:
        kept = (name for name in self.folder.entries() if name.endswith((".parquet", ".json")))
        return {name: (self.folder / name).read().hex() for name in kept}
