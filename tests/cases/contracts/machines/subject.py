"""Classes that use what the paper's do not: Enums, match, early returns, containers, helpers and exceptions."""

from dataclasses import dataclass
from enum import Enum

MOST_TRIES = 3


class Phase(Enum):
    CLOSED = "closed"
    OPEN = "open"
    HALF_OPEN = "half open"


class Breaker:
    THRESHOLD = 4

    def __init__(self):
        self.phase = Phase.CLOSED
        self.failures = 0
        self.wait = 0

    def report(self, ok):
        match self.phase:
            case Phase.CLOSED if ok:
                self.failures = 0
            case Phase.CLOSED:
                self.failures += 1
                if self.failures >= Breaker.THRESHOLD:
                    self._trip()
            case Phase.HALF_OPEN:
                if not ok:
                    self._trip()
                    return
                self.phase = Phase.CLOSED

    def _trip(self):
        self.phase, self.failures, self.wait = Phase.OPEN, 0, 5

    def tick(self):
        if self.phase is not Phase.OPEN:
            return
        self.wait -= 1
        if not self.wait:
            self.phase = Phase.HALF_OPEN

    def allows(self):
        return self.phase is not Phase.OPEN


class Stack:
    __slots__ = ("capacity", "dropped", "items")

    def __init__(self, capacity):
        self.capacity = capacity
        self.items = []
        self.dropped = 0

    @property
    def full(self):
        return len(self.items) >= self.capacity

    def push(self, item):
        if self.full:
            self.dropped += 1
            return False
        self.items.append(item)
        return True

    def pop(self):
        if not self.items:
            raise IndexError("empty")
        return self.items.pop()

    def extend(self, count):
        added = 0
        while added < count and not self.full:
            self.items.append(added)
            added += 1
        return added


@dataclass
class Account:
    balance: int
    limit: int
    tries: int = 0
    locked: bool = False

    def log_in(self, correct):
        if self.locked:
            return False
        self.tries = 0 if correct else self.tries + 1
        self.locked = self.tries == MOST_TRIES
        return correct

    def unlock(self):
        self.locked = False
        self.tries = 0

    def withdraw(self, amount):
        available = self.balance + self.limit
        if self.locked or amount > available:
            raise ValueError("refused")
        self.balance -= amount

    def deposit(self, amount):
        self.balance = min(self.balance + amount, 1000)


class Ring:
    def __init__(self, size):
        self.size = size
        self.head = self.tail = self.count = 0

    def put(self):
        self.tail = (self.tail + 1) % self.size
        if self.count == self.size:
            self.head = self.tail
        else:
            self.count += 1

    def take(self, wanted):
        taken = min(wanted, self.count)
        self.head = (self.head + taken) % self.size
        self.count -= taken
        return taken


def clamp(value, low, high):
    return max(low, min(value, high))
