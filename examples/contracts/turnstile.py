"""A turnstile that takes coins. From this folder: holdtrue contracts infer --module turnstile -- python day.py"""

from enum import Enum

FARE = 30


class Gate(Enum):
    LOCKED = "locked"
    OPEN = "open"
    ALARM = "alarm"


class Turnstile:
    def __init__(self):
        self.gate = Gate.LOCKED
        self.credit = 0

    def pay(self, coin):
        if self.gate is not Gate.LOCKED:
            raise RuntimeError("the slot is shut")
        self.credit += coin
        if self.credit >= FARE:
            self.credit = 0
            self.gate = Gate.OPEN

    def push(self):
        passes = self.gate is Gate.OPEN
        self.gate = Gate.LOCKED if passes else Gate.ALARM
        return passes

    def reset(self):
        self.gate = Gate.LOCKED
        self.credit = 0
