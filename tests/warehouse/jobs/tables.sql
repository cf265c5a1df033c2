create external table orders (
    order_id bigint, order_no string, status tinyint, total decimal(11,2), paid string, modified timestamp
)
partitioned by (dt string)
row format delimited fields terminated by '\t'
location '/ods/orders';

create external table order_product (id int, order_id int, money decimal(11,2), extra string)
partitioned by (dt string)
stored as textfile
location '/ods/order_product';

create external table product_info (product_id bigint, name string, price string, on_sale tinyint, created date)
partitioned by (dt string)
stored as orc
location '/ods/product_info';
