"""A real S3 server on loopback, and its buckets as Amazon's own client sees them."""

import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from uuid import uuid4

import boto3

from support.certificates import Authority
from support.daemon import serving
from support.proxy import closed_port
from support.runner import CACHE
from support.servers import LOOPBACK

KEY_ID, SECRET_KEY, REGION = "lalian-tests", "s3cr3t/k3y+of+th3+stor3", "eu-west-1"


@contextmanager
def running_s3(*, under: Path | None = None, authority: Authority | None = None) -> Iterator[int]:
    """Gives MinIO's port. With an authority it speaks TLS."""
    # For the readers in this process, some of which would ask a cloud's metadata address for a region.
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    program = CACHE / "minio/bin/minio"
    assert program.exists(), f"{program} is missing; `tests/run lake` installs it"
    with closed_port() as port, closed_port() as console:
        addresses = ["--address", f"{LOOPBACK}:{port}", "--console-address", f"{LOOPBACK}:{console}"]
    env = {"MINIO_ROOT_USER": KEY_ID, "MINIO_ROOT_PASSWORD": SECRET_KEY, "MINIO_SITE_REGION": REGION}
    env |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CI_CD": "on"}
    with tempfile.TemporaryDirectory(prefix="lalian-s3-", dir=under) as name:
        folder = Path(name)
        if authority:
            authority.issue(LOOPBACK, folder / "public.crt", folder / "private.key")
        command = [str(program), "server", "--certs-dir", name, *addresses, f"{name}/data"]

        def is_ready(said: str) -> bool:
            return "API:" in said and (bool(authority) or _is_healthy(port))

        with serving("MinIO", command, folder, env, is_ready):
            yield port


def _is_healthy(port: int) -> bool:
    connection = HTTPConnection(LOOPBACK, port)
    connection.request("GET", "/minio/health/cluster")
    return connection.getresponse().status == 200


def variables(port: int, scheme: str = "http") -> dict[str, str]:
    return {
        "AWS_ENDPOINT_URL": f"{scheme}://{LOOPBACK}:{port}",
        "AWS_ACCESS_KEY_ID": KEY_ID,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_REGION": REGION,
    }


class Bucket:
    def __init__(self, port: int, ca: Path | None = None) -> None:
        self.port = port
        self.name = f"dw-{uuid4().hex[:8]}"
        self.client: Any = boto3.client(
            "s3",
            endpoint_url=variables(port, "https" if ca else "http")["AWS_ENDPOINT_URL"],
            aws_access_key_id=KEY_ID,
            aws_secret_access_key=SECRET_KEY,
            region_name=REGION,
            verify=str(ca) if ca else None,
        )
        self.client.create_bucket(Bucket=self.name)

    def url(self, path: str, scheme: str = "s3") -> str:
        return f"{scheme}://{self.name}/{path}"

    def sizes(self, prefix: str = "") -> dict[str, int]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix)
        return {found["Key"]: found["Size"] for page in pages for found in page.get("Contents", [])}

    def listing(self, prefix: str = "") -> list[str]:
        return list(self.sizes(prefix))

    def read(self, key: str) -> bytes:
        return bytes(self.client.get_object(Bucket=self.name, Key=key)["Body"].read())

    def write(self, key: str, content: bytes) -> None:
        self.client.put_object(Bucket=self.name, Key=key, Body=content)

    def remove(self, keys: list[str]) -> None:
        for key in keys:
            self.client.delete_object(Bucket=self.name, Key=key)

    def contents(self, prefix: str = "") -> dict[str, bytes]:
        return {key: self.read(key) for key in self.listing(prefix)}

    def restore(self, contents: Mapping[str, bytes]) -> None:
        found = self.contents()
        self.remove([key for key in found if key not in contents])
        for key, content in contents.items():
            if found.get(key) != content:
                self.write(key, content)

    def upload(self, folder: Path, prefix: str) -> None:
        for file in folder.rglob("*"):
            if file.is_file():
                self.write(f"{prefix}/{file.relative_to(folder)}", file.read_bytes())

    def download(self, folder: Path, prefix: str = "") -> Path:
        for key, content in self.contents(prefix).items():
            file = folder / key.removeprefix(prefix)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        return folder

    def unfinished_uploads(self) -> list[str]:
        return [upload["Key"] for upload in self.client.list_multipart_uploads(Bucket=self.name).get("Uploads", [])]
