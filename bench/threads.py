"""Times whole commands on one thread and on more, and checks that they write the same bytes."""

import argparse
import hashlib
import tempfile
from pathlib import Path

from measure import CORES, duration, esn_spec, markdown, run

SPECS = {
    "esn50": esn_spec(50, 0.2, leak=[0.1, 0.2, 0.3, 0.5], input_scaling=[0.5, 1.0, 2.0, 4.0]),
    "esn500": esn_spec(500, 0.1),
    "esn2000": esn_spec(2000, 0.1),
}
DATA = [
    "generate patterns --steps 2000000 -o long.parquet",
    "generate patterns --steps 200000 -o data.parquet",
    "generate clips --sequences 5000 -o clips.parquet",
    "train data.parquet --spec esn500.toml -o model.parquet",
]
JOBS = {
    "train an ESN of 500, 2 million steps": "train long.parquet --spec esn500.toml",
    "predict with it": "predict model.parquet long.parquet",
    "train an ESN of 2000, 200,000 steps": "train data.parquet --spec esn2000.toml",
    "sweep 16 ESNs of 50, 2 million steps": "sweep long.parquet --spec esn50.toml",
    "regress with no spec, 200,000 steps": "train data.parquet",
    "classify with no spec, 5000 sequences": "train clips.parquet",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sor", type=Path, required=True)
    sor, rows = parser.parse_args().sor.resolve(), []
    counts = [2**power for power in range(CORES.bit_length())]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, spec in SPECS.items():
            (folder / f"{name}.toml").write_text(spec)
        for line in DATA:
            run([sor, *line.split()], folder)
        for job, line in JOBS.items():
            seconds, written = [], set()
            for count in counts:
                command = [sor, "--threads", count, *line.split(), "-o", "out.parquet"]
                seconds.append(min(run(command, folder)[1] for _ in range(2)))
                written.add(hashlib.sha256((folder / "out.parquet").read_bytes()).digest())
            assert len(written) == 1, f"{job}: the output depends on the threads"
            gains = [f"{seconds[0] / own:.1f}x" for own in seconds[1:]]
            rows.append([job, duration(seconds[0]), *gains])
    print(markdown(["job", "1 thread", *map(str, counts[1:])], rows))


if __name__ == "__main__":
    main()
