"""Private. What every checker shares: findings, errors, workers and the loop compiler."""
