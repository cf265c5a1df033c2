"""What lalian asks of an object store, and what it makes of the answers."""

import json
import re
import socket
from datetime import UTC, datetime
from http.server import SimpleHTTPRequestHandler
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from alibabacloud_oss_v2 import signer, types

from lake.days import CREATE, D1, D2, D3, D4, heavy_load, two_days
from support.certificates import Authority
from support.gateway import Answer, refusal
from support.lake import LakeTable
from support.proxy import closed_port
from support.s3 import KEY_ID, REGION, SECRET_KEY, Bucket, running_s3, variables
from support.servers import LOOPBACK


def test_closing_rows_sends_only_tails(lalian, on_s3, bucket, gateway):
    on_s3.merge(D1, heavy_load(lalian.folder, 60_000), "--key", "id")
    size = sum(bucket.sizes("dw/zip/data/").values())
    gateway.requests.clear()
    on_s3.merge(D2, ["id,v", "1,a", "30000,b", "50000,c"])
    assert sum("x-amz-copy-source-range" in request.headers for request in gateway.requests) > 1
    assert gateway.sent_bytes() < size / 100
    assert on_s3.lines("id", f"end_time = '{D1}'") == ["1", "30000", "50000"]
    on_s3.run("check")


def test_a_listing_goes_on_past_its_first_page(on_s3, bucket):
    two_days(on_s3)
    theirs = [f"dw/zip/data/a-{number}" for number in range(1000)]
    for key in [*theirs, "dw/zip/data/rows-000002-ffffffffffff-0000.parquet"]:
        bucket.write(key, b"")
    on_s3.run("compact")
    assert [key for key in bucket.listing("dw/zip/data/") if "rows-0" not in key or "ffffffffffff" in key] == sorted(
        theirs
    )


def test_input_is_read_from_a_bucket_in_few_requests(lalian, table, bucket, gateway):
    rows = pa.table({"id": range(300_000), "v": [f"value {key}" for key in range(300_000)]})
    pq.write_table(rows, lalian.folder / "day.parquet", data_page_size=4096, write_batch_size=500)
    bucket.write("ods/dt=1 +&%日/part-0.parquet", (lalian.folder / "day.parquet").read_bytes())
    bucket.write("ods/dt=1 +&%日/", b"")
    bucket.write("ods/dt=1 +&%日/_SUCCESS", b"")
    bucket.write("ods/dt=1 +&%日.csv", b"id,v\n0,other\n")
    table.run("merge", bucket.url("ods/dt=1 +&%日", "s3a"), "--date", D1, "--key", "id")
    assert len(gateway.requests) < 30
    table.run("merge", bucket.url("/ods/./dt=1 +&%日.csv"), "--date", D2)
    assert table.lines("v", "id in (0, 299999)") == ["other", "value 0", "value 299999"]
    table.refuses("merge", table.path, bucket.url("ods/dt=2"), "--date", D3, naming=["ods/dt=2", "not found"])


def test_an_input_that_is_replaced_while_it_is_read_is_refused(table, bucket, gateway):
    bucket.write("day.csv", b"id,v\n" + b"".join(b"%d,a\n" % key for key in range(99_999)))

    def replace(request):
        if len(gateway.requests) == 4:
            bucket.write("day.csv", bucket.read("day.csv").replace(b",a", b",b"))
        return gateway.forward(request)

    gateway.answer = replace
    table.refuses("merge", table.path, bucket.url("day.csv"), "--date", D1, "--key", "id", naming=["replaced"])


@pytest.mark.parametrize("answer", ["ignores", "refuses"])
def test_a_store_without_put_if_absent_is_refused_before_it_has_a_table(on_s3, gateway, answer):
    def without(request):
        if request.headers.pop("if-none-match", None) is None:
            return gateway.forward(request)
        return Answer(200) if answer == "ignores" else refusal(501, "NotImplemented")

    gateway.answer = without
    on_s3.refuses_merge(D1, ["id,v", "1,a"], "--key", "id", naming=["put-if-absent"])
    assert on_s3.names() == []


@pytest.mark.parametrize(
    ("variable", "value", "naming"),
    [
        ("AWS_ACCESS_KEY_ID", "somebody-else", ["InvalidAccessKeyId", "AWS_ACCESS_KEY_ID"]),
        ("AWS_SECRET_ACCESS_KEY", f"{SECRET_KEY}!", ["SignatureDoesNotMatch", "AWS_SECRET_ACCESS_KEY"]),
        ("AWS_SECRET_ACCESS_KEY", "", ["no valid credentials", "AWS_PROFILE"]),
        ("AWS_SESSION_TOKEN", SECRET_KEY, ["Token"]),
        ("AWS_REGION", "us-west-2", [f"region {REGION}", "AWS_REGION"]),
        ("AWS_ENDPOINT_URL", f"http://me:{SECRET_KEY}@{LOOPBACK}", ["AWS_ENDPOINT_URL"]),
    ],
)
def test_a_wrong_setting_gives_one_message_and_no_secret(lalian, on_s3, gateway, variable, value, naming):
    lalian.env[variable] = value
    outcome = on_s3.refuses_merge(D1, ["id,v", "1,a"], "--key", "id", "-vv", naming=naming)
    assert outcome.stderr.count("error:") == 1
    assert not [secret for secret in (SECRET_KEY, KEY_ID) if secret in outcome.output]
    assert len(gateway.requests) <= 1


def test_a_wrong_bucket_is_not_taken_for_an_empty_one(lalian, bucket):
    lalian.refuses("show", "s3://elsewhere/zip", naming=["no bucket elsewhere"])
    outcome = lalian.refuses("show", f"s3a://{KEY_ID}:hush@{bucket.name}/zip", naming=["bucket's name alone"])
    assert "hush" not in outcome.output


def test_an_address_with_one_slash_makes_no_local_folder(lalian, bucket):
    load = lalian.write("day.csv", "id\n1\n")
    lalian.refuses("merge", f"s3:/{bucket.name}/zip", load, "--date", D1, "--key", "id", naming=["two slashes"])
    lalian("merge", f"file:{lalian.folder}/zip", load, "--date", D1, "--key", "id")
    assert sorted(path.name for path in lalian.folder.iterdir()) == ["day.csv", "zip"]


def test_a_wrong_endpoint_is_soon_given_up(lalian, on_s3, gateway):
    def refused(*naming, retries=0):
        outcome = lalian.refuses("show", on_s3.path, "-v", naming=[*naming, "AWS_ENDPOINT_URL"])
        assert outcome.stderr.count("again") == retries

    for answer in (Answer(404, SimpleHTTPRequestHandler.error_message_format.encode()), Answer(200, b"<html></html>")):
        gateway.answer = lambda _, answer=answer: answer
        refused("does not answer as an object store")
    with closed_port() as port:
        lalian.env |= variables(port)
        refused("no answer", retries=2)
    with socket.create_server((LOOPBACK, 0)) as silent:
        lalian.env |= variables(silent.getsockname()[1])
        refused("no answer", "timeout")


def test_a_profile_gives_the_endpoint_and_the_credentials(lalian, on_s3):
    endpoint = lalian.env["AWS_ENDPOINT_URL"]
    lalian.env = {"AWS_PROFILE": "etl", "HOME": str(lalian.folder)}
    said = {"Version": 1, "AccessKeyId": KEY_ID, "SecretAccessKey": SECRET_KEY}
    process = f"credential_process = cat {lalian.write('said.json', json.dumps(said))}"
    for day, source in [(D1, f"aws_access_key_id = {KEY_ID}\naws_secret_access_key = {SECRET_KEY}"), (D2, process)]:
        lalian.write(".aws/config", f"[profile etl]\nregion = {REGION}\nendpoint_url = {endpoint}\n{source}\n")
        on_s3.merge(day, ["id,v", f"1,{day}"], "--key", "id")
    assert not [name for name in on_s3.names() if SECRET_KEY.encode() in on_s3.read(name)]
    on_s3.assert_sound()


def test_tls_with_an_authority_of_ones_own(lalian):
    ca = lalian.folder / "ca.pem"
    with running_s3(authority=Authority(ca)) as port:
        table = LakeTable(lalian, "zip", Bucket(port, ca))
        lalian.env |= variables(port, "https")
        table.refuses_merge(D1, ["id,v", "1,a"], "--key", "id", naming=["certificate"])
        lalian.env["AWS_CA_BUNDLE"] = str(ca)
        two_days(table)
        assert len(table.shown("--all")) == 5


def test_a_table_on_an_object_store_cannot_be_a_folder(on_s3):
    on_s3.refuses_merge(D1, ["id,v", "1,a"], "--key", "id", "--layout", "folder", naming=["object store", "lake"])
    two_days(on_s3)
    on_s3.refuses("alter", on_s3.path, "--layout", "folder", naming=["object store"])


def as_oss(gateway, bucket):
    """Answers as OSS's manual says, from a bucket that takes any request. Aliyun's own library checks the signature."""
    resources = [f"arn:aws:s3:::{bucket.name}", f"arn:aws:s3:::{bucket.name}/*"]
    anyone = {"Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": resources}
    bucket.client.put_bucket_policy(
        Bucket=bucket.name, Policy=json.dumps({"Version": "2012-10-17", "Statement": [anyone]})
    )

    def answer(request):
        headers = request.headers
        if "if-none-match" in headers or any(name.startswith("x-amz") for name in headers):
            return refusal(501, "NotImplemented")
        authorization = headers.pop("authorization")
        if authorization.replace(" ", "") != oss_signature(request, bucket, authorization):
            return refusal(403, "SignatureDoesNotMatch")
        for name in [name for name in headers if name.startswith("x-oss-copy")]:
            headers[name.replace("oss", "amz")] = headers.pop(name)
        if headers.get("x-oss-forbid-overwrite") == "true":
            headers["if-none-match"] = "*"
        found = gateway.forward(request)
        # OSS passes over a range that is longer than the object.
        if found.headers.get("content-range", "").startswith("bytes 0-") and headers["range"].startswith("bytes=-"):
            return Answer(200, found.body, {"etag": found.headers["etag"]})
        return refusal(409, "FileAlreadyExists") if found.status == 412 else found

    return answer


def oss_signature(request, bucket, authorization):
    key = unquote(urlsplit(request.target).path).removeprefix(f"/{bucket.name}/")
    signed = types.HttpRequest(request.method, f"http://{LOOPBACK}{request.target}", headers=dict(request.headers))
    time = datetime.strptime(request.headers["x-oss-date"], "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
    credentials = types.Credentials(KEY_ID, SECRET_KEY)
    context = types.SigningContext("oss", "cn-hangzhou", bucket.name, key or None, signed, credentials, time)
    context.additional_headers = set(re.search("AdditionalHeaders=([^,]+)", authorization)[1].split(";"))
    signer.SignerV4().sign(context)
    return signed.headers["Authorization"].replace(" ", "")


def test_oss_is_asked_in_its_own_words(lalian, bucket, gateway):
    gateway.answer = as_oss(gateway, bucket)
    lalian.env = {"OSS_ACCESS_KEY_ID": KEY_ID, "OSS_ACCESS_KEY_SECRET": SECRET_KEY, "OSS_REGION": "cn-hangzhou"}
    lalian.env["OSS_ENDPOINT"] = f"http://{LOOPBACK}:{gateway.port}"
    table = LakeTable(lalian, "数仓 a+b/zip", bucket)
    table.path = bucket.url(table.name, "oss")
    table.merge(D1, heavy_load(lalian.folder, 9000), *CREATE)
    table.merge(D4, ["id,v", "1,a"])
    table.run("export", bucket.url("text", "oss"), "--format", "text")
    assert table.run("check", "--json").json()["rows"] == 9001
    assert bucket.read("text/part-00000").count(b"\n") == 9001
    assert [request for request in gateway.requests if "x-amz-copy-source-range" in request.headers]

    lalian.env["OSS_ACCESS_KEY_SECRET"] = "wrong"
    lalian.refuses("show", table.path, naming=["SignatureDoesNotMatch", "OSS_ACCESS_KEY_SECRET"])
