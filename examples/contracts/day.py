"""A day of passengers, some of whom do not pay."""

import contextlib
import random

from turnstile import Gate, Turnstile

rng = random.Random(1)
turnstile = Turnstile()
for _ in range(3000):
    if turnstile.gate is Gate.ALARM and rng.random() < 0.5:
        turnstile.reset()
    elif rng.random() < 0.7:
        with contextlib.suppress(RuntimeError):
            turnstile.pay(rng.choice([5, 10, 20]))
    else:
        turnstile.push()
