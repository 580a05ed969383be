CREATE VIEW enriched AS
SELECT o.*, p.price, o.quantity * p.price AS worth FROM orders o JOIN prices FOR SYSTEM_TIME AS OF o.ts p ON p.product = o.product;

SELECT e.id, y.`method`, SUM(e.worth) OVER (PARTITION BY e.city ORDER BY e.ts RANGE BETWEEN INTERVAL '5' MINUTE PRECEDING AND CURRENT ROW)
FROM enriched e JOIN payments y ON e.id = y.order_id AND y.paid BETWEEN e.ts AND e.ts + INTERVAL '2' MINUTE;

SELECT city, window_end, total FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY city ORDER BY total DESC, window_end) AS n FROM (
    SELECT city, window_end, SUM(worth) AS total FROM TABLE(HOP(TABLE enriched, DESCRIPTOR(ts), INTERVAL '2' MINUTES, INTERVAL '4' MINUTES))
    GROUP BY window_start, window_end, city)
) WHERE n <= 2;

CREATE VIEW firsts AS SELECT id, customer, product, ts FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY customer, product ORDER BY ts) AS n FROM orders) WHERE n = 1;

SELECT window_start, COUNT(*) FROM TABLE(TUMBLE(TABLE firsts, DESCRIPTOR(ts), INTERVAL '5' MINUTES)) GROUP BY window_start, window_end;

SELECT c.id, COUNT(o.id), COALESCE(SUM(o.amount), 0), MAX(o.ts) FROM customers c LEFT JOIN orders o ON c.id = o.customer AND o.amount > 120
GROUP BY c.id;

SELECT l.customer, l.id, c.tier FROM (
  SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY customer ORDER BY ts DESC) AS n FROM orders) WHERE n = 1
) l FULL JOIN customers c ON l.customer = c.id;

CREATE VIEW counted AS
SELECT id, city, ts, COUNT(*) OVER (PARTITION BY city ORDER BY ts RANGE BETWEEN INTERVAL '1' MINUTE PRECEDING AND CURRENT ROW) AS n FROM orders;

SELECT city, window_start, MAX(n), COUNT(*) FROM TABLE(SESSION(TABLE counted PARTITION BY city, DESCRIPTOR(ts), INTERVAL '90' SECOND))
GROUP BY city, window_start, window_end;

SELECT o.id, p.price, r.paid FROM orders o
JOIN payments r ON o.id = r.order_id AND r.paid >= o.ts - INTERVAL '10' SECOND AND r.paid <= o.ts + INTERVAL '1' MINUTE
LEFT JOIN prices FOR SYSTEM_TIME AS OF r.paid p ON p.product = o.product WHERE o.amount > 60;

SELECT window_end, COUNT(*) * 100 / SUM(product), AVG(CAST(quantity AS DECIMAL(5, 1))), MAX(amount) - MIN(amount), window_start < TIMESTAMP '2025-07-01 00:00:00'
FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '5' MINUTES)) WHERE HOUR(window_start) >= 0 AND city IS NOT NULL
GROUP BY window_start, window_end;

SELECT 'order' AS kind, COUNT(*) FROM orders UNION ALL SELECT tier, COUNT(*) FROM customers GROUP BY tier UNION ALL SELECT 'x', 1;

SELECT DISTINCT window_start, window_end, city FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' MINUTES));
