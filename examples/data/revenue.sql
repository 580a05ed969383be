CREATE TABLE orders (
  order_id BIGINT, product_id INT, amount DECIMAL(10, 2), proc_time AS PROCTIME()
) WITH ('connector' = 'filesystem', 'path' = 'examples/data/orders.jsonl', 'format' = 'json');

CREATE TABLE products (
  id INT PRIMARY KEY NOT ENFORCED, name STRING, category STRING
) WITH ('connector' = 'filesystem', 'path' = 'examples/data/products.jsonl', 'format' = 'json');

SELECT p.category, COUNT(*), SUM(o.amount)
FROM orders AS o
JOIN products FOR SYSTEM_TIME AS OF o.proc_time AS p ON o.product_id = p.id
GROUP BY p.category;
