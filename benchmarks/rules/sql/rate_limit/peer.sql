SELECT 'few_failures', count(*) FROM (
  SELECT count(*) OVER (PARTITION BY address ORDER BY time RANGE INTERVAL 10 MINUTE PRECEDING) AS failures
  FROM 'logins.csv' WHERE failed
) WHERE failures > 4
