COPY (
  SELECT pick(i, 1, 2000) AS sensor, (pick(i, 2, 1000) + pick(i, 3, 1000) + 5000 * (pick(i, 4, 50000) = 0)::INT) / 100 AS value
  FROM range(rows(8000000)) AS t(i)
) TO 'readings.parquet';
