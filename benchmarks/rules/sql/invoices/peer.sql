SELECT 'numbers_have_no_gaps', count(*) FROM (
  SELECT number - lag(number) OVER (PARTITION BY branch, year ORDER BY number) AS step FROM 'invoices.parquet'
) WHERE step <> 1
