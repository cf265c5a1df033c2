"""Makers of odd values: texts, bytes, and documents with one place changed."""

import copy
from collections.abc import Iterator
from functools import reduce
from operator import getitem
from random import Random
from typing import Any

U32, U64 = 2**32 - 1, 2**64 - 1

DAYS = ["2026-03-02", "20260304", "2026/3/1", "2026年3月4日", "0000-01-02", "9999-12-30"]
TYPE_NAMES = ["tinyint", "bigint", "float", "double", "decimal(38,2)", "decimal(38,38)", "varchar(9)", "binary", "void"]
ODD_TEXTS = [
    *["", " ", ",", "=", "(", ")", "-", ".", "'", '"', "`", "\\", "%", "{}", "/", "../beside", "\n", "\t", "\x1b"],
    *["é", "İ", "ß", "名", "年", "🙂", "\ufeff", "\u3000", "１", "x" * 300, "null", "NaN", "inf", "id", "end_time"],
    *["0", "-1", "39", "256", "1e999999999", "1e-999999999", str(U32), str(U64), "9" * 50, "\\0", "\\777", "\\u"],
    *["0000-01-01", "0000-00-00", "9999-12-31", "2026-02-30", "2026-03-02"],
]


# The keys and positions that lead to a value in a document.
Place = tuple[str | int, ...]

ABSENT = object()


def odd_text(dice: Random, *usual: str) -> str:
    """A usual value, an odd one, or a usual one with an odd piece in it."""
    text, odd = dice.choice(usual), dice.choice(ODD_TEXTS)
    at = dice.randint(0, len(text))
    return dice.choice([text, text, odd, text[:at] + odd + text[at + dice.randint(0, 2) :]])


def damaged_bytes(dice: Random, content: bytes) -> bytes:
    at, other = dice.randrange(len(content)), dice.randrange(len(content))
    return dice.choice(
        [
            content[:at],
            content[:at] + content[at + dice.randint(1, 20) :],
            content[:at] + content[other : other + 20] + content[at:],
            content[:at] + bytes([content[at] ^ 1 << dice.randrange(8)]) + content[at + 1 :],
            content[:at] + dice.choice([b"\0" * 512, b"\xff", b"[" * 10_000, b"9" * 30, b'"']) + content[at:],
        ]
    )


def places(value: object, path: Place = ()) -> Iterator[Place]:
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for step, member in members:
        yield (*path, step)
        yield from places(member, (*path, step))


def changed(document: Any, path: Place, value: object) -> Any:
    document = copy.deepcopy(document)
    parent = reduce(getitem, path[:-1], document)
    if value is ABSENT:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    return document


def odd_value(dice: Random, usual: object) -> object:
    """Mostly of the usual value's type, since any other stops at the parser."""
    if dice.random() < 0.15:
        return dice.choice([ABSENT, None, True, -1, 0.5, U64 + 1, "", [], {}])
    match usual:
        case bool():
            return not usual
        case int():
            return dice.choice([0, 1, usual + 1, max(usual - 1, 0), 6, 99, 2**31, U32, U32 + 1, 2**63, U64])
        case str() if usual.isdigit():
            return dice.choice(["", "0", "2", "99", "-1", "x"])
        case str() if usual[:4].isdigit():
            return dice.choice([*DAYS, "0000-01-01", "9999-12-31"])
        case str():
            return dice.choice([*ODD_TEXTS, *TYPE_NAMES, "\0", "date", "notes", "versions", "adopted"])
        case list():
            return dice.choice([[], usual[1:], usual[::-1], usual * 2, [*usual, 99]])
        case _:
            return dice.choice([None, {}, ["2026-03-02", "2026-03-02"], {"token": "open"}])


def mutated(dice: Random, document: Any, within: Place = ()) -> tuple[Any, str]:
    """The document with one odd value somewhere under `within`, and a description of it."""
    path = dice.choice(list(places(reduce(getitem, within, document), within)))
    value = odd_value(dice, reduce(getitem, path, document))
    return changed(document, path, value), f"with {path} = {'nothing' if value is ABSENT else repr(value)}"
