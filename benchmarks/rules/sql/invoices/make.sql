COPY (
  SELECT ['north', 'south', 'east', 'west'][i % 4 + 1] AS branch, i // 4 % 5 + 2020 AS year, i // 20 AS number
  FROM range(rows(6000000)) AS t(i) WHERE pick(i, 1, 40000) > 0 ORDER BY hash(i)
) TO 'invoices.parquet';
