"""A seeded shop whose tables keep time as carelessly as real ones do."""

import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from support.database import Database
from support.rows import Row

ZONE = "Asia/Shanghai"
OFFSET = "+08:00"

# Each table draws its keys from these few, so that deleted ones come back.
NUMBERS = range(24)

_ZERO_DATE = "0000-00-00 00:00:00"
_NOW, _NULL, _ZERO, _FAR = "now()", "null", f"'{_ZERO_DATE}'", "'2099-01-01 00:00:00'"
_SECONDS, _MILLISECONDS = "unix_timestamp()", "unix_timestamp() * 1000 + 999"

# For each kind of column, its type and its values.
_KINDS: dict[str, tuple[str, Sequence[object]]] = {
    "count": ("int", range(500)),
    "ref": ("bigint unsigned", range(1, 40)),
    "state": ("tinyint not null", range(5)),
    "flag": ("tinyint(1)", [0, 1, None]),
    "money": ("decimal(10,2)", ["0.00", "0.01", "9.90", "128.00", "-35.50", "99999999.99", None]),
    "text": ("varchar(60)", ["龙井茶 🍵", "顺丰", "满 100 减 20", 'a, "b"', "两\n行", "vip", "VIP", "vip ", "", None]),
    "channel": ("enum('微信', '支付宝', '银联')", ["微信", "支付宝", "银联"]),
    "moment": ("datetime", ["2026-02-14 20:00:00", "2026-06-18 00:00:00", _ZERO_DATE, None]),
}


@dataclass(frozen=True)
class Time:
    """A time column, and the SQL from which an insert and an update each pick its value. None leaves it alone."""

    name: str
    inserted: Sequence[str | None] = (_NOW,)
    updated: Sequence[str | None] = (None,)
    type: str = "datetime"

    @property
    def follows_updates(self) -> bool:
        return "on update" in self.type or set(self.updated) <= {_NOW, _SECONDS, _MILLISECONDS}


@dataclass(frozen=True)
class Source:
    """`values` are `name:kind` pairs. A key column is a number unless its name ends in `code`."""

    name: str
    values: str
    times: Sequence[Time] = ()
    key: Sequence[str] = ("id",)
    index: str = "primary key"
    deletes: bool = False

    @property
    def kinds(self) -> dict[str, str]:
        return dict(pair.split(":") for pair in self.values.split())

    @property
    def columns(self) -> list[str]:
        return [*self.key, *self.kinds, *(time.name for time in self.times)]

    @property
    def stamps_updates(self) -> bool:
        return any(time.follows_updates for time in self.times)

    @property
    def ddl(self) -> str:
        columns = [f"{name} {'varchar(20)' if name.endswith('code') else 'bigint'} not null" for name in self.key]
        columns += [f"{name} {_KINDS[kind][0]}" for name, kind in self.kinds.items()]
        columns += [f"{time.name} {time.type}" for time in self.times]
        return f"create table {self.name} ({', '.join(columns)}, {self.index} ({', '.join(self.key)}))"

    def key_of(self, number: int) -> Row:
        parts = [number] if len(self.key) == 1 else divmod(number, 4)
        names = zip(self.key, parts, strict=True)
        return tuple(f"C{part:03}" if name.endswith("code") else str(part + 1) for name, part in names)


def _kept(name: str, now: str = _NOW, type: str = "datetime") -> Time:
    return Time(name, [now], [now], type)


def _automatic(name: str, type: str) -> Time:
    return Time(name, [None], type=f"{type} not null default current_timestamp on update current_timestamp")


_CREATED = Time("create_time")
_CAREFUL = [_CREATED, _kept("update_time")]
_NULL_UNTIL_OPERATED = [_CREATED, Time("operate_time", [_NULL], [_NOW])]

SOURCES = [
    # No time at all.
    Source("region", "name:text depth:state", key=["area_code"]),
    Source("brand", "name:text is_shown:flag", deletes=True),
    Source("category", "name:text parent_id:ref position:count"),
    Source("sku_stock", "on_hand:count locked:count", key=["depot_id", "sku_id"]),
    Source("staff_role", "granted_by:ref", key=["staff_id", "role_id"], deletes=True),
    Source("setting", "content:text", key=["setting_code"], index="unique key"),
    Source("hot_search", "phrase:text hits:count"),
    # A creation time alone, though rows change.
    Source("order_line", "order_id:ref quantity:count price:money", [_CREATED]),
    Source("coupon_claim", "member_id:ref use_status:state used_at:moment", [_CREATED]),
    Source("favourite", "note:text", [_CREATED], key=["member_id", "goods_id"], deletes=True),
    Source("review", "stars:state content:text", [Time("add_time", [_SECONDS], type="int unsigned")], deletes=True),
    Source("visit_log", "member_id:ref page:text", [_CREATED]),
    # A modification time that cannot be trusted.
    Source("orders", "status:state paid:money paid_at:moment", [_CREATED, Time("modify_time", [_NULL])]),
    Source("cart_line", "quantity:count", [_CREATED, Time("modify_time", [_NULL], [_NOW, None])], deletes=True),
    Source("return_request", "status:state reason:text", [_CREATED, Time("update_time")]),
    Source("member", "nickname:text points:count", [_CREATED, Time("update_time", updated=[_NOW, None])]),
    Source("supplier", "name:text rating:state", [Time("create_time", [_NULL]), Time("update_time", [_NULL])]),
    Source("invoice", "title:text amount:money", [_CREATED, Time("update_time", [_ZERO], [_NOW, None])]),
    Source("old_member", "nickname:text", [Time("create_time", [_NOW, _ZERO, _NULL])], deletes=True),
    Source("gift_card", "balance:money", [Time("update_time", [_NOW, _ZERO], [_NOW, None])]),
    Source("points_entry", "points:count", [Time("update_time", [_SECONDS, "0"], [_SECONDS, None], "int not null")]),
    Source("banner", "title:text position:count", [_CREATED, Time("updated_at", [_NOW, _FAR], [_FAR, None])]),
    Source("notice", "title:text is_shown:flag", [Time("create_time", [_NOW, _NOW, _FAR])], deletes=True),
    # A modification time that every update sets.
    Source("goods", "name:text price:money is_deleted:flag", _CAREFUL),
    Source("address", "member_id:ref street:text", _CAREFUL, deletes=True),
    Source("shop_goods", "price:money", _CAREFUL, key=["shop_code", "goods_id"], deletes=True),
    Source("sales_rank", "goods_id:ref sold:count", _CAREFUL),
    Source("payment", "channel:channel amount:money status:state", _NULL_UNTIL_OPERATED),
    Source("refund", "amount:money status:state", _NULL_UNTIL_OPERATED),
    Source("wallet", "balance:money", [Time("gmt_create"), _automatic("gmt_modified", "datetime")]),
    Source("parcel", "carrier:text status:state", [_automatic("touched", "timestamp")], deletes=True),
    Source(
        "group_buy", "joined:count", [Time("add_time", [_SECONDS], type="int"), _kept("update_time", _SECONDS, "int")]
    ),
    Source("message", "content:text is_read:flag", [_kept("updated_at", _MILLISECONDS, "bigint")], deletes=True),
    # The names of a zipper table's own columns.
    Source("flash_sale", "title:text start_time:moment end_time:moment", [_CREATED], deletes=True),
    Source("live_show", "title:text start_time:moment", _CAREFUL),
]


@dataclass(frozen=True)
class Write:
    table: str
    key: Row
    is_stamped_update: bool


class Mall:
    """Its times are those of `ZONE`. It is for one thread at a time."""

    def __init__(self, database: Database, seed: int) -> None:
        self._database = database
        self._random = random.Random(seed)
        self._live: dict[str, set[int]] = {source.name: set() for source in SOURCES}
        self.writes: list[Write] = []
        # For each table, every row that it has ever held.
        self.ever_held: dict[str, set[Row]] = defaultdict(set)
        database.execute(f"set time_zone = '{OFFSET}', sql_mode = 'STRICT_ALL_TABLES'")
        for source in SOURCES:
            database.execute(source.ddl)

    def stock(self, source: Source, now: datetime) -> None:
        """Fills an empty table with two thirds of its keys."""
        for number in self._random.sample(NUMBERS, len(NUMBERS) * 2 // 3):
            self.write(source, number, now)

    def trade(self, first: datetime, last: datetime, writes: int) -> None:
        """So many writes to each table, which often fall on the first second or the last."""
        span = int((last - first).total_seconds())
        for source in SOURCES:
            seconds = [self._random.choice([0, span, *self._random.sample(range(span), 4)]) for _ in range(writes)]
            for second in sorted(seconds):
                self.write(source, self._random.choice(NUMBERS), first + timedelta(seconds=second))

    def write(self, source: Source, number: int, now: datetime) -> None:
        """Inserts the row if it is not there, and otherwise updates or deletes it."""
        live, key = self._live[source.name], source.key_of(number)
        where = " and ".join(f"{name} = '{value}'" for name, value in zip(source.key, key, strict=True))
        is_update = False
        self._database.execute(f"set timestamp = unix_timestamp('{now:%F %T}')")
        if number not in live:
            self._insert(source, key)
            live.add(number)
        elif source.deletes and self._random.random() < 0.4:
            self._database.execute(f"delete from {source.name} where {where}")
            live.remove(number)
        else:
            self._update(source, where)
            is_update = True
        self.writes.append(Write(source.name, key, is_update and source.stamps_updates))
        self.ever_held[source.name] |= self.rows(source, where)

    def truncate(self, source: Source) -> None:
        self._database.execute(f"truncate {source.name}")
        self.writes += [Write(source.name, source.key_of(number), False) for number in self._live[source.name]]
        self._live[source.name].clear()

    def rows(self, source: Source, where: str = "true") -> set[Row]:
        """As the server prints them, but with NULL for a zero date."""
        columns = ", ".join(f"cast({name} as char)" for name in source.columns)
        rows = self._database.execute(f"select {columns} from {source.name} where {where}")
        return {tuple(None if value == _ZERO_DATE else value for value in row) for row in rows}

    def _insert(self, source: Source, key: Row) -> None:
        values = dict(zip(source.key, key, strict=True)) | {name: self._value(source, name) for name in source.kinds}
        times = {time.name: self._random.choice(time.inserted) for time in source.times}
        self._database.execute(f"insert into {source.name} set {_assignments(values, times)}", *values.values())

    def _update(self, source: Source, where: str) -> None:
        name = self._random.choice(list(source.kinds))
        times = {time.name: self._random.choice(time.updated) for time in source.times}
        statement = f"update {source.name} set {_assignments([name], times)} where {where}"
        self._database.execute(statement, self._value(source, name))

    def _value(self, source: Source, column: str) -> object:
        return self._random.choice(_KINDS[source.kinds[column]][1])


def _assignments(parameters: Iterable[str], times: Mapping[str, str | None]) -> str:
    return ", ".join(
        [*(f"{name} = %s" for name in parameters), *(f"{name} = {sql}" for name, sql in times.items() if sql)]
    )
