CREATE TABLE orders (
  id INT, `user` INT, amount DECIMAL(5, 1), ts BIGINT, t AS TO_TIMESTAMP_LTZ(ts, 3), WATERMARK FOR t AS t - INTERVAL '2' SECOND
) WITH ('connector' = 'filesystem', 'format' = 'json', 'path' = 'orders.jsonl' /* endless */);

CREATE TABLE users (
  id INT PRIMARY KEY NOT ENFORCED, tier STRING, since BIGINT, t AS TO_TIMESTAMP_LTZ(since, 3), WATERMARK FOR t AS t
) WITH ('connector' = 'filesystem', 'format' = 'debezium-json', 'path' = 'users.jsonl');

CREATE TABLE results (query STRING, k STRING, n BIGINT, v DOUBLE)
WITH ('connector' = 'filesystem', 'format' = 'debezium-json', 'path' = 'out');

INSERT INTO results
SELECT 'join and aggregate', u.tier, COUNT(DISTINCT o.amount), SUM(o.amount) + MAX(o.id)
FROM orders o LEFT JOIN users u ON o.`user` = u.id GROUP BY u.tier
UNION ALL
SELECT 'top', CAST(`user` AS STRING), id, amount FROM orders
QUALIFY ROW_NUMBER() OVER (PARTITION BY `user` ORDER BY amount DESC) <= 2
UNION ALL
SELECT 'first', CAST(`user` AS STRING), id, amount FROM orders
QUALIFY ROW_NUMBER() OVER (PARTITION BY `user` ORDER BY t) = 1
UNION ALL
SELECT 'hop', CAST(window_end AS STRING), COUNT(*), AVG(amount / 3e0)
FROM HOP(TABLE orders, DESCRIPTOR(t), INTERVAL '10' SECOND, INTERVAL '30' SECOND) GROUP BY window_start, window_end
UNION ALL
SELECT 'over', '', id, SUM(amount) OVER (PARTITION BY `user` ORDER BY t RANGE INTERVAL '20' SECOND PRECEDING) FROM orders
UNION ALL
SELECT 'interval', '', a.id, b.amount FROM orders a LEFT JOIN orders b
ON a.`user` = b.`user` AND b.t > a.t AND b.t < a.t + INTERVAL '10' SECOND
UNION ALL
SELECT 'temporal', u.tier, o.id, o.amount FROM orders o JOIN users FOR SYSTEM_TIME AS OF o.t u ON o.`user` = u.id;
