WITH events AS MATERIALIZED (FROM read_json('events.jsonl', columns = {time: TIMESTAMP, job: VARCHAR, event: VARCHAR}))
SELECT 'jobs_finish', count(*) FROM events s
WHERE event = 'started' AND time + INTERVAL 1 MINUTE <= (SELECT max(time) FROM events) AND NOT EXISTS (
  FROM events e WHERE e.event = 'finished' AND e.job = s.job AND e.time > s.time AND e.time <= s.time + INTERVAL 1 MINUTE
)
