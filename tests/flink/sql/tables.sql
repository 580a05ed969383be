CREATE TABLE orders (
  id BIGINT, customer INT, product INT, quantity INT, amount DECIMAL(10, 2), weight DOUBLE, city STRING,
  ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '30' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/orders.jsonl', 'format' = 'json');

CREATE TABLE payments (
  order_id BIGINT, `method` STRING, paid TIMESTAMP(3),
  WATERMARK FOR paid AS paid - INTERVAL '1' SECOND
) WITH ('connector' = 'filesystem', 'path' = 'data/payments.csv', 'format' = 'csv');

CREATE TABLE customers (id INT PRIMARY KEY NOT ENFORCED, tier STRING, credit INT)
WITH ('connector' = 'filesystem', 'path' = 'data/customers.jsonl', 'format' = 'debezium-json');

CREATE TABLE prices (
  product INT, price DECIMAL(6, 2), since TIMESTAMP(3),
  WATERMARK FOR since AS since,
  PRIMARY KEY (product) NOT ENFORCED
) WITH ('connector' = 'filesystem', 'path' = 'data/prices.jsonl', 'format' = 'debezium-json');

CREATE TABLE rates (
  city STRING, rate DECIMAL(4, 1), ts TIMESTAMP(3),
  WATERMARK FOR ts AS ts - INTERVAL '1' MINUTE
) WITH ('connector' = 'filesystem', 'path' = 'data/rates.jsonl', 'format' = 'json');

CREATE TABLE stock (product INT, units INT)
WITH ('connector' = 'filesystem', 'path' = 'data/stock.jsonl', 'format' = 'canal-json');

CREATE TABLE visits (
  id SMALLINT, ok BOOLEAN, score DOUBLE, ratio FLOAT, born DATE, `at` TIME, seen TIMESTAMP_LTZ(3),
  tags ARRAY<STRING>, place ROW<city STRING, zip INT>, attrs MAP<STRING, DECIMAL(4, 2)>, `raw` STRING,
  twice AS id * 2
) WITH ('connector' = 'filesystem', 'path' = 'data/visits.jsonl', 'format' = 'json');
