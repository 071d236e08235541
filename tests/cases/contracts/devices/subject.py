"""Classes with Enums, containers, tables, helper functions, loops and division."""

from collections import deque
from dataclasses import dataclass
from enum import Enum, IntEnum


def clamp(value, low, high):
    return max(low, min(high, value))


class Light(Enum):
    RED = "red"
    GREEN = "green"
    AMBER = "amber"


NEXT = {Light.RED: Light.GREEN, Light.GREEN: Light.AMBER, Light.AMBER: Light.RED}
DURATION = {Light.RED: 4, Light.GREEN: 6, Light.AMBER: 2}


class Crossing:
    def __init__(self):
        self.light = Light.RED
        self.timer = DURATION[Light.RED]
        self.waiting = False
        self.walk = False

    def tick(self):
        self.timer -= 1
        if self.timer == 0:
            self.light = NEXT[self.light]
            self.timer = DURATION[self.light]
            self.walk = self.light is Light.RED and self.waiting
            if self.walk:
                self.waiting = False

    def press(self):
        if not self.walk:
            self.waiting = True
            if self.light is Light.GREEN:
                self.timer = min(self.timer, 2)

    def may_drive(self):
        return self.light in (Light.GREEN, Light.AMBER)


class Queue:
    def __init__(self, capacity):
        self.capacity = capacity
        self.items = deque()
        self.accepted = 0
        self.served = 0
        self.dropped = 0
        self.closed = False

    @property
    def full(self):
        return len(self.items) >= self.capacity

    def put(self, item):
        if self.closed:
            raise RuntimeError("closed")
        if self.full:
            self.dropped += 1
            return False
        self.items.append(item)
        self.accepted += 1
        return True

    def take(self, count):
        taken = 0
        while self.items and taken < count:
            self.items.popleft()
            taken += 1
        self.served += taken
        return taken

    def close(self):
        self.closed = not self.items

    def reopen(self):
        self.closed = False


class Tier(IntEnum):
    BASIC = 1
    SILVER = 2
    GOLD = 3


@dataclass
class Card:
    points: int = 0
    tier: Tier = Tier.BASIC
    frozen: bool = False

    def earn(self, spent):
        if not self.frozen:
            self.points += spent * self.tier
            if self.points >= 500:
                self.tier = Tier.GOLD
            elif self.points >= 200 and self.tier < Tier.SILVER:
                self.tier = Tier.SILVER

    def redeem(self, points):
        allowed = not self.frozen and points <= self.points
        if allowed:
            self.points -= points
        return allowed

    def expire(self):
        self.points //= 2

    def set_frozen(self, frozen):
        self.frozen = frozen

    def discount(self, price):
        match self.tier:
            case Tier.GOLD:
                return price - 20 if price > 100 else price - 5
            case Tier.SILVER if price > 100:
                return price - 10
            case _:
                return price


class Player:
    MAX_VOLUME = 10

    def __init__(self, tracks):
        self.tracks = tracks
        self.track = 0
        self.volume = 5
        self.saved = 0
        self.muted = False
        self.repeat = False
        self.playing = False

    def adjust(self, step):
        if not self.muted:
            self.volume = clamp(self.volume + step, 0, self.MAX_VOLUME)

    def mute(self):
        self.volume, self.saved = self.saved, self.volume
        self.muted ^= True

    def skip(self):
        wraps, self.track = divmod(self.track + 1, self.tracks)
        if wraps and not self.repeat:
            self.playing = False

    def play(self, repeat=False):
        self.playing = True
        self.repeat |= repeat

    def stop(self):
        self.playing = self.repeat = False


STEPS = ((0, 1), (1, 0), (0, -1), (-1, 0))


class Rover:
    def __init__(self):
        self.x = self.y = self.heading = 0
        self.fuel = 12

    def turn(self, right):
        self.heading = (self.heading + (1 if right else -1)) % 4

    def advance(self):
        dx, dy = STEPS[self.heading]
        x, y = self.x + dx, self.y + dy
        if self.fuel and 0 <= x < 4 and 0 <= y < 4:
            self.x, self.y = x, y
            self.fuel -= 1

    def refuel(self):
        if (self.x, self.y) == (0, 0) or self.fuel == 0:
            self.fuel = 12

    def distance(self):
        return abs(self.x - 2) + abs(self.y - 2)


class Lock:
    """Many readers or one writer."""

    def __init__(self):
        self.readers = 0
        self.writing = False
        self.queued = 0

    def read(self):
        if self.writing or self.queued:
            return False
        self.readers += 1
        return True

    def write(self):
        if self.writing or self.readers:
            self.queued += 1
        else:
            self.writing = True

    def release(self):
        if self.writing:
            self.writing = False
        else:
            self.readers -= 1
        if self.readers == 0 and self.queued > 0:
            self.queued -= 1
            self.writing = True
