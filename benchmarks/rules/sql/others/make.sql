COPY (
  SELECT i AS id, 'shop-' || pick(i, 1, 20000) AS shop, pick(i, 2, 20000) AS cents FROM range(rows(3000000)) AS t(i)
) TO 'sales.parquet';
