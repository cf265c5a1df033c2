"""A real standalone Spark on loopback: a master and two workers of one core, so two executors for each application."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from importlib.metadata import distribution
from pathlib import Path
from typing import Any

from support.proxy import closed_port
from support.runner import PATIENCE_SECONDS
from support.servers import LOOPBACK
from warehouse.jvm import JVM_OPTIONS
from warehouse.processes import Process

WORKERS = 2
_EXECUTOR = "org.apache.spark.executor.CoarseGrainedExecutorBackend"
# Each application starts three JVMs, which spend most of their lives loading classes.
_UNVERIFIED_CLASSES = ["-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote"]


@dataclass(frozen=True)
class Task:
    """One attempt. Its `outcome` is Spark's word, such as `Success` or `ExecutorLostFailure`."""

    executor: str
    outcome: str


@dataclass(frozen=True)
class SparkCluster:
    master: str
    # What a client needs to find this Spark and its settings. It does not name the master.
    env: dict[str, str]
    folder: Path
    web_port: int
    workers: Sequence[Process]

    def applications(self) -> list[str]:
        """The ids of all that the master has seen, oldest first."""
        status = _status(self.web_port)
        return sorted(application["id"] for application in status["activeapps"] + status["completedapps"])

    def executors(self) -> list[Process]:
        return [executor for worker in self.workers for executor in worker.descendants(_EXECUTOR)]

    def is_idle(self) -> bool:
        return not _status(self.web_port)["activeapps"] and not self.executors()

    def tasks(self, application: str) -> list[Task]:
        """From the event log of an application that has ended."""
        (log,) = (self.folder / "events").glob(f"{application}*")
        events = map(json.loads, log.read_text(encoding="utf-8").splitlines())
        ends = (event for event in events if event["Event"] == "SparkListenerTaskEnd")
        return [Task(end["Task Info"]["Executor ID"], end["Task End Reason"]["Reason"]) for end in ends]


@contextmanager
def running_cluster(*, for_timing: bool = False, under: Path | None = None) -> Iterator[SparkCluster]:
    """With `for_timing`, applications get the JVM's own compiler and collector, more memory, and no event log."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="lalian-spark-", dir=under)))
        env = _configure(folder, for_timing)
        with closed_port() as port, closed_port() as web_port:
            master = f"spark://{LOOPBACK}:{port}"
        daemons: list[subprocess.Popen[bytes]] = []

        def start(name: str, program: str, *arguments: object) -> Process:
            daemons.append(stack.enter_context(_daemon(folder / f"{name}.log", env, program, arguments)))
            return Process(daemons[-1].pid)

        start("master", "master.Master", "--port", port, "--webui-port", web_port)
        # A worker that finds no master waits for seconds before it tries again.
        _wait_for(lambda: _status(web_port)["status"] == "ALIVE", daemons, folder)
        options = ["--port", 0, "--webui-port", 0, "--cores", 1, "--memory", "4g"]
        names = (f"worker-{number}" for number in range(WORKERS))
        workers = [start(name, "worker.Worker", *options, "--work-dir", folder / name, master) for name in names]
        _wait_for(lambda: _status(web_port)["aliveworkers"] == WORKERS, daemons, folder)
        yield SparkCluster(master, env, folder, web_port, workers)


def _configure(folder: Path, for_timing: bool) -> dict[str, str]:
    for name in ("conf", "events", "local", "tmp"):
        (folder / name).mkdir()
    temporary = f"-Djava.io.tmpdir={folder / 'tmp'}"
    quick = " ".join([*JVM_OPTIONS, *_UNVERIFIED_CLASSES, temporary])
    settings = {
        "spark.master.rest.enabled": "false",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": LOOPBACK,
        "spark.driver.bindAddress": LOOPBACK,
        "spark.driver.memory": "2g" if for_timing else "512m",
        "spark.executor.memory": "3g" if for_timing else "512m",
        "spark.driver.extraJavaOptions": temporary if for_timing else quick,
        "spark.executor.extraJavaOptions": temporary if for_timing else quick,
        # No task starts before both executors are there, or the first could do a small job alone.
        "spark.cores.max": WORKERS,
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.scheduler.maxRegisteredResourcesWaitingTime": f"{PATIENCE_SECONDS}s",
        # The tests' HDFS has one data node.
        "spark.hadoop.dfs.replication": 1,
    }
    home = Path(str(distribution("pyspark").locate_file("pyspark")))
    if not for_timing:
        home = _without_zipped_python(home, folder / "home")
        settings |= {
            "spark.eventLog.enabled": "true",
            "spark.eventLog.dir": (folder / "events").as_uri(),
            "spark.eventLog.compress": "false",
            "spark.eventLog.rolling.enabled": "false",
            # Spark would go on asking a killed executor for its shuffle files for 15 seconds.
            "spark.shuffle.io.maxRetries": 0,
        }
    (folder / "conf/spark-defaults.conf").write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    return {
        "SPARK_HOME": str(home),
        "SPARK_CONF_DIR": str(folder / "conf"),
        "SPARK_LOCAL_IP": LOOPBACK,
        "SPARK_LOCAL_DIRS": str(folder / "local"),
        "SPARK_DAEMON_JAVA_OPTS": quick,
        "SPARK_DAEMON_MEMORY": "256m",
        "PYSPARK_PYTHON": sys.executable,
    }


def _without_zipped_python(home: Path, links: Path) -> Path:
    """The same Spark. Each Python then imports the installed pyspark, instead of compiling the zipped one anew."""
    links.mkdir()
    for name in ("bin", "jars"):
        (links / name).symlink_to(home / name)
    return links


@contextmanager
def _daemon(
    log: Path, env: dict[str, str], program: str, arguments: Sequence[object]
) -> Iterator[subprocess.Popen[bytes]]:
    command = [f"{env['SPARK_HOME']}/bin/spark-class", f"org.apache.spark.deploy.{program}", "--host", LOOPBACK]
    # Executors inherit this, and must know no more of Hadoop or lalian than another machine would.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("HADOOP_", "LALIAN"))}
    with log.open("wb") as output:
        process = subprocess.Popen(
            [*command, *map(str, arguments)],
            cwd=log.parent,
            env=inherited | env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
        )
    try:
        yield process
    finally:
        below = Process(process.pid).descendants() if process.poll() is None else []
        process.kill()
        for descendant in below:
            descendant.kill()
        process.wait()


def _status(web_port: int) -> Any:
    with closing(HTTPConnection(LOOPBACK, web_port, timeout=PATIENCE_SECONDS)) as connection:
        connection.request("GET", "/json/")
        return json.load(connection.getresponse())


def _wait_for(condition: Callable[[], bool], daemons: Sequence[subprocess.Popen[bytes]], folder: Path) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while all(daemon.poll() is None for daemon in daemons) and time.monotonic() < deadline:
        with suppress(ConnectionError, HTTPException, json.JSONDecodeError):
            if condition():
                return
        time.sleep(0.1)
    logs = (f"{log.name}:\n{log.read_text(errors='replace')[-3000:]}" for log in sorted(folder.glob("*.log")))
    raise AssertionError("Spark did not start:\n" + "\n".join(logs))
