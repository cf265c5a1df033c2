"""Whatever becomes of a request, a table on S3 is the old one or the new, and needs no one's help."""

import re
import threading
from collections import Counter

import pytest

from lake.days import D1, D2, D3, D4, heavy_load, two_days
from lake.faults import interruptions
from support.gateway import Answer, refusal
from support.lake import arrow_lines
from support.runner import finish


def assert_no_orphans(table):
    commit = table.read(table.names("_lalian/commits/")[-1]).decode()
    for name in table.names():
        if not name.startswith(("_delta_log/", "metadata/", "_lalian/commits/", "_lalian/lock")):
            assert re.split("[/.]", name)[-2] in commit, name
    assert table.bucket.unfinished_uploads() == []


@pytest.mark.parametrize(
    ("fault", "command"), [("refusal", "merge"), ("kill", "merge"), ("kill", "erase"), ("kill", "undo")]
)
def test_a_fault_at_each_request(lalian, on_s3, bucket, gateway, fault, command):
    two_days(on_s3)
    arguments = {
        "merge": on_s3.merge_command(D2, ["id,v", "1,b", "3,a", "5,b"]),
        "erase": ["erase", on_s3.path, "--where", "id=2", "--yes"],
        "undo": ["undo", on_s3.path],
    }[command]
    before, start = on_s3.lines(), bucket.contents()
    lalian(*arguments)
    after = on_s3.lines()
    bucket.restore(start)

    for step in interruptions(lalian, bucket, gateway, fault, *arguments):
        for rows in (on_s3.delta_rows(), on_s3.iceberg_rows()):
            assert arrow_lines(rows) in (before, after), step
        found = sorted(on_s3.shown("--all"))
        assert found in (before, after), step
        if found == before:
            lalian(*arguments)
        else:
            on_s3.run("compact")
        assert on_s3.lines() == after, step
        assert_no_orphans(on_s3)


def test_a_first_load_that_is_killed_can_be_run_again(lalian, on_s3, bucket, gateway):
    merge = on_s3.merge_command(D1, ["id,v", "1,a"], "--key", "id")
    for _ in interruptions(lalian, bucket, gateway, "kill", *merge):
        lalian(*merge)
        assert on_s3.lines("id") == ["1"]
        assert_no_orphans(on_s3)


def test_an_upload_that_was_left_unfinished_is_given_up(lalian, on_s3, bucket, gateway):
    on_s3.merge(D1, heavy_load(lalian.folder, 9000), "--key", "id")
    theirs = [f"dw/{name}" for name in ("zip/data/theirs.parquet", "zipped/data/rows-000001-0123456789ab-0000.parquet")]
    uploads = {key: bucket.client.create_multipart_upload(Bucket=bucket.name, Key=key)["UploadId"] for key in theirs}
    gateway.answer = lambda request: process.kill() if "partNumber=2" in request.target else gateway.forward(request)
    process = lalian.start(*on_s3.merge_command(D2, ["id,v", "1,b"]))
    finish(process)
    assert len(bucket.unfinished_uploads()) == 3

    gateway.answer = gateway.forward
    on_s3.merge(D2, ["id,v", "1,b"])
    assert sorted(bucket.unfinished_uploads()) == theirs
    # MinIO would list them for other buckets too.
    for key, upload in uploads.items():
        bucket.client.abort_multipart_upload(Bucket=bucket.name, Key=key, UploadId=upload)


@pytest.mark.parametrize("fault", ["lost answer", "busy", "late error"])
def test_every_request_fails_once(lalian, on_s3, bucket, gateway, fault):
    tries = Counter()

    def answer(request):
        tries[request.method, request.target] += 1
        if tries[request.method, request.target] > 1:
            return gateway.forward(request)
        if fault == "lost answer":
            return gateway.forward(request) and None
        if fault == "busy":
            return refusal(409, "ConditionalRequestConflict") if request.writes else refusal(503, "SlowDown")
        is_long = "x-amz-copy-source" in request.headers or request.method == "POST"
        return Answer(200, b"\n" + refusal(200, "InternalError").body) if is_long else gateway.forward(request)

    gateway.answer = answer
    for command in (
        on_s3.merge_command(D1, heavy_load(lalian.folder, 9000), "--key", "id"),
        on_s3.merge_command(D2, ["id,v", "1,b"]),
        ["export", on_s3.path, bucket.url("text"), "--format", "text"],
    ):
        tries.clear()
        lalian(*command)
    assert len(on_s3.lines("id")) == bucket.read("text/part-00000").count(b"\n") == 9001
    assert on_s3.delta().version() == 1
    assert_no_orphans(on_s3)


def test_a_commit_whose_answer_never_comes_is_kept(lalian, on_s3, gateway):
    two_days(on_s3)

    def answer(request):
        if request.writes and "/commits/" in request.target:
            gateway.forward(request)
            gateway.answer = lambda _: refusal(403, "AccessDenied")
            return None
        return gateway.forward(request)

    gateway.answer = answer
    lalian(*on_s3.merge_command(D4, ["id,v", "1,d"]), code=1)
    gateway.answer = gateway.forward
    assert on_s3.days() == [D1, D3, D4]
    on_s3.merge(D4, ["id,v", "1,d"])
    on_s3.assert_sound()


@pytest.mark.parametrize("meeting", ["/commits/", None], ids=["at the commit", "anywhere"])
def test_of_two_racing_writers_one_is_told_to_run_again(lalian, on_s3, gateway, meeting):
    two_days(on_s3)
    both = threading.Barrier(2)

    def answer(request):
        if meeting and request.writes and meeting in request.target:
            both.wait()
        return gateway.forward(request)

    for number in range(4):
        days = [f"2026-04-{number * 2 + writer + 1:02}" for writer in range(2)]
        loads = [lalian.write(f"{day}.csv", f"id,v\n1,{day}\n{day},new\n") for day in days]
        commands = [on_s3.merge_command(day, load) for day, load in zip(days, loads, strict=True)]
        gateway.answer = answer
        outcomes = list(map(finish, [lalian.start(*command) for command in commands]))
        gateway.answer = gateway.forward
        losers = [command for command, outcome in zip(commands, outcomes, strict=True) if outcome.code]
        assert len(losers) in ((1,) if meeting else (0, 1))
        assert all("another writer" in outcome.stderr for outcome in outcomes if outcome.code)
        on_s3.assert_sound()
        for command in losers:
            lalian(*command)
        assert on_s3.days()[-2:] == days
    on_s3.assert_sound()
    assert_no_orphans(on_s3)
