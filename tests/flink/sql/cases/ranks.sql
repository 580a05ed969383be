SELECT city, id, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY city ORDER BY quantity DESC) AS n FROM orders) WHERE n <= 3;

SELECT product, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY product ORDER BY quantity, amount DESC) AS n FROM orders) WHERE n < 3;

SELECT product, id, n FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY product ORDER BY weight DESC, id) AS n FROM orders) WHERE n = 2;

SELECT customer, total, n FROM (
  SELECT *, ROW_NUMBER() OVER (ORDER BY total DESC) AS n FROM (SELECT customer, SUM(amount) AS total FROM orders GROUP BY customer)
) WHERE n BETWEEN 2 AND 4;

SELECT tier, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY tier ORDER BY credit DESC) AS n FROM customers) WHERE n = 1;

SELECT customer, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY customer ORDER BY ts) AS n FROM orders) WHERE n = 1;

SELECT city, product, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY city, product ORDER BY ts DESC) AS n FROM orders) WHERE n = 1;

CREATE VIEW arriving AS SELECT *, PROCTIME() AS proc FROM orders;

SELECT product, id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY product ORDER BY proc) AS n FROM arriving) WHERE n = 1;

SELECT product, COUNT(*), SUM(id) FROM (
  SELECT *, ROW_NUMBER() OVER (PARTITION BY customer ORDER BY proc DESC) AS n FROM arriving
) WHERE n = 1 GROUP BY product;

SELECT id, amount FROM orders ORDER BY amount DESC LIMIT 4;

SELECT id FROM orders LIMIT 3;
