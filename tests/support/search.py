"""Looks for a value in every file under a folder, however the file is named or packed."""

import gzip
import hashlib
import hmac
import re
import zlib
from pathlib import Path

from support.rows import query

SECRET = "not in any file"


def hashed(value: str) -> str:
    """What the mask `hash` makes of a value."""
    return hmac.new(SECRET.encode(), value.encode(), hashlib.sha256).hexdigest()


def files_holding(folder: Path, *values: str) -> list[str]:
    """Commits and footers spell a key in hexadecimal, so that is looked for too."""
    wanted = [spelling for value in values for spelling in (value.encode(), value.encode().hex().encode())]
    contents = {path: _decoded(path) for path in folder.rglob("*") if path.is_file()}
    found = (path for path, content in contents.items() if any(spelling in content for spelling in wanted))
    return sorted(str(path.relative_to(folder)) for path in found)


def _decoded(path: Path) -> bytes:
    content = path.read_bytes()
    if content.startswith(b"\x1f\x8b"):
        return gzip.decompress(content)
    if content.startswith(b"Obj\x01"):
        # Each block of Avro has two varints, deflated records, and the file's last 16 bytes.
        blocks = (re.sub(rb"^([\x80-\xff]*[\x00-\x7f]){2}", b"", block) for block in content.split(content[-16:])[1:-1])
        return content + b"".join(zlib.decompress(block, wbits=-15) for block in blocks)
    if content.startswith(b"PAR1") and content[4:].endswith(b"PAR1"):
        rows = query(f"select columns(*)::varchar from read_parquet('{path}', hive_partitioning = false)")
        return content + repr(rows).encode()
    return content
