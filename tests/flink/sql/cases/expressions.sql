SELECT * FROM visits;

SELECT id, quantity / 2, quantity % 2, MOD(id, 4), -quantity, quantity * 1000000000, id + quantity, amount * quantity,
  amount / 3, amount / 0.7, amount + 0.005, amount * amount, amount * weight, weight / 3, 7 / 2, 7 / 2.0, 1e0 / 3, -amount
FROM orders WHERE id < 8;

SELECT id, ROUND(amount, 1), ROUND(amount), ROUND(weight, 1), ROUND(id * 7, -1), FLOOR(amount), CEIL(weight), ABS(quantity),
  SIGN(amount), TRUNCATE(amount, 1), POWER(quantity, 2), SQRT(weight), GREATEST(amount, 100), LEAST(quantity, 2)
FROM orders WHERE id < 8;

SELECT id, CAST(amount AS INT), CAST(amount AS DECIMAL(3, 1)), CAST(amount AS DOUBLE), CAST(weight AS DECIMAL(6, 2)),
  CAST(amount AS STRING), CAST(ts AS STRING), CAST(ts AS DATE), CAST(ts AS TIMESTAMP(0)), CAST(id * 40 AS TINYINT),
  TRY_CAST(city AS INT), CAST(city AS VARCHAR(3)), CAST(id > 3 AS STRING), CAST(id > 3 AS INT), CAST(' 12 ' AS INT), CAST(weight AS FLOAT)
FROM orders WHERE id < 8;

SELECT id, CASE WHEN amount > 100 THEN amount ELSE 0 END, CASE city WHEN 'Oslo' THEN 'north' WHEN 'Lima' THEN 'west!' END,
  COALESCE(quantity, 0.5), NULLIF(product, 2), IFNULL(city, '?'), IF(id > 2, 1, 0), city IS NULL, quantity IN (1, 2, 3),
  city NOT IN ('Oslo', 'Lima'), weight IN (1.5, 20), amount BETWEEN 50 AND 150, city LIKE '%o', quantity IS DISTINCT FROM 2, weight > amount
FROM orders WHERE id < 12;

SELECT id, UPPER(city) || '-' || CAST(id AS STRING), CONCAT_WS('/', city, 'x'), SUBSTRING(city FROM 2 FOR 2), CHAR_LENGTH(city) / 2,
  REGEXP_REPLACE(city, '[aeiou]', '_'), TRIM(BOTH 'O' FROM city), POSITION('a' IN city), LPAD(city, 6, '*'), SPLIT_INDEX(city, ' ', 1)
FROM orders WHERE id < 8;

SELECT id, ts + INTERVAL '10' MINUTE, ts - INTERVAL '1' MONTH, HOUR(ts), EXTRACT(MINUTE FROM ts) / 7, FLOOR(ts TO HOUR),
  DATE_FORMAT(ts, 'yyyy/MM/dd HH:mm'), TIMESTAMPDIFF(SECOND, TIMESTAMP '2025-06-30 23:00:00', ts), TIMESTAMPADD(DAY, 2, ts),
  TO_TIMESTAMP_LTZ(id * 1500, 3), TO_TIMESTAMP('2025-01-01 10:00:00'), DAYOFWEEK(ts), ts > '2025-06-30 23:51:00'
FROM orders WHERE id < 8;

SELECT id, tags[1], CARDINALITY(tags), place.city, v.place.zip + 1, attrs['k'], ARRAY[id, 7], ARRAY_CONTAINS(tags, 'a'),
  JSON_VALUE(`raw`, '$.a[1]'), born + INTERVAL '1' MONTH, score * 2, ratio * 2, CAST(seen AS STRING), CAST(score AS STRING), NOT ok
FROM visits v;

SELECT * FROM (VALUES (1, 'a', 1.5), (2, CAST(NULL AS STRING), 20)) AS t (n, s, d) WHERE n * 2 > 1;

SELECT * FROM payments WHERE order_id < 10;
