"""The flights as messages, out of order, and what a check of the file finds in them."""

import json
import random
from collections import defaultdict
from datetime import datetime, timedelta

import pyarrow as pa
from pyarrow import csv

from tests.rules.live.brokers.checks import findings
from tests.rules.live.brokers.servers import MockKafka
from tests.support import ROOT, run_process

DEMO = ROOT / "src" / "holdtrue" / "cli" / "demo_files"
RULES, WEEK = DEMO / "rules.py", DEMO / "flights.csv.gz"
LATENESS = timedelta(minutes=45)
TIMING = ("--lateness", "45m", "--idle", "never")


def links(found):
    """Sorted, each with its time, its rule and the `id` of each of its records."""
    return sorted(
        (
            f["evidence"]["time"],
            f["subjects"][0],
            [(v, b["record"]["id"]) for v, b in f["evidence"]["bindings"].items()],
        )
        for f in found
    )


class Flights:
    def __init__(self, file, folder):
        types = csv.ConvertOptions(column_types={"time": pa.string()}, strings_can_be_null=True)
        records = csv.read_csv(file, convert_options=types).to_pylist()
        # An aircraft's records of one minute are delayed alike, since `before` ranks them by arrival.
        chance = random.Random(8)
        delays = defaultdict(lambda: LATENESS * chance.random())
        shuffled = sorted(records, key=lambda r: datetime.fromisoformat(r["time"]) + delays[r["time"], r["tailnum"]])
        assert shuffled != records
        ending = list(_ending(records[-1]))
        self.messages = [(record["tailnum"], json.dumps(record).encode()) for record in shuffled]
        self.ending = [(partition, json.dumps(record).encode()) for partition, record in ending]

        whole = [*records, *sorted((record for _, record in ending), key=lambda record: record["time"])]
        (folder / "all.jsonl").write_text("".join(json.dumps(record) + "\n" for record in whole))
        run_process("check", RULES, "all.jsonl", "--format", "jsonl", "-o", "found.jsonl", cwd=folder)
        self.links = links(findings(folder / "found.jsonl"))
        assert len({rule for _, rule, _ in self.links}) >= 4


def _ending(last):
    """For each partition, a last violation, and then records that close its instant."""
    for minutes, carrier in [(0, "AA"), (1, "UA"), *((minutes, None) for minutes in (60, 61, 62))]:
        time = f"{datetime.fromisoformat(last['time']) + timedelta(days=2, minutes=minutes):%Y-%m-%dT%H:%M:%SZ}"
        for partition in MockKafka.PARTITIONS:
            tailnum = f"LAST{partition}" if carrier else f"CLOSER{partition}-{minutes}"
            made_up = {"id": -10 * minutes - partition - 1, "carrier": carrier or "AA", "air_time": 1}
            yield partition, last | made_up | {"time": time, "tailnum": tailnum}


def have_ended(*files):
    tails = b""
    for file in filter(lambda file: file.exists(), files):
        with file.open("rb") as stream:
            stream.seek(max(file.stat().st_size - (1 << 20), 0))
            tails += stream.read()
    return all(b"LAST%d" % partition in tails for partition in MockKafka.PARTITIONS)
