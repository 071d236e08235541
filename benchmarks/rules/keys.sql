-- The rules of keys.py. Run it beside the two files.
CREATE TABLE customers AS SELECT id FROM read_csv('customers.csv');
CREATE TABLE orders AS SELECT customer, reference FROM read_csv('orders.csv');

SELECT 'customer_exists', count(*) FROM orders o ANTI JOIN customers c ON c.id = o.customer
UNION ALL
SELECT 'unique_reference', count(*) FROM orders a JOIN orders b ON a.reference = b.reference AND a.rowid < b.rowid;
