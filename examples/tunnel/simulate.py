"""Five minutes of the tunnel in deployment.xmi: a traffic jam, then a fire. Writes sensors.csv and signals.csv."""

import csv
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

from controller import SIGNALS, Ventilation

START = datetime(2025, 3, 10, 8, tzinfo=UTC)
JAM, FIRE, HOT_MOTOR = range(20, 80), range(180, 300), range(250, 300)  # in seconds
DAMPER_TRAVEL = 20
SECONDS_PER_DRIVE = 10  # they go to full speed one by one, to spare the supply
GAINS = {"AQ3": 1.5}

deployment = ElementTree.parse("deployment.xmi")
drives = deployment.findall("*/drives")
inputs = [(cabinet.get("name"), i.get("tag")) for cabinet in deployment.getroot() for i in cabinet.findall("inputs")]

controller, co, fire_for = Ventilation(), 10, 0
readings, cycles = [], []
for second in range(300):
    time = (START + timedelta(seconds=second)).isoformat()
    co = max(10, co + (2 if second in JAM else 0) - (3 if controller.fans else 0))
    if second % 10 == 0:
        readings += (
            {"time": time, "cabinet": cabinet, "sensor": tag, "ppm": co * GAINS.get(tag, 1)} for cabinet, tag in inputs
        )

    signals = dict.fromkeys(SIGNALS, False)
    signals.update(co_high=co > 70, air_clear=co < 30, smoke=second in FIRE, motor_hot=second in HOT_MOTOR)
    for signal in filter(signals.get, SIGNALS):
        getattr(controller, signal)()

    fire_for = fire_for + 1 if controller.fire else 0
    signals["fans"] = controller.fans
    signals["damper_moving"] = 0 < fire_for <= DAMPER_TRAVEL + 1
    signals["full_flow"] = controller.fans and fire_for > DAMPER_TRAVEL + SECONDS_PER_DRIVE * len(drives)
    cycles.append({"time": time} | {name: int(on) for name, on in signals.items()})

for name, rows in {"sensors.csv": readings, "signals.csv": cycles}.items():
    with open(name, "w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
