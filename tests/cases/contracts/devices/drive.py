"""Seeded random use of every class in subject.py. Usage: drive.py [SEED]"""

import contextlib
import random
import sys

import subject


def crossing(rng):
    it = subject.Crossing()
    return [(6, it.tick), (1, it.press), (1, it.may_drive)]


def queue(rng):
    it = subject.Queue(rng.randint(1, 6))
    return [
        (6, lambda: it.put(rng.randint(0, 99))),
        (2, lambda: it.take(rng.randint(1, 4))),
        (1, it.close),
        (1, it.reopen),
    ]


def card(rng):
    it = subject.Card()
    return [
        (4, lambda: it.earn(rng.randint(1, 60))),
        (1, lambda: it.redeem(rng.randint(1, 200))),
        (0.5, it.expire),
        (1, lambda: it.set_frozen(rng.random() < 0.3)),
        (2, lambda: it.discount(rng.randint(10, 200))),
    ]


def player(rng):
    it = subject.Player(rng.randint(1, 8))
    return [
        (3, lambda: it.adjust(rng.randint(-3, 3))),
        (1, it.mute),
        (3, it.skip),
        (2, lambda: it.play(rng.random() < 0.2)),
        (1, it.stop),
    ]


def rover(rng):
    it = subject.Rover()
    return [(3, lambda: it.turn(rng.random() < 0.5)), (5, it.advance), (1, it.refuel), (1, it.distance)]


def lock(rng):
    it = subject.Lock()
    return [(3, it.read), (1, it.write), (4, lambda: (it.writing or it.readers) and it.release())]


def main(seed=12):
    rng = random.Random(seed)
    for make in (crossing, queue, card, player, rover, lock):
        for _ in range(60):
            weights, moves = zip(*make(rng), strict=True)
            for move in rng.choices(moves, weights, k=70):
                with contextlib.suppress(RuntimeError):
                    move()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:2]))
