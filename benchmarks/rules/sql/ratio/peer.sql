SELECT 'at_most_double', count(*)
FROM (FROM 'offers.parquet' QUALIFY price > 2 * min(price) OVER (PARTITION BY product)) AS a
JOIN 'offers.parquet' AS b USING (product)
WHERE a.price / b.price > 2
