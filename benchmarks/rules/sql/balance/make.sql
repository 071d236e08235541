COPY (
  SELECT pick(i, 1, 4000) AS account, i * 7919 % 100000007 AS entry, pick(i, 2, 2000) - 800 AS amount FROM range(rows(4000000)) AS t(i)
) TO 'ledger.parquet';
