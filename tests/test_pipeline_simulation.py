"""Sixty seeded days of a shop, with something going wrong on most nights, and nobody to repair it."""

import random
from datetime import UTC, datetime

import pytest

from support.model import add_days
from support.rows import parse_csv
from support.runner import finish, wait_for_notice, wait_until
from support.servers import on_mysql_alone

pytestmark = on_mysql_alone

DAYS = [add_days("2026-01-01", number) for number in range(60)]
SHARDS = ["payment_0", "payment_1", "payment_2"]
SOURCES = {"orders": ["orders"], "payments": SHARDS, "regions": ["regions"]}
TABLES = [
    {"name": "orders", "key": ["id"], "created": "created", "modified": "modified", "key_scan": True},
    {"name": "payments", "source": "payment_[0-2]", "key": ["id"], "modified": "modified_ms", "key_scan": True},
    {"name": "regions", "key": ["id"]},
]

# The methods of `Nights`, and how often each happens between the first night and the last.
MISHAPS = {
    "late_commit": 7,
    "rerun": 7,
    "killed_and_restarted": 6,
    "connection_dropped": 5,
    "untimed_change_and_fix": 3,
    "add_column": 1,
    "widen_column": 1,
    "missed": 6,
    "killed_and_left": 3,
    "network_down": 3,
}
# These leave the day to a later night, when MySQL no longer has it.
LOSING = {"missed", "killed_and_left", "network_down"}


class Shop:
    """Rows are made, changed, deleted and brought back. Its clock is UTC."""

    def __init__(self, database, chance):
        self.database, self.chance, self.last_id, self.deleted = database, chance, 0, []
        database.execute(
            "create table orders (id int primary key, status tinyint, total decimal(8,2), created datetime,"
            " modified datetime, key (created), key (modified))"
        )
        for shard in SHARDS:
            database.execute(f"create table {shard} (id int primary key, tries int, modified_ms bigint)")
        database.execute("create table regions (id int primary key, name varchar(20))")
        database.put("regions", [(number, f"区 {number}") for number in range(20)])

    def trade(self, day):
        execute = self.database.execute
        for number in self.some("orders", 12):
            change = self.chance.choice(["status = status + 1", "total = total + 0.01", "total = null", "id = id"])
            execute(f"update orders set {change}, modified = '{self.moment(day)}' where id = {number}")
        returning = [self.deleted.pop(0)] if self.deleted and self.chance.random() < 0.3 else []
        for number in self.some("orders", 2):
            execute(f"delete from orders where id = {number}")
            execute(f"delete from {SHARDS[number % 3]} where id = {number}")
            self.deleted.append(number)
        for number in [*returning, *(self.new_id() for _ in range(15))]:
            execute(self.new_order(number, self.moment(day)))
            execute(f"insert into {SHARDS[number % 3]} values ({number}, 1, {self.millis(day)})")
        for shard in SHARDS:
            for number in self.some(shard, 2):
                execute(f"update {shard} set tries = tries + 1, modified_ms = {self.millis(day)} where id = {number}")
        self.database.put("regions", [(self.chance.randrange(25), f"区 {day}")])
        execute(f"delete from regions where id = {self.chance.randrange(50)}")

    def new_id(self):
        self.last_id += 1
        return self.last_id

    def new_order(self, number, time):
        total = self.chance.randrange(100_000) / 100
        return f"insert into orders (id, status, total, created) values ({number}, 0, {total}, '{time}')"

    def some(self, table, count):
        """Ids, of which about half are recent, so that rows change on days in a row."""
        ids = [number for (number,) in self.database.execute(f"select id from {table} order by id")]
        return sorted({self.chance.choice(self.chance.choice([ids, ids[-20:]])) for _ in range(count if ids else 0)})

    def moment(self, day):
        second = self.chance.choice([0, 86_399, *(self.chance.randrange(86_400) for _ in range(4))])
        return f"{day} {second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"

    def millis(self, day):
        second = int(datetime.fromisoformat(self.moment(day)).replace(tzinfo=UTC).timestamp())
        return second * 1000 + self.chance.choice([0, 999])


class Nights:
    """Each kind of night. The scheduler's only command is `run`, which is told what yesterday is."""

    def __init__(self, pipeline, shop, proxy):
        self.pipeline, self.shop, self.proxy = pipeline, shop, proxy
        self.lalian, self.database, self.chance = pipeline.lalian, shop.database, shop.chance
        # For each table and night, its columns and its rows.
        self.held = {table: {} for table in SOURCES}
        self.configure(retries=8)

    def configure(self, *, retries):
        url, ods = self.database.url(port=self.proxy.port), {"keep_days": 14}
        self.pipeline.configure(*TABLES, url=url, tls="disabled", retries=retries, retry_wait="50ms", top={"ods": ods})

    def remember(self, day):
        for table, sources in SOURCES.items():
            columns = ", ".join(name for name, *_ in self.database.execute(f"show columns from {sources[0]}"))
            self.held[table][day] = (columns, sorted(line for name in sources for line in self.database.lines(name)))

    def calm(self, day):
        self.lalian("run", "--to", day)
        self.remember(day)

    def missed(self, day):
        self.remember(day)

    def late_commit(self, day):
        stamp, (number,) = f"{day} 23:59:58", self.shop.some("orders", 1)
        update = f"update orders set status = status + 1, modified = '{stamp}' where id = {number}"
        with self.database.transaction(update, self.shop.new_order(self.shop.new_id(), stamp)):
            self.calm(day)

    def rerun(self, day):
        """Someone ran earlier days again at noon, some of which may have left ODS."""
        first = max(DAYS[0], add_days(day, -self.chance.choice([1, 3, 16])))
        self.lalian("run", "--from", first, "--to", min(add_days(first, 3), add_days(day, -1)))
        self.calm(day)

    def killed_and_left(self, day):
        """The kill comes as one table's day reaches ODS, or as its merge is committed."""
        name, is_early = self.chance.choice(["orders", "payments"]), self.chance.random() < 0.5
        table = self.pipeline.table(name)
        commits = set(table.records())
        process = self.lalian.start("run", "--to", day)
        has_come = self.pipeline.ods(day, name).exists if is_early else lambda: set(table.records()) - commits
        wait_until(lambda: has_come() or process.poll() is not None)
        process.kill()
        finish(process)
        self.remember(day)

    def killed_and_restarted(self, day):
        self.killed_and_left(day)
        self.calm(day)

    def connection_dropped(self, day):
        self.proxy.cut_after = self.chance.randrange(2000)
        process = self.lalian.start("run", "--to", day)
        wait_for_notice(process, "retry 1")
        self.proxy.cut_after = None
        assert finish(process).code == 0
        self.remember(day)

    def network_down(self, day):
        self.proxy.cut_after = self.chance.randrange(500)
        self.configure(retries=0)
        self.lalian.refuses("run", "--to", day, naming=["MySQL"])
        self.proxy.cut_after = None
        self.configure(retries=8)
        self.remember(day)

    def untimed_change_and_fix(self, day):
        self.lalian("run", "--to", day)
        self.database.execute("update orders set status = status + 1 order by id limit 3")
        assert [line["differing_keys"] for line in self.lalian("verify", "--fix", "--json").json_lines()] == [3, 0, 0]
        self.remember(day)

    def add_column(self, day):
        self.database.execute("alter table orders add column channel varchar(9) default 'web'")
        self.calm(day)

    def widen_column(self, day):
        self.database.execute("alter table orders modify id bigint, modify total decimal(14,2)")
        self.calm(day)


def rows(lines, width):
    return {row[:width] for row in parse_csv("\n".join(lines))}


def check_lost_day(table, day, held, exact_days):
    """Its slice invents no row and lacks none that stayed as it was until the pipeline caught up."""
    before, after = max(other for other in exact_days if other < day), min(other for other in exact_days if other > day)
    columns = held[before][0]
    width = columns.count(",") + 1
    nights = [rows(lines, width) for other, (_, lines) in held.items() if before <= other <= after]
    assert set.intersection(*nights) <= rows(table.slice(day, columns), width) <= set.union(*nights), day


@pytest.mark.parametrize("seed", [1, 2])
def test_sixty_days_of_mishaps_leave_every_other_day_exact(lalian, pipeline, database, proxy, seed):
    chance = random.Random(seed)
    plan = [name for name, times in MISHAPS.items() for _ in range(times)]
    plan += ["calm"] * (len(DAYS) - 2 - len(plan))
    chance.shuffle(plan)
    plan = dict(zip(DAYS, ["calm", *plan, "calm"], strict=True))
    shop = Shop(database, chance)
    nights = Nights(pipeline, shop, proxy)
    for day, night in plan.items():
        shop.trade(day)
        lalian.set_clock(f"{add_days(day, 1)} 00:10:00")
        getattr(nights, night)(day)

    assert [line["differing_keys"] for line in lalian("verify", "--json").json_lines()] == [0, 0, 0]
    exact_days = [day for day, night in plan.items() if night not in LOSING]
    for name, held in nights.held.items():
        table = pipeline.table(name)
        table.run("check")
        for day, (columns, lines) in held.items():
            if day in exact_days:
                assert table.slice(day, columns) == lines, f"{name} on {day}, a night of {plan[day]}"
            else:
                check_lost_day(table, day, held, exact_days)
        print(f"{name}: {len(table.lines())} rows, {len(table.slice(DAYS[-1]))} open; {len(exact_days)} exact days")
    assert pipeline.table("orders").days() == pipeline.table("payments").days() == DAYS
    assert pipeline.ods_days() == DAYS[-14:]
    marked = {day for status in lalian("status", "--json").json()["tables"] for day in status["approximate_days"]}
    assert marked
    assert marked.isdisjoint(exact_days)
