SELECT 'like_the_others', count(*) FROM 'sales.parquet'
JOIN (SELECT shop, sum(cents) AS total, count(*) AS n FROM 'sales.parquet' GROUP BY 1) USING (shop)
WHERE 4 * cents * (n - 1) > 9 * (total - cents)
