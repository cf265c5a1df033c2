"""A seeded shop in MySQL, with the tables of a trade warehouse: orders, their lines, and products."""

import random
from decimal import Decimal

from support.database import Database

TABLES = {
    "trade_orders": """
        orderId bigint primary key, orderNo varchar(20) not null, userId bigint not null, status tinyint not null,
        productMoney decimal(11,2), totalMoney decimal(11,2), payMethod tinyint, isPay tinyint, areaId int,
        tradeSrc tinyint, tradeType int, isRefund tinyint, dataFlag tinyint,
        createTime datetime not null, payTime datetime, modifiedTime timestamp null
    """,
    "order_product": """
        id bigint primary key, orderId bigint not null, productId bigint not null, productNum bigint,
        productPrice decimal(11,2), money decimal(11,2), extra text, createTime datetime not null
    """,
    "product_info": """
        productId bigint primary key, productName varchar(200), shopId bigint, price decimal(11,2), isSale tinyint,
        status tinyint, categoryId int, createTime datetime not null, modifyTime datetime
    """,
}

_NAMES = ["龙井茶 🍵", 'tray, 12"', "月饼\t礼盒", "kettle\\lid", "Mug", "mug", "mug "]
_EXTRAS = [None, "", "\\N", "NULL", "请尽快发货，\n谢谢"]
_ORDER_CHANGES = [
    "status = 1, isPay = 1, payTime = '{now}'",
    "status = status + 1",
    "isRefund = 1, payTime = null",
    "totalMoney = totalMoney - 0.01",
    "dataFlag = -1",
]
_PRODUCT_CHANGES = ["price = price + 0.10", "isSale = 1 - isSale", "productName = upper(productName)"]


class Shop:
    """Its clock is UTC. New rows have no modification time."""

    def __init__(self, database: Database, seed: int) -> None:
        self._database = database
        self._random = random.Random(seed)
        self._orders = self._lines = self._products = 0
        database.execute("set time_zone = '+00:00'")
        for name, columns in TABLES.items():
            database.execute(f"create table {name} ({columns})")

    def trade(self, day: str) -> None:
        """One day's inserts and updates."""
        self._change(day, "product_info", "productId", "modifyTime", self._products, _PRODUCT_CHANGES)
        self._change(day, "trade_orders", "orderId", "modifiedTime", self._orders, _ORDER_CHANGES)
        self._database.put("product_info", [self._new_product(day) for _ in range(20)])
        for _ in range(60):
            self._place_order(day)

    def _moment(self, day: str) -> str:
        """Often the day's first or last second."""
        second = self._random.choice([0, 86_399, *(self._random.randrange(86_400) for _ in range(6))])
        return f"{day} {second // 3600:02}:{second // 60 % 60:02}:{second % 60:02}"

    def _price(self) -> Decimal:
        return Decimal(self._random.randrange(1, 10_000_000)).scaleb(-2)

    def _new_product(self, day: str) -> tuple[object, ...]:
        self._products += 1
        name, shop, category = self._random.choice(_NAMES), self._random.randrange(9), self._random.randrange(50)
        return (self._products, name, shop, self._price(), 1, 0, category, self._moment(day), None)

    def _place_order(self, day: str) -> None:
        self._orders += 1
        now, total = self._moment(day), Decimal(0)
        for _ in range(self._random.randint(1, 4)):
            self._lines += 1
            product, number, price = self._random.randint(1, self._products), self._random.randint(1, 5), self._price()
            line = (self._lines, self._orders, product, number, price, number * price, self._random.choice(_EXTRAS))
            self._database.put("order_product", [(*line, now)])
            total += number * price
        order = (self._orders, f"{self._orders:012}", self._random.randrange(500), 0, total, total + 8)
        self._database.put("trade_orders", [(*order, 2, 0, 110101, 1, 0, 0, 1, now, None, None)])

    def _change(self, day: str, table: str, key: str, modified: str, rows: int, changes: list[str]) -> None:
        for row in self._random.sample(range(1, rows + 1), rows // 6):
            now = self._moment(day)
            change = self._random.choice(changes).format(now=now)
            self._database.execute(f"update {table} set {change}, {modified} = '{now}' where {key} = {row}")
