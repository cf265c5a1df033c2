"""A source table that changes its columns and key, and an operator who types only what the messages say."""

import json
import re
import shlex
from collections.abc import Callable, Mapping

from support.model import add_days
from support.pipeline import Pipeline

FIRST_DAY = "2026-03-02"
DDL = """
    create table orders (
        id int primary key, shop int not null, status int, money double, due date, coupon varchar(9), modified datetime
    )
"""
# By the day's number, from a Monday. Nobody reads the messages of Friday and Saturday night.
CHANGES = {
    1: "modify status varchar(20)",
    2: "change money pay_amount double",
    4: "drop coupon",
    5: "modify pay_amount decimal(10,2)",
    6: "modify due datetime",
    8: "drop primary key, add primary key (shop, id)",
}
UNATTENDED = (4, 5)
# What every night's slice is compared in, whatever the columns were then.
COMPARED = "id, shop, cast(status as char), cast({money} as decimal(10,2)), cast(due as datetime), modified"


def live(
    pipeline: Pipeline, configure: Callable[[Mapping[str, object]], None], each_morning: Callable[[], None]
) -> tuple[dict[str, list[str]], list[str], list[str]]:
    """Gives MySQL's rows at each midnight, the commands that were typed, and the conversions that were reported."""
    database = pipeline.database
    table: dict[str, object] = {"name": "orders", "key": ["id"], "modified": "modified", "key_scan": True}
    database.execute(DDL)
    database.put("orders", [(key, 1, 0, 19.99, "2026-04-01", "spring", "2026-03-01 09:00") for key in range(1, 21)])
    configure(table)
    nights, typed, conversions = {}, [], []
    for number in range(11):
        day, money = add_days(FIRST_DAY, number), "money" if number < 2 else "pay_amount"
        if number in CHANGES:
            database.execute(f"alter table orders {CHANGES[number]}")
        stamp = f"modified = '{day} 09:00'"
        database.execute(
            f"update orders set status = %s, {money} = {money} * 2, {stamp} where id = 1", f"s{number}" if number else 1
        )
        database.execute(f"delete from orders where id = {20 - number}")
        if number >= 8:
            database.execute(f"insert into orders set id = 2, shop = {number}, due = '{day} 12:30', {stamp}")
        rows = database.execute(f"select {COMPARED.format(money=money)} from orders")
        nights[day] = sorted(",".join("" if value is None else str(value) for value in row) for row in rows)

        pipeline.lalian.set_clock(f"{add_days(day, 1)} 00:10:00")
        while True:
            lines = pipeline.lalian.attempt("run", "--json").json_lines()
            conversions += [conversion for line in lines for conversion in line.get("conversions", [])]
            if lines[-1]["status"] != "failed" or number in UNATTENDED:
                break
            message = lines[-1]["error"]
            command = re.search("`lalian (alter .*?)`", message)
            assert command, message
            assert command[1] not in typed, message
            typed.append(command[1])
            pipeline.lalian(*shlex.split(command[1]))
            if key := re.search(r"set key = (\[.*?\])", message):
                table["key"] = json.loads(key[1])
                configure(table)
        each_morning()
    return nights, typed, conversions
