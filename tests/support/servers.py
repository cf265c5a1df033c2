"""Real MySQL and MariaDB servers, each in a temporary folder and on a free loopback port."""

import getpass
import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pymysql
import pytest
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key
from pymysql.constants import CLIENT

from support.certificates import Authority
from support.runner import CACHE, PATIENCE_SECONDS, faketime, seconds_until

LOOPBACK = "127.0.0.1"
FLAVOURS = ["mysql", "mariadb"]

# Marks tests of what cannot differ between the two.
on_mysql_alone = pytest.mark.parametrize("server", ["mysql"], indirect=True)
# MySQL 5.7 runs only the tests that have one of these.
on_mysql57 = pytest.mark.parametrize("server", ["mysql57"], indirect=True)
on_every_server = pytest.mark.parametrize("server", [*FLAVOURS, "mysql57"], indirect=True)


def on(*flavours: str) -> pytest.MarkDecorator:
    """Chooses the servers of a test that reads the binary log."""
    return pytest.mark.parametrize("flavour", flavours)


# Both users may only SELECT. The second must use TLS.
READER = "reader"
TLS_READER = "tls_reader"
PASSWORD = "s3cr3t p@ss:/#%"

_INSTALLED = {"mysql": "mysql/bin/mysqld", "mysql57": "mysql57/bin/mysqld", "mariadb": "mariadb/usr/sbin/mariadbd"}
_CHOSEN_BY = {"mysql": "LALIAN_TEST_MYSQLD", "mariadb": "LALIAN_TEST_MARIADBD"}


@dataclass(eq=False)
class Server:
    flavour: str
    port: int
    folder: Path
    _command: list[str] = field(default_factory=list)
    _env: dict[str, str] = field(default_factory=dict)
    _process: subprocess.Popen[bytes] | None = None

    @property
    def ca(self) -> Path:
        """The authority that signed the server's certificate, which names 127.0.0.1 only."""
        return self.folder / "ca.pem"

    def connect_as_root(self) -> Any:
        socket_file = str(self.folder / "socket")
        # Python shares no version of TLS with MySQL 5.7.
        return pymysql.connect(
            unix_socket=socket_file, user="root", charset="utf8mb4", autocommit=True, ssl_disabled=True
        )

    def set_clock(self, moment: str) -> None:
        """Moves the clock of a server that was started with one of its own."""
        draft = self.folder / "clock.draft"
        draft.write_text(seconds_until(moment))
        draft.replace(self.folder / "clock")

    def restart(self, *options: str) -> None:
        """A clean shutdown, and a start with these options added."""
        assert self._process
        self._process.terminate()
        self._process.wait(PATIENCE_SECONDS)
        self._start(*options).close()

    def _start(self, *options: str) -> Any:
        """Gives a connection as root."""
        log = self.folder / "server.log"
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [*self._command, *options], env=self._env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        return _wait_for_root(self, self._process, log)


@contextmanager
def running(
    flavour: str, *options: str, tls: bool = True, binlog: bool = False, clock: str | None = None
) -> Iterator[Server]:
    """With `clock`, the server's own clock starts at that moment, and can be moved."""
    program = _program(flavour)
    env = _environment(program)
    # Not under pytest's folder, whose paths can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix=f"lalian-{flavour}-") as name:
        folder = Path(name)
        _initialise(flavour, program, folder, env)
        server = Server(flavour, _free_port(), folder, _env=env)
        server._command = [str(program), *_storage_options(program, folder), *_serving_options(program, server, tls)]
        server._command += ["--log-bin=binlog", "--server-id=2", "--sync-binlog=0"] if binlog else ["--skip-log-bin"]
        server._command += options
        if clock:
            server.set_clock(clock)
            env |= {
                "LD_PRELOAD": faketime(),
                "FAKETIME_TIMESTAMP_FILE": str(folder / "clock"),
                "FAKETIME_NO_CACHE": "1",
            }
        try:
            with server._start() as root:
                assert _offers_tls(root) == tls, f"{flavour} started with tls={not tls}"
                _create_users(root)
            yield server
        finally:
            if server._process:
                server._process.kill()
                server._process.wait()


def _program(flavour: str) -> Path:
    """The program that tests/run chose or, under a bare pytest, the one that it installed earlier."""
    program = Path(os.environ.get(_CHOSEN_BY.get(flavour, ""), CACHE / _INSTALLED[flavour]))
    assert program.exists(), f"{program} is missing; `tests/run mysql` installs it"
    return program.resolve()


def client_of(server: Server) -> Path:
    """The `mysql` command that came with the server."""
    return _program(server.flavour).parents[1] / "bin/mysql"


def _environment(program: Path) -> dict[str, str]:
    """Debian's packages, unpacked, keep their libraries where the loader does not look."""
    libraries = [str(folder) for base in program.parents[1:3] for folder in base.glob("lib/*-linux-gnu")]
    return os.environ | {"LD_LIBRARY_PATH": os.pathsep.join(libraries)} if libraries else dict(os.environ)


def _storage_options(program: Path, folder: Path) -> list[str]:
    return [
        "--no-defaults",
        f"--basedir={program.parents[1]}",
        f"--datadir={folder / 'data'}",
        f"--tmpdir={folder}",
        f"--user={getpass.getuser()}",
        "--innodb-flush-log-at-trx-commit=0",
        "--innodb-use-native-aio=0",
    ]


def _initialise(flavour: str, program: Path, folder: Path, env: dict[str, str]) -> None:
    options = _storage_options(program, folder)
    if flavour != "mariadb":
        command = [str(program), *options, "--initialize-insecure"]
    else:
        installer = str(program.parents[1] / "bin/mariadb-install-db")
        command = [installer, *options, "--auth-root-authentication-method=normal", "--skip-test-db", "--force"]
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False)
    assert done.returncode == 0, f"{flavour} could not make its data folder:\n{done.stdout}{done.stderr}"


def _serving_options(program: Path, server: Server, tls: bool) -> list[str]:
    options = [
        f"--bind-address={LOOPBACK}",
        f"--port={server.port}",
        f"--socket={server.folder / 'socket'}",
        f"--pid-file={server.folder / 'pid'}",
        "--character-set-server=utf8mb4",
        "--max-allowed-packet=64M",
        "--skip-name-resolve",
        "--server-id=1",
        # A zone that no test asks for, so that a session which leaves it alone reads wrong TIMESTAMPs.
        "--default-time-zone=-07:00",
    ]
    if server.flavour == "mysql":
        options.append("--mysqlx=OFF")
    if server.flavour == "mysql57":
        # This build does not find the texts of its errors by itself.
        options.append(f"--lc-messages-dir={program.parents[1] / 'share/mysql'}")
    if not tls:
        return [*options, "--tls-version=" if server.flavour == "mysql" else "--skip-ssl"]
    certificate, key = server.folder / "server.pem", server.folder / "server.key"
    Authority(server.ca).issue(LOOPBACK, certificate, key)
    if server.flavour == "mysql57":
        _rewrite_for_yassl(key)
    return [*options, f"--ssl-ca={server.ca}", f"--ssl-cert={certificate}", f"--ssl-key={key}"]


def _rewrite_for_yassl(key: Path) -> None:
    """It reads only PKCS #1. Given another key, the server starts all the same, without TLS."""
    private = load_pem_private_key(key.read_bytes(), password=None)
    key.write_bytes(private.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()))


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind((LOOPBACK, 0))
        return int(probe.getsockname()[1])


def _wait_for_root(server: Server, process: subprocess.Popen[bytes], log: Path) -> Any:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return server.connect_as_root()
        except pymysql.OperationalError:
            time.sleep(0.1)
    raise AssertionError(f"{server.flavour} did not start:\n{log.read_text(errors='replace')}")


def _offers_tls(root: Any) -> bool:
    return bool(root.server_capabilities & CLIENT.SSL)


def _create_users(root: Any) -> None:
    """They get their grants with each test's database."""
    with root.cursor() as cursor:
        cursor.execute("set sql_log_bin = 0")
        cursor.execute("create user %s@%s identified by %s", (READER, LOOPBACK, PASSWORD))
        cursor.execute("create user %s@%s identified by %s require ssl", (TLS_READER, LOOPBACK, PASSWORD))
