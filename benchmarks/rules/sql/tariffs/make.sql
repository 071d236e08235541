COPY (
  SELECT 'sku-' || (i // 12) AS sku, DATE '2024-01-01' + INTERVAL (i % 12 * 30) DAY AS since,
    DATE '2024-01-01' + INTERVAL (i % 12 * 30 + 30) DAY AS until, (100 + i * 7 % 9000) / 100 AS price
  FROM range(rows(50000) * 12) AS t(i)
) TO 'tariffs.csv';
COPY (
  SELECT 'sku-' || sku AS sku, TIMESTAMP '2024-01-01' + to_seconds(second) AS sold,
    (100 + (sku * 12 + second // 2592000) * 7 % 9000 + (pick(i, 4, 20000) = 0)::INT) / 100 AS price
  FROM (SELECT i, pick(i, 1, 1 + pick(i, 2, rows(50000))) AS sku, pick(i, 3, 360 * 86400) AS second FROM range(rows(4000000)) AS t(i))
) TO 'sales.csv';
