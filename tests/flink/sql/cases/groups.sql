SELECT city, COUNT(*), COUNT(quantity), SUM(quantity), AVG(quantity), SUM(amount), AVG(amount), SUM(weight), AVG(weight), MIN(ts), MAX(amount)
FROM orders GROUP BY city;

SELECT COUNT(DISTINCT customer), SUM(DISTINCT quantity), COUNT(*) FILTER (WHERE amount > 100), MIN(city),
  COUNT(DISTINCT product) FILTER (WHERE city = 'Oslo'), SUM(amount) / COUNT(*)
FROM orders;

SELECT id % 3 AS bucket, UPPER(city), SUM(CASE WHEN quantity > 2 THEN amount ELSE 0 END) FROM orders
GROUP BY id % 3, city HAVING COUNT(*) > 3 AND MAX(weight) > 10;

SELECT tier, COUNT(*), MIN(credit), MAX(credit), AVG(credit), COUNT(DISTINCT credit / 500) FROM customers GROUP BY tier;

SELECT n, COUNT(*), MAX(total) FROM (SELECT customer, COUNT(*) AS n, SUM(amount) AS total FROM orders GROUP BY customer) GROUP BY n;

SELECT DISTINCT city, product > 2 FROM orders;

SELECT product FROM stock UNION SELECT id FROM customers WHERE credit > 500;

WITH big AS (SELECT * FROM orders WHERE amount > 150), amounts AS (SELECT amount FROM big UNION ALL SELECT credit FROM customers)
SELECT COUNT(*), SUM(amount) FROM amounts;

SELECT product, FIRST_VALUE(city), LAST_VALUE(quantity), LISTAGG(city, '|') FROM orders GROUP BY product;

SELECT product, VAR_POP(quantity), STDDEV_SAMP(quantity), ROUND(VAR_SAMP(weight), 6), ROUND(STDDEV_POP(amount), 3) FROM orders GROUP BY product;

SELECT COUNT(*), SUM(amount) FROM orders WHERE amount < 0;

SELECT * FROM stock;
