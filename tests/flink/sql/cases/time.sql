SELECT o.id, p.paid FROM orders o, payments p
WHERE o.id = p.order_id AND p.paid > o.ts AND p.paid < o.ts + INTERVAL '61' SECOND;

SELECT o.id, p.`method` FROM orders o LEFT JOIN payments p
ON o.id = p.order_id AND p.paid BETWEEN o.ts - INTERVAL '10' SECOND AND o.ts + INTERVAL '1' MINUTE AND p.`method` <> 'cash';

SELECT o.id, p.order_id FROM orders o FULL JOIN payments p
ON o.id = p.order_id AND o.ts BETWEEN p.paid - INTERVAL '1' MINUTE AND p.paid;

SELECT a.id, b.id FROM orders a RIGHT JOIN orders b
ON a.customer = b.customer AND a.id <> b.id AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '1' MINUTE;

CREATE VIEW settled AS
SELECT o.amount, o.ts FROM orders o JOIN payments p ON o.id = p.order_id AND p.paid BETWEEN o.ts AND o.ts + INTERVAL '3' MINUTE;

SELECT window_start, SUM(amount) FROM TABLE(TUMBLE(TABLE settled, DESCRIPTOR(ts), INTERVAL '2' MINUTES)) GROUP BY window_start, window_end;

SELECT id, COUNT(*) OVER w, SUM(amount) OVER w, MAX(weight) OVER w, AVG(quantity) OVER w, COUNT(DISTINCT product) OVER w FROM orders
WINDOW w AS (PARTITION BY city ORDER BY ts RANGE BETWEEN INTERVAL '2' MINUTE PRECEDING AND CURRENT ROW);

SELECT id, SUM(quantity) OVER (ORDER BY ts ROWS BETWEEN 2 PRECEDING AND CURRENT ROW), MIN(amount) OVER (ORDER BY ts ROWS 2 PRECEDING) FROM orders;

SELECT id, SUM(amount) OVER (ORDER BY ts) FROM orders;

SELECT id, LAG(amount) OVER (PARTITION BY product ORDER BY ts), LAG(product, 2, 0) OVER (PARTITION BY product ORDER BY ts) FROM orders;

SELECT id, ROW_NUMBER() OVER (PARTITION BY product ORDER BY ts) FROM orders;

SELECT o.id, o.quantity * p.price, p.since FROM orders o JOIN prices FOR SYSTEM_TIME AS OF o.ts AS p
ON o.product = p.product AND p.price > 20;

CREATE VIEW current_rates AS
SELECT city, rate, ts FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY city ORDER BY ts DESC) AS n FROM rates) WHERE n = 1;

SELECT o.id, r.rate FROM orders o LEFT JOIN current_rates FOR SYSTEM_TIME AS OF o.ts r ON r.city = o.city;

CREATE VIEW priced AS
SELECT o.ts, o.customer, p.price FROM orders o LEFT JOIN prices FOR SYSTEM_TIME AS OF o.ts AS p ON o.product = p.product;

SELECT c.tier, COUNT(*), SUM(w.total) FROM (
  SELECT customer, SUM(price) AS total FROM TABLE(TUMBLE(TABLE priced, DESCRIPTOR(ts), INTERVAL '5' MINUTES))
  GROUP BY window_start, window_end, customer
) w JOIN customers c ON w.customer = c.id GROUP BY c.tier;
