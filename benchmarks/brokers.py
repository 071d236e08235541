"""Records a second from a broker on loopback, with the rules of `holdtrue demo`. From the repository's root:

python examples/flights/export.py flights.csv
python -m benchmarks.brokers flights.csv
"""

import os
import sys
import tempfile
import time
from contextlib import chdir, closing
from itertools import islice
from pathlib import Path

from tests.rules.live.brokers.checks import OUT, Check, findings
from tests.rules.live.brokers.flights import RULES, TIMING, Flights, have_ended, links
from tests.rules.live.brokers.servers import MockKafka, Mosquitto, frozen

RECORDS = 100_000


def rate(broker, flights, *options):
    """From a backlog's first message to its last finding."""
    with closing(broker), closing(Check(RULES, broker.address(), *TIMING, *OUT, *options)) as check:
        with frozen(check.listening().process):
            broker.publish([*flights.messages, *flights.ending])
        began = time.perf_counter()
        check.wait_for(lambda: have_ended(Path("out.jsonl")))
        seconds = time.perf_counter() - began
    assert links(findings()) == flights.links
    return len(flights.messages) / seconds


def main(file):
    os.environ["HOLDTRUE_KAFKA_FETCH_WAIT_MAX_MS"] = "5"  # the mock sits it out in full
    with tempfile.TemporaryDirectory() as folder, open(file, "rb") as lines:
        Path(folder, "head.csv").write_bytes(b"".join(islice(lines, RECORDS + 1)))
        flights = Flights(Path(folder, "head.csv"), Path(folder))
    for name, broker in (("MQTT", lambda: Mosquitto(Path.cwd()).start()), ("Kafka", MockKafka)):
        for options in ((), ("--state", "state")):
            with tempfile.TemporaryDirectory() as folder, chdir(folder):
                print(name, *options[:1], f"{rate(broker(), flights, *options):,.0f} records/s", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
