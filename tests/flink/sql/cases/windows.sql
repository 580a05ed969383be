SELECT window_start, window_end, city, COUNT(*), AVG(amount), MIN(weight), COUNT(DISTINCT customer)
FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '7' MINUTES, INTERVAL '1' MINUTE))
GROUP BY city, window_start, window_end HAVING COUNT(*) > 1;

SELECT window_end, SUM(quantity), MAX(amount), COUNT(DISTINCT product)
FROM HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '2' MINUTES, INTERVAL '6' MINUTES) WHERE amount > 30
GROUP BY window_start, window_end;

SELECT window_start, window_end, COUNT(*)
FROM TABLE(CUMULATE(DATA => TABLE orders, TIMECOL => DESCRIPTOR(ts), STEP => INTERVAL '2' MINUTES, SIZE => INTERVAL '10' MINUTES))
GROUP BY window_start, window_end;

SELECT product, window_start, window_end, COUNT(*), SUM(amount)
FROM TABLE(SESSION(TABLE orders PARTITION BY product, DESCRIPTOR(ts), INTERVAL '1' MINUTE))
GROUP BY product, window_start, window_end;

SELECT product, window_start, window_end, COUNT(*)
FROM TABLE(SESSION(TABLE orders PARTITION BY product, DESCRIPTOR(ts), INTERVAL '2' MINUTES)) WHERE amount > 100
GROUP BY product, window_start, window_end;

SELECT window_start, window_end, COUNT(*) FROM TABLE(SESSION(TABLE payments, DESCRIPTOR(paid), INTERVAL '40' SECONDS))
GROUP BY window_start, window_end;

SELECT id, window_start, window_time FROM TABLE(HOP(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MINUTE, INTERVAL '2' MINUTES)) WHERE id < 6;

CREATE VIEW minutes AS
SELECT window_start AS since, window_time AS ts, product, SUM(amount) AS total
FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) GROUP BY window_start, window_end, window_time, product;

SELECT window_start, MAX(total), COUNT(*) FROM TABLE(TUMBLE(TABLE minutes, DESCRIPTOR(ts), INTERVAL '5' MINUTES))
GROUP BY window_start, window_end;

SELECT window_end, product, total, n FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY total DESC) AS n FROM (
    SELECT window_start, window_end, product, SUM(amount) AS total
    FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '5' MINUTES)) GROUP BY window_start, window_end, product)
) WHERE n <= 2;

SELECT window_end, city, id FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, city ORDER BY ts DESC) AS n
  FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '10' MINUTES))
) WHERE n = 1;

SELECT o.id, p.order_id, COALESCE(o.window_end, p.window_end)
FROM (SELECT * FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '2' MINUTES))) o
FULL JOIN (SELECT * FROM TABLE(TUMBLE(TABLE payments, DESCRIPTOR(paid), INTERVAL '2' MINUTES))) p
ON o.id = p.order_id AND o.window_start = p.window_start AND o.window_end = p.window_end;

SELECT window_start, COUNT(*) FROM TABLE(TUMBLE(TABLE orders, DESCRIPTOR(ts), INTERVAL '5' MINUTES)) GROUP BY window_start;

CREATE VIEW activity AS SELECT id, ts FROM orders UNION ALL SELECT order_id, paid FROM payments;

SELECT window_start, COUNT(*), COUNT(DISTINCT id) FROM TABLE(TUMBLE(TABLE activity, DESCRIPTOR(ts), INTERVAL '4' MINUTES))
GROUP BY window_start, window_end;

SELECT window_start, COUNT(*), SUM(price) FROM TABLE(TUMBLE(TABLE prices, DESCRIPTOR(since), INTERVAL '1' DAY, INTERVAL '12' HOUR))
GROUP BY window_start, window_end;
