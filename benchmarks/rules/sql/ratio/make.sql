COPY (
  SELECT pick(i, 1, 4000) AS product, 100 + pick(i, 2, 90) + 300 * (pick(i, 3, 200000) = 0)::INT AS price FROM range(rows(4000000)) AS t(i)
) TO 'offers.parquet';
