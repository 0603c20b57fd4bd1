"""`crisis-triage few-shot`"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ...feeds.files.labels import read_example
from ..common import JsonOption, ModelOption, needs_extra
from ..reading import ColumnOption, EncodingOption, reading
from ..terminal import print_json


def few_shot(
    data: Annotated[Path, typer.Argument(help="Posts with `text`, `label` and perhaps `split`.")],
    method: Annotated[
        str, typer.Option(help="default, crisismatch, supervised, psl, paper, …, or a TOML file.")
    ] = "default",
    shots: Annotated[int, typer.Option(min=1, help="Labels a class.")] = 5,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    steps: Annotated[int | None, typer.Option(min=0, help="Instead of the method's.")] = None,
    encoder: Annotated[
        str | None,
        typer.Option(help="Train all of this BERT encoder: a Hugging Face name, or a folder."),
    ] = None,
    model: ModelOption = None,
    as_json: JsonOption = False,
    column: ColumnOption = None,
    encoding: EncodingOption = "utf-8",
) -> None:
    """Learn a file's classes from a few labels and many unlabelled posts, and test the result."""
    with needs_extra("train"):
        from ...training.crisis_match.dataset import Dataset
        from ...training.crisis_match.experiment import make_reader, run_few_shot, score
        from ...training.crisis_match.method import load_method

    changes = {"steps": steps, "pretrained": encoder}
    chosen = load_method(method, **{key: v for key, v in changes.items() if v is not None})
    with reading(column, encoding) as files:
        dataset = Dataset.from_examples(list(files.read(data, read_example)), shots)
        reader = make_reader(chosen, model)
        trial = run_few_shot(dataset, reader, chosen, shots, seed)
        end, start = (score(m, reader, dataset, dataset.test) for m in (trial.model, trial.start))
        if as_json:
            set_up = {"method": method, "shots": shots, "seed": seed, "classes": dataset.classes}
            details = {
                "steps": trial.steps,
                "accepted_share": trial.accepted_share,
                "start": asdict(start),
                "checks": [asdict(check) for check in trial.checks],
                "device": trial.model.device.type,
            }
            print_json(asdict(end) | set_up | {"test_posts": len(dataset.test)} | details)
        else:
            print(
                f"{len(dataset.classes)} classes, {shots} shots, {len(dataset.test):,} test posts"
            )
            for name, scores in (("Labels-only start", start), ("After training", end)):
                print(f"{name:18} accuracy {scores.accuracy:.1f}, macro-F1 {scores.macro_f1:.1f}")
