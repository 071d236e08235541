SELECT 'no_outlier', count(*) FROM 'readings.parquet'
JOIN (SELECT sensor, avg(value) AS mean, stddev_samp(value) AS deviation FROM 'readings.parquet' GROUP BY 1) USING (sensor)
WHERE abs(value - mean) > 4 * deviation
