"""Times sor beside its peers, and writes the results as Parquet, Markdown and SVG."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import polars as pl

from measure import CORES, Timing, duration, esn_spec, markdown, processes, run, self_timed
from peers import GRID

PEERS = {
    "rclib": "rclib",
    "numpy": "ReservoirPy",
    "jax": "ReservoirPy, JAX",
    "numba": "Numba",
    "python": "sor, Python",
}
LIBRARY, COMMANDS, AVX2 = "sor, library", "sor, commands", "sor, library on AVX2"
ESN_JOBS = [(50, 0.2, 50_000), (500, 0.1, 50_000), (2000, 0.1, 20_000), (2000, 0.005, 20_000)]


class Bench:
    """The jobs, run one after another in a scratch folder."""

    def __init__(self, sor: Path, library: Path, folder: Path) -> None:
        self.sor, self.library, self.folder = sor, library, folder
        self.rows: list[dict[str, object]] = []
        peak = json.loads(run([library, "peak"], folder)[0])
        self.lanes, self.peak = peak["f32_lanes"], peak["vector_multiply_adds"]

    def note(self, job: str, program: str, timing: Timing, limit: float | None = None) -> None:
        print(f"{job}: {program} {duration(timing.median)}", file=sys.stderr)
        self.rows.append({"job": job, "program": program, **timing.row(), "limit": limit})

    def limit(self, single: float, double: float = 0, cores: int = CORES) -> float:
        """The seconds that so many f32 and f64 multiply-adds take at the measured peak."""
        return float((single + 2 * double) / self.lanes / self.peak / cores)

    def prepare(self, steps: int, spec: str) -> None:
        (self.folder / "spec.toml").write_text(spec)
        for split in ("train", "test"):
            options = "--steps", steps, "--seed", 7, "--split", split, "-o", f"{split}.parquet"
            run([self.sor, "generate", "patterns", *options], self.folder)

    def peer(self, job: str, peer: str, *arguments: object) -> None:
        command = [sys.executable, Path(__file__).with_name("peers.py").resolve(), peer, *arguments]
        self.note(job, PEERS[peer], self_timed(command, self.folder))

    def ours(self, job: str, kind: str, rounds: int, limit: float, threads: int = CORES) -> None:
        command = [self.library, kind, "spec.toml", "train.parquet", "test.parquet", rounds]
        timing = self_timed(command, self.folder, RAYON_NUM_THREADS=str(threads))
        self.note(job, LIBRARY, timing, limit)
        if self.lanes == 16:
            narrow = {"RAYON_NUM_THREADS": str(threads), "SOR_SIMD": "avx2"}
            self.note(job, AVX2, self_timed(command, self.folder, **narrow), 2 * limit)

    def metric(self, predictions: str, name: str) -> float:
        printed = run([self.sor, "evaluate", predictions, "--json"], self.folder)[0]
        return float(json.loads(printed)[name])

    def esn(self, units: int, connectivity: float, steps: int) -> None:
        job, rounds = f"ESN, {units} units, {100 * connectivity:g}%", 21 if units < 100 else 5
        self.prepare(steps, esn_spec(units, connectivity))
        for peer in ("rclib", "numpy", "jax", "python"):
            self.peer(job, peer, "esn", units, connectivity)
        limit = self.limit(*esn_work(units, connectivity, steps))
        self.ours(job, "fit", rounds, limit)
        lines = [
            "train train.parquet --spec spec.toml -o model.parquet",
            "predict model.parquet test.parquet -o predictions.parquet",
        ]
        timing = processes(self.sor, lines, self.folder, rounds)
        timing.errors = [self.metric("predictions.parquet", "nrmse")]
        self.note(job, COMMANDS, timing, limit)

    def grid(self) -> None:
        """rclib's biases lie in ±1 at any input scaling, so ours are given the same."""
        job = "grid of 512 ESNs"
        self.prepare(50_000, esn_spec(50, 0.2, bias_scaling=1.0, **GRID))
        self.peer(job, "rclib", "grid")
        line = "sweep train.parquet --test test.parquet --spec spec.toml -o trials.parquet"
        timing = processes(self.sor, [line], self.folder, 5)
        timing.errors = [min(pl.read_parquet(self.folder / "trials.parquet")["test_nrmse"])]
        self.note(job, COMMANDS, timing, 512 * self.limit(*esn_work(50, 0.2, 50_000)))

    def learning(self, rule: str, units: int) -> None:
        job = f"{'SOM' if rule == 'som' else 'neural gas'}, {units} units, one core"
        layer = f"kind = 'sor'\nunits = {units}\nlearn = '{rule}'\nepochs = 1\ninit = 'uniform'\n"
        rest = "alpha = 20\nbeta = 0.03\nleak = 0.15\n[readout]\ninput = false\nridge = 1e-4"
        self.prepare(50_000, f"standardize = false\n[[layer]]\n{layer}{rest}")
        self.peer(job, "numba", "learn", rule, units)
        self.ours(job, "pretrain", 5, self.limit(2 * 50_000 * units * (units + 3), cores=1), 1)

    def step(self) -> None:
        job = "one streamed step, 100 units"
        self.prepare(50_000, esn_spec(100, 0.1))
        for peer in ("rclib", "numpy", "python"):
            self.peer(job, peer, "step")
        self.ours(job, "step", 5, self.limit(1400, 500, cores=1))


def esn_work(units: int, connectivity: float, steps: int) -> tuple[float, float]:
    """The multiply-adds in f32 and in f64. From 300 units on, the states' products are f32."""
    runs, products = 2 * steps * units * (connectivity * units + 4), steps * units * (units + 1) / 2
    rest = 10 * steps * units + units**3 / 6
    return (runs + products, rest) if units >= 300 else (runs, products + rest)


def with_ratios(rows: list[dict[str, object]]) -> pl.DataFrame:
    frame = pl.DataFrame(rows, infer_schema_length=None)
    is_ours = pl.col("program").str.starts_with("sor")
    fastest_peer = pl.col("seconds").filter(~is_ours).min().over("job")
    return frame.with_columns(speedup=pl.when(is_ours).then(fastest_peer / pl.col("seconds")))


def table(frame: pl.DataFrame) -> str:
    header = "job", "program", "median", "range", "peak MB", "error", "speed-up", "of the limit"
    rows = [
        (
            row["job"],
            row["program"],
            duration(row["seconds"]),
            f"{duration(row['fastest'])} to {duration(row['slowest'])}",
            round(row["peak_mb"]),
            f"{row['error']:.3f}",
            f"{row['speedup']:.1f}x" if row["speedup"] else "",
            f"{row['limit'] / row['seconds']:.0%}" if row["limit"] else "",
        )
        for row in frame.iter_rows(named=True)
    ]
    return markdown(header, rows)


def draw(frame: pl.DataFrame, path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sor"})
    jobs = frame["job"].unique(maintain_order=True).to_list()
    figure, axes = plt.subplots(figsize=(9, 0.55 * len(jobs) + 1), layout="constrained")
    sides = [(LIBRARY, "#0072b2"), (PEERS["python"], "#56b4e9"), (COMMANDS, "#d55e00")]
    for place, (program, color) in enumerate(sides):
        own = frame.filter(pl.col("program") == program)
        heights = [jobs.index(job) + 0.27 * (place - 1) for job in own["job"]]
        bars = axes.barh(heights, own["speedup"], 0.25, color=color, label=program)
        axes.bar_label(bars, fmt="%.1fx", padding=2, fontsize=8)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_yticks(range(len(jobs)), jobs)
    axes.invert_yaxis()
    axes.set_xlabel("times as fast as the fastest peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sor", type=Path, required=True)
    parser.add_argument("--library", type=Path, required=True)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(arguments.sor.resolve(), arguments.library.resolve(), Path(folder))
        for job in ESN_JOBS:
            bench.esn(*job)
        bench.grid()
        for units in (50, 400):
            for rule in ("som", "ng"):
                bench.learning(rule, units)
        bench.step()
    frame = with_ratios(bench.rows)
    peak = f"One core's peak: {bench.peak * bench.lanes / 1e9:.0f} billion `f32` multiply-adds"
    arguments.output.with_suffix(".md").write_text(f"{table(frame)}{peak} a second.\n\n")
    draw(frame, arguments.output.with_suffix(".svg"))
    frame.write_parquet(arguments.output)


if __name__ == "__main__":
    main()
