"""Interrupts a command at each of its requests in turn."""

import itertools
import threading
from collections.abc import Iterator

from support.gateway import Answer, Gateway, Request, refusal
from support.runner import Argument, Lalian, finish
from support.s3 import Bucket


def interruptions(lalian: Lalian, bucket: Bucket, gateway: Gateway, fault: str, *command: Argument) -> Iterator[int]:
    """Yields after each, from the same start. A kill comes before a write, since reads leave no trace."""
    start = bucket.contents()
    for step in itertools.count(1):
        bucket.restore(start)
        if not _interrupt(lalian, gateway, fault, step, command):
            assert step > 3
            return
        yield step


def _interrupt(lalian: Lalian, gateway: Gateway, fault: str, step: int, command: tuple[Argument, ...]) -> bool:
    left = step
    # So that no request is still on its way once the process is dead.
    in_turn = threading.Lock()

    def answer(request: Request) -> Answer | None:
        nonlocal left
        with in_turn:
            left -= fault == "refusal" or request.writes
            if fault == "kill" and left <= 0:
                process.kill()
                return None
            return refusal(403, "AccessDenied") if left == 0 else gateway.forward(request)

    with in_turn:
        gateway.answer = answer
        process = lalian.start(*command)
    outcome = finish(process)
    with in_turn:
        gateway.answer = gateway.forward
    assert left <= 0 or outcome.code == 0, outcome.output
    return left <= 0
