SELECT 'never_overdrawn', count(*) FROM (
  FROM 'ledger.parquet' QUALIFY sum(amount) OVER (PARTITION BY account ORDER BY entry) < 0
)
