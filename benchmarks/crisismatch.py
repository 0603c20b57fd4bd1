"""Tables 3 to 7 and Figure 1 of the CrisisMatch paper in the fast configuration, and our default.

python benchmarks/crisismatch.py HUMAID_FOLDER [--figure FILE.png] [--runs DIR]

Each run is saved as it ends, so the benchmark resumes after an interruption.
"""

from dataclasses import astuple
from functools import cache
from pathlib import Path

import numpy as np
import typer
from matplotlib.figure import Figure

from crisis_triage.feeds.files.labels import read_example
from crisis_triage.feeds.files.reader import read_file
from crisis_triage.models.bundle.base import Bundle
from crisis_triage.training.crisis_match.dataset import Dataset
from crisis_triage.training.crisis_match.experiment import make_reader, run_few_shot, score
from crisis_triage.training.crisis_match.method import load_method
from crisis_triage.training.workspace import Step

SETS = ("wildfires", "earthquake")
SHOTS = (1, 3, 5, 10, 20, 50)

# The paper's mean accuracy and macro-F1, by method, training set, labels a class and test set.
# Its Table 6 has the two sets swapped relative to Table 3, and is read here as Table 3 has them.
PAPER = {
    "supervised wildfires": "36.8/28.3 43.9/35.5 53.9/44.2 59.5/50.2 64.1/54.1 70.9/61.4",
    "crisismatch wildfires": "40.7/31.4 52.5/39.3 63.4/51.5 66.4/52.9 68.3/56.2 72.5/62.1",
    "supervised earthquake": "34.9/25.5 45.0/36.5 51.1/41.4 63.3/51.9 70.7/59.2 77.5/65.7",
    "crisismatch earthquake": "43.5/25.8 49.4/38.4 63.0/51.3 74.7/60.8 77.8/63.1 78.9/65.5",
    "supervised wildfires floods": "- - 57.7/34.7 61.0/40.7 65.9/46.4 -",
    "crisismatch wildfires floods": "- - 56.4/37.6 66.5/44.7 70.6/49.3 -",
    "supervised earthquake floods": "- - 47.3/31.2 58.9/39.8 64.3/45.9 -",
    "crisismatch earthquake floods": "- - 52.9/32.6 66.9/45.0 67.9/47.8 -",
    "psl wildfires": "- - 59.3/42.2",
    "psl earthquake": "- - 57.5/39.0",
    "psl-plus-plus wildfires": "- - 60.1/46.8",
    "psl-plus-plus earthquake": "- - 58.2/41.8",
    "textmixup wildfires": "- - 56.0/46.2",
    "textmixup earthquake": "- - 58.1/46.5",
    "sharpening wildfires": "- - 59.9/47.5",
    "sharpening earthquake": "- - 62.0/48.5",
    "no-unlabelled wildfires": "- - 57.6/47.4",
    "no-consistency wildfires": "- - 62.7/49.3",
}


class Experiments:
    def __init__(self, folder: Path, runs: Path) -> None:
        self._saved = Step(runs).then(Bundle.open().id)
        self._reader = make_reader(load_method("crisismatch"), None)
        self._data = cache(
            lambda name: Dataset.from_examples(
                list(read_file(folder / f"{name}.jsonl", read_example)), 1
            )
        )

    def scores(
        self, method: str, name: str, shots: int = 5, seeds: int = 3, on: str = "test"
    ) -> np.ndarray:
        """Seeds x (accuracy, macro-F1), on `test`, on `floods`, or of the labels-only `start`."""
        return np.array([self._run(method, name, shots, seed)[on] for seed in range(seeds)])

    def _run(self, method: str, name: str, shots: int, seed: int) -> dict[str, tuple[float, ...]]:
        settings, data = load_method(method), self._data(name)
        step = self._saved.then(settings, name, shots, seed)
        if (result := step.load()) is None:
            run = run_few_shot(data, self._reader, settings, shots, seed)
            tests = {"test": (run.model, data.test)}
            if method == "default":
                tests["start"] = (run.start, data.test)
            if method in ("supervised", "crisismatch") and 5 <= shots <= 20:
                tests["floods"] = (run.model, self._data("floods").test)
            result = {
                on: astuple(score(m, self._reader, data, posts)) for on, (m, posts) in tests.items()
            }
            step.save(result)
        return result


def ours(scores: np.ndarray) -> str:
    return " / ".join(
        f"{m:.1f} ± {s:.1f}" for m, s in zip(scores.mean(0), scores.std(0), strict=True)
    )


def paper(key: str, shots: int = 5) -> str:
    return PAPER[key].split()[SHOTS.index(shots)].replace("/", " / ") if key in PAPER else ""


def print_table(title: str, header: list[str], rows: list[list[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def by_method(
    experiments: Experiments, title: str, methods: list[str], sets: tuple[str, ...]
) -> None:
    header = ["Method", *(cell for name in sets for cell in (name.title(), "Paper"))]
    rows = [
        [
            f"`{m}`",
            *(
                cell
                for name in sets
                for cell in (ours(experiments.scores(m, name)), paper(f"{m} {name}"))
            ),
        ]
        for m in methods
    ]
    print_table(title, header, rows)


def by_shots(experiments: Experiments, title: str, shots: tuple[int, ...], on: str) -> None:
    rows = []
    for name in SETS:
        for count in shots:
            rows.append([name.title(), str(count)])
            for method in ("supervised", "crisismatch"):
                key = f"{method} {name}" + " floods" * (on == "floods")
                rows[-1] += [
                    ours(experiments.scores(method, name, count, on=on)),
                    paper(key, count),
                ]
    print_table(
        title, ["Trained on", "Labels", "`supervised`", "Paper", "`crisismatch`", "Paper"], rows
    )


def draw_figure(experiments: Experiments, path: Path) -> None:
    figure = Figure(figsize=(9, 6.5), layout="constrained")
    grid = figure.subplots(2, 2, sharex=True, sharey=True)
    for name, row in zip(SETS, grid, strict=True):
        for column, (metric, axes) in enumerate(zip(("accuracy", "macro-F1"), row, strict=True)):
            for method, colour in (("frozen", "0.5"), ("supervised", "C0"), ("crisismatch", "C1")):
                values = np.array([experiments.scores(method, name, n)[:, column] for n in SHOTS])
                axes.errorbar(
                    SHOTS, values.mean(1), values.std(1), color=colour, label=method, capsize=2
                )
                if published := PAPER.get(f"{method} {name}"):
                    theirs = [float(pair.split("/")[column]) for pair in published.split()]
                    axes.plot(SHOTS, theirs, "--", color=colour, label=f"{method}, paper")
            axes.set(title=f"{name.title()}: {metric} (%)", xscale="log")
            axes.set_xticks(SHOTS, [str(count) for count in SHOTS])
            axes.grid(alpha=0.25)
    grid[0, 0].legend(fontsize="small")
    figure.supxlabel("Labels a class")
    figure.savefig(path, dpi=100)


def main(folder: Path, figure: Path | None = None, runs: Path = Path("runs/crisismatch")) -> None:
    experiments = Experiments(folder, runs)
    methods = [
        "frozen",
        "supervised",
        "psl",
        "psl-plus-plus",
        "textmixup",
        "crisismatch",
        "sharpening",
    ]
    by_method(experiments, "Methods (Tables 3 and 6)", methods, SETS)

    rows = []
    for name in SETS:
        start, end = (
            experiments.scores("default", name, seeds=5, on=on) for on in ("start", "test")
        )
        worst = (end - start)[:, 1].min()
        rows.append(
            [name.title(), ours(end), ours(start), f"{worst:+.1f}", paper(f"crisismatch {name}")]
        )
    header = [
        "Data",
        "Default",
        "Its labels-only start",
        "Worst seed's change in macro-F1",
        "Paper",
    ]
    print_table("The default method", header, rows)

    ablations = ["crisismatch", "no-unlabelled", "no-consistency", "psl-plus-plus", "supervised"]
    by_method(experiments, "Ablations (Table 7)", ablations, SETS[:1])
    by_shots(experiments, "Number of labels (Table 4)", SHOTS, "test")
    by_shots(experiments, "Tested on Floods (Table 5)", (5, 10, 20), "floods")
    if figure:
        draw_figure(experiments, figure)


if __name__ == "__main__":
    typer.run(main)
