"""A real Trino on loopback. Its catalog `delta` reads lake tables, and `hive` reads folders."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from support.daemon import serving
from support.proxy import closed_port
from support.rows import csv_line
from support.runner import CACHE
from support.s3 import KEY_ID, REGION, SECRET_KEY
from support.servers import LOOPBACK
from warehouse.jvm import JVM_OPTIONS

HOME = CACHE / "trino/opt/trino-server"
CONNECTORS = {"delta": "delta-lake", "hive": "hive"}


@dataclass(frozen=True)
class Trino:
    port: int
    catalog: str = "delta"
    schema: str = "default"

    def rows(self, statement: str) -> list[list[Any]]:
        headers = {"X-Trino-User": "tests", "X-Trino-Catalog": self.catalog, "X-Trino-Schema": self.schema}
        headers["X-Trino-Client-Capabilities"] = "PARAMETRIC_DATETIME"
        rows: list[list[Any]] = []
        with closing(HTTPConnection(LOOPBACK, self.port)) as connection:
            connection.request("POST", "/v1/statement", statement.encode(), headers)
            while True:
                page = json.load(connection.getresponse())
                assert "error" not in page, f"{statement}\n{page['error']['message']}"
                rows += page.get("data", [])
                if "nextUri" not in page:
                    return rows
                connection.request("GET", urlsplit(page["nextUri"]).path, headers=headers)

    def run(self, *statements: str) -> None:
        for statement in statements:
            self.rows(statement)

    def lines(self, query: str) -> list[str]:
        """The result as sorted CSV lines."""
        return sorted(csv_line(map(_text, row)) for row in self.rows(query))


def _text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


@contextmanager
def running_trino(s3_port: int) -> Iterator[int]:
    with tempfile.TemporaryDirectory(prefix="lalian-trino-") as name:
        folder = Path(name)
        with closed_port() as port:
            _configure(folder, port, s3_port)
        java = [str(CACHE / "trino/bin/java"), *JVM_OPTIONS, "-Xmx2g", "-Djdk.attach.allowAttachSelf=true"]
        command = [*java, "-Dconfig=etc/config.properties", "-cp", f"{HOME}/lib/*", "io.trino.server.TrinoServer"]
        env = {"PATH": os.environ["PATH"], "AWS_EC2_METADATA_DISABLED": "true"}
        with serving("Trino", command, folder, env, lambda said: "SERVER STARTED" in said):
            yield port


def _configure(folder: Path, port: int, s3_port: int) -> None:
    def write(name: str, settings: Mapping[str, object]) -> None:
        text = "".join(f"{key}={value}\n" for key, value in settings.items())
        (folder / f"etc/{name}.properties").write_text(text)

    (folder / "etc/catalog").mkdir(parents=True)
    (folder / "plugin").mkdir()
    node = {"node.environment": "tests", "node.bind-ip": LOOPBACK, "node.internal-address": LOOPBACK}
    write("config", node | {"http-server.http.port": port, "discovery.uri": f"http://{LOOPBACK}:{port}"})
    for catalog, plugin in CONNECTORS.items():
        (folder / "plugin" / plugin).symlink_to(HOME / "plugin" / plugin)
        settings = {
            "connector.name": plugin.replace("-", "_"),
            "hive.metastore": "file",
            "hive.metastore.catalog.dir": (folder / catalog).as_uri(),
            "hive.s3.endpoint": f"http://{LOOPBACK}:{s3_port}",
            "hive.s3.region": REGION,
            "hive.s3.path-style-access": "true",
            "hive.s3.aws-access-key": KEY_ID,
            "hive.s3.aws-secret-key": SECRET_KEY,
        }
        own = (
            {"delta.register-table-procedure.enabled": "true"} if catalog == "delta" else {"hive.security": "allow-all"}
        )
        write(f"catalog/{catalog}", settings | own)
