"""The fixtures of lake tables."""

import pytest

from support.lake import LakeTable


@pytest.fixture(params=["disk", "s3"])
def lake(request, lalian):
    """A table that the test's first merge creates, given `--layout lake`."""
    return LakeTable(lalian, "dw/zip", request.getfixturevalue("bucket") if request.param == "s3" else None)


@pytest.fixture
def on_s3(lalian, bucket):
    return LakeTable(lalian, "dw/zip", bucket)
