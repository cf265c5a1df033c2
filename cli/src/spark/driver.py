"""lalian's Spark driver. It runs lalian's tasks on the executors, and has Spark shuffle their messages.

It knows nothing of tables or rows. The lalian that started it asks for stages over a socket, as `spark/session.rs`
describes, and makes the commit. It keeps to Python 3.6, which many clusters still have.
"""

import json
import os
import queue
import re
import socket
import struct
import subprocess
import tempfile
import threading
from contextlib import suppress
from typing import IO, Any, Callable, Dict, Iterable, Iterator, List, Tuple

from pyspark import SparkConf, SparkContext, SparkFiles, TaskContext

Message = Tuple[int, bytes]
HEAD, END = ">II", 0xFFFFFFFF
# A task's error crosses Spark inside a stack trace, so it is spelled in a way that survives and can be found again.
MARK = "lalian-said-"


def read_messages(stream: IO[bytes]) -> Iterator[Message]:
    def exactly(length: int) -> bytes:
        content = stream.read(length)
        if len(content) < length:
            raise EOFError
        return content

    while True:
        to, length = struct.unpack(HEAD, exactly(struct.calcsize(HEAD)))
        if to == END:
            return
        yield to, exactly(length)


def write_messages(stream: IO[bytes], first: bytes, messages: Iterable[Message]) -> None:
    stream.write(struct.pack(HEAD, 0, len(first)) + first)
    for to, content in messages:
        stream.write(struct.pack(HEAD, to, len(content)))
        stream.write(content)
    stream.write(struct.pack(HEAD, END, 0))
    stream.flush()


def failure(message: bytes) -> RuntimeError:
    return RuntimeError(MARK + message.hex())


def task(arguments: List[str], job: Any, user: str) -> Callable[[int, Iterable[Any]], Iterator[Message]]:
    def run(position: int, messages: Iterable[Any]) -> Iterator[Message]:
        context: Any = TaskContext.get()
        command = [os.path.realpath(SparkFiles.get("lalian")), "spark-task", *arguments]
        command += [f"--task={position}", f"--attempt={context.taskAttemptId()}"]
        # lalian sorts on one of Spark's own disks, and is the user that Spark's own tasks are to HDFS.
        disks = os.environ.get("SPARK_LOCAL_DIRS", tempfile.gettempdir()).split(",")
        env = {"HADOOP_USER_NAME": user, **os.environ, "TMPDIR": disks[position % len(disks)]}
        pipe, place = subprocess.PIPE, f"on the executor at {socket.gethostname()}"
        try:
            child: Any = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, env=env)
        except OSError as why:
            way_out = "executors need the system and processor that this lalian was built for"
            raise failure(own_error(f"lalian cannot start {place}: {why}", way_out)) from None
        try:
            # Its input stays open, so that it stops if this worker dies.
            with suppress(BrokenPipeError):
                write_messages(child.stdin, job.value, messages)
            yield from read_messages(child.stdout)
        except EOFError:
            said = child.stderr.read()
            if child.wait() != 1 or not said.startswith(b'{"code":'):
                way_out = "if it was killed for its memory, raise spark.executor.memoryOverhead"
                if b"GLIBC_" in said:
                    way_out = "the executor's C library is older than this lalian needs, so use a static build"
                ending = f"lalian ended with {child.returncode} {place} {said.decode(errors='replace')}"
                said = own_error(ending.strip(), way_out)
            raise failure(said) from None
        finally:
            child.kill()
            child.wait()

    return run


def own_error(fault: str, hint: str) -> bytes:
    """An error in the form in which a task gives its own."""
    details = {"code": "IO", "template": "{fault}", "hints": [[hint, None]], "values": [["fault", {"text": fault}]]}
    return json.dumps(details).encode()


def run_stages(spark: SparkContext, stages: List[Dict[str, Any]], messages: List[Message]) -> List[Any]:
    arguments = [f"--memory={os.environ['LALIAN_MEGABYTES']}", f"--cores={spark.getConf().get('spark.task.cpus', '1')}"]
    spark.setJobDescription("lalian: " + ", ".join(stage["name"] for stage in stages))
    # The first stage has a message for each task, in order.
    rdd: Any = spark.parallelize(messages, stages[0]["tasks"])
    for stage in stages:
        if stage is not stages[0]:
            rdd = rdd.partitionBy(stage["tasks"], lambda to: to)
        job = spark.broadcast(stage["job"].encode())
        rdd = rdd.mapPartitionsWithIndex(task([stage["name"], *arguments], job, spark.sparkUser()))
    return list(rdd.collect())


def start_spark() -> SparkContext:
    SparkContext._ensure_initialized()
    settings = SparkConf()
    # YARN and Kubernetes count lalian and its Python worker against the executor's memory outside the heap.
    cores = int(settings.get("spark.executor.cores") or 1)
    overhead = 384 + cores * (int(os.environ["LALIAN_MEGABYTES"]) + 512)
    spark = SparkContext(conf=settings.setIfMissing("spark.executor.memoryOverhead", f"{overhead}m"))
    spark.addFile(os.environ["LALIAN_PROGRAM"])
    return spark


def explain(error: Exception) -> Dict[str, Any]:
    said = re.search(MARK + "([0-9a-f]+)", str(error))
    if said:
        return {"refused": json.loads(bytes.fromhex(said[1]))}
    java: Any = getattr(error, "java_exception", None)
    return {"failed": str(java.getMessage() if java else error).strip().partition("\n")[0]}


def main() -> None:
    link: Any = socket.create_connection(("127.0.0.1", int(os.environ["LALIAN_PORT"]))).makefile("rwb")
    link.write(os.environ["LALIAN_TOKEN"].encode())
    link.flush()
    requests: queue.Queue[List[Message]] = queue.Queue()

    def listen() -> None:
        """Ends the application as soon as lalian is done or dead, whatever Spark is doing."""
        with suppress(EOFError, OSError):
            while True:
                requests.put(list(read_messages(link)))
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    try:
        spark = start_spark()
        messages: List[Any] = []
        while True:
            ready = {"application": spark.applicationId, "slots": spark.defaultParallelism}
            write_messages(link, json.dumps({"ready": ready}).encode(), messages)
            (_, stages), *messages = requests.get()
            messages = run_stages(spark, json.loads(stages), messages)
    except Exception as error:
        write_messages(link, json.dumps(explain(error)).encode(), [])
        raise


if __name__ == "__main__":
    main()
