SELECT o.id, p.`method` FROM orders o JOIN payments p ON o.id = p.order_id;

SELECT o.id, c.tier FROM orders o LEFT JOIN customers c ON o.customer = c.id AND c.credit > o.amount * 4;

SELECT c.id, o.id FROM (SELECT * FROM orders WHERE amount > 170) o RIGHT JOIN customers c ON o.customer = c.id;

SELECT a.id, b.id, a.tier FROM customers a FULL JOIN customers b ON a.tier = b.tier AND a.credit < b.credit;

SELECT c.tier, s.units, COUNT(*), SUM(o.amount) FROM orders o, customers c, stock s
WHERE o.customer = c.id AND s.product = o.product AND o.quantity > 0 GROUP BY c.tier, s.units;

SELECT o.id FROM orders o LEFT JOIN payments p ON o.id = p.order_id WHERE p.order_id IS NULL;

SELECT o.id FROM orders o LEFT JOIN payments p ON o.id = p.order_id WHERE p.`method` = 'card';

SELECT * FROM stock FULL JOIN (SELECT product, price FROM prices) USING (product);

SELECT s.product, c.id FROM stock s CROSS JOIN customers c WHERE c.credit > s.units * 60;

SELECT a.id, b.id FROM customers a JOIN customers b ON a.tier IS NOT DISTINCT FROM b.tier AND a.id <= b.id;

SELECT o.id, top.amount FROM orders o JOIN (SELECT customer, MAX(amount) AS amount FROM orders GROUP BY customer) top
ON o.customer = top.customer AND o.amount = top.amount;

SELECT o.id, p.price FROM orders o JOIN prices p ON o.product = CAST(p.product AS DECIMAL(5, 2)) WHERE o.id < 20;
