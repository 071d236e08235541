"""Seeded random use of everything in subject.py. Usage: drive.py [SEED]"""

import contextlib
import random
import sys

import subject


def use(rng, make, *actions):
    for _ in range(40):
        target = make()
        for _ in range(50):
            with contextlib.suppress(IndexError, ValueError):
                rng.choice(actions)(target)


def main(seed=1):
    rng = random.Random(seed)
    number = rng.randint
    use(rng, subject.Breaker, lambda b: b.report(rng.random() < 0.3), subject.Breaker.tick, subject.Breaker.allows)
    use(
        rng,
        lambda: subject.Stack(number(1, 6)),
        lambda stack: stack.push(number(-50, 50)),
        lambda stack: stack.extend(number(0, 2)),
        *[subject.Stack.pop] * 2,
    )
    use(
        rng,
        lambda: subject.Account(number(0, 500), number(0, 2) * 100),
        *[lambda account: account.log_in(rng.random() < 0.3)] * 2,
        lambda account: account.locked and account.unlock(),
        lambda account: account.withdraw(number(1, 400)),
        lambda account: account.deposit(number(1, 300)),
    )
    use(rng, lambda: subject.Ring(number(2, 6)), *[subject.Ring.put] * 2, lambda ring: ring.take(number(1, 3)))
    for _ in range(500):
        low = number(-20, 20)
        subject.clamp(number(-40, 40), low, low + number(0, 15))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
