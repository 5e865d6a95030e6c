"""Times the rest of the product as whole processes: by size and by kind of job."""

import argparse
import sys
import tempfile
from pathlib import Path

import polars as pl

from measure import Timing, duration, esn_spec, markdown, processes

SOM = "[[layer]]\nkind = 'sor'\nepochs = 1\n"
SPECS = {
    "esn50": esn_spec(50, 0.2),
    "esn500": esn_spec(500, 0.02),
    "chaotic": esn_spec(500, 0.02, spectral_radius=3.0, leak=1.0),
    "stack": f"{SOM}repeat = 2\n",
    "deep": f"{SOM}repeat = 120\n[readout]\nlayers = 'top'\n",
}

# Each runs on 1 and on 10 million steps, and needs the files of those before it.
SCALED = {
    "generate": "generate patterns --steps {steps} -o long.parquet",
    "import, Parquet to CSV": "import long.parquet -o long.csv",
    "import, CSV to Parquet": "import long.csv --target y* -o imported.parquet",
    "pretrain, two SOMs of 50": "pretrain long.parquet --spec stack.toml -o reservoir.parquet",
    "train, ESN of 500": "train long.parquet --spec esn500.toml -o long-model.parquet",
    "predict, ESN of 500": "predict long-model.parquet long.parquet -o long-predictions.parquet",
    "evaluate": "evaluate long-predictions.parquet",
}

JOBS = {
    "start-up": "--version",
    "generate 50,000 steps": "generate patterns -o data.parquet",
    "the same as CSV": "generate patterns -o data.csv",
    "import that CSV": "import data.csv --target y* -o imported.parquet",
    "train an ESN of 500 on them": "train data.parquet --spec esn500.toml -o model.parquet",
    "the same, if it does not forget": "train data.parquet --spec chaotic.toml -o other.parquet",
    "write its states": "states model.parquet data.parquet -o states.parquet",
    "predict": "predict model.parquet data.parquet -o predictions.parquet",
    "report on those predictions": "report predictions.parquet data.parquet -o report.html",
    "train 120 SOMs of 50": "train data.parquet --spec deep.toml -o other.parquet",
    "train with no spec": "train data.parquet -o other.parquet",
    "generate 300 inputs": "generate patterns --channels 300 -o wide.parquet",
    "train an ESN of 500 on those": "train wide.parquet --spec esn500.toml -o other.parquet",
    "generate 20,000 short sequences": "generate clips --sequences 20000 -o clips.parquet",
    "train a classifier on them": "train clips.parquet -o classifier.parquet",
    "classify them": "predict classifier.parquet clips.parquet -o classes.parquet",
    "generate 10,000 Lorenz steps": "generate lorenz --steps 10000 -o lorenz.parquet",
    "train a forecast of 24, no spec": "train lorenz.parquet --horizon 24 -o forecaster.parquet",
    "forecast 1000 steps": "forecast forecaster.parquet lorenz.parquet --steps 1000",
    "tune, 100 trials": "tune lorenz.parquet --horizon 1 -o tuned.parquet",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sor", type=Path, required=True)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, spec in SPECS.items():
            (folder / f"{name}.toml").write_text(spec)

        def timed(job: str, line: str, rounds: int, steps: int = 0) -> Timing:
            timing = processes(arguments.sor.resolve(), [line.format(steps=steps)], folder, rounds)
            print(f"{job}: {duration(timing.median)}", file=sys.stderr)
            rows.append({"job": job, "steps": steps or None, **timing.row()})
            return timing

        jobs = {job: timed(job, line, 3) for job, line in JOBS.items()}
        scaled = [
            {job: timed(job, line, rounds, steps) for job, line in SCALED.items()}
            for steps, rounds in [(1_000_000, 3), (10_000_000, 1)]
        ]

    def shown(timing: Timing) -> str:
        return f"{duration(timing.median)}, {timing.megabytes:.0f} MB"

    scale = [[job, *(shown(own[job]) for own in scaled)] for job in SCALED]
    header = "command", "1 million steps", "10 million steps"
    others = markdown(("job", "time and peak memory"), [(j, shown(t)) for j, t in jobs.items()])
    arguments.output.with_suffix(".md").write_text(markdown(header, scale) + others)
    pl.DataFrame(rows, infer_schema_length=None).drop("error").write_parquet(arguments.output)


if __name__ == "__main__":
    main()
