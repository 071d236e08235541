"""Gives the controller its signals in a random order."""

import random

from controller import SIGNALS, Ventilation

controller = Ventilation()
for signal in random.Random(1).choices(SIGNALS, k=1000):
    getattr(controller, signal)()
