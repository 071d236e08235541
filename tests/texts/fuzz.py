"""A longer search for crashes in the parsers, guided by coverage: `python -m tests.texts.fuzz SECONDS [READER...]`.

It needs atheris, and stops at the first exception that is not ours. The input's first byte chooses the reader.
"""

import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random

import atheris

with atheris.instrument_imports(include=["holdtrue"]):
    from holdtrue import HoldtrueError
    from tests.texts.readers import READERS
    from tests.texts.test_parsers import damaged


def main(seconds, *names):
    readers = [READERS[name] for name in names or READERS]

    def read(data):
        if data:
            sample, reader = readers[data[0] % len(readers)]
            Path(folder, sample.name).write_bytes(data[1:])
            with suppress(HoldtrueError):
                reader(Path(folder, sample.name))

    def mutated(data, largest, seed):
        random = Random(seed)
        if len(data) < 100 or random.random() < 0.1:
            chosen = random.randrange(len(readers))
            data = bytes([chosen]) + readers[chosen][0].read_bytes()
        if random.random() < 0.3:
            return data[:1] + atheris.Mutate(data[1:], largest - 1)
        return (data[:1] + damaged(data[1:].decode(errors="replace"), random).encode())[:largest]

    with tempfile.TemporaryDirectory() as folder:
        options = [f"-max_total_time={seconds}", "-max_len=12000", "-len_control=0", "-timeout=20"]
        atheris.Setup([sys.argv[0], *options], read, custom_mutator=mutated)
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
