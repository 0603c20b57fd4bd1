"""Quality against speed: students of several depths, each trained briefly and scored on dev.

python benchmarks/depth.py DATA_FOLDER [--work runs/base.work] [--epochs 0.2]
"""

import time
from pathlib import Path

import typer
from msgspec.structs import replace

from crisis_triage.feeds.files import read_file
from crisis_triage.feeds.labels import read_label
from crisis_triage.models.bundle import Bundle
from crisis_triage.models.scorer import Scorer
from crisis_triage.training.corpus import Part
from crisis_triage.training.crisislex import read_crisislex
from crisis_triage.training.pipeline import train_bundle
from crisis_triage.training.recipe_files import load_recipe

LAYERS = ([0, 5, 11], [0, 3, 7, 11], [0, 2, 5, 8, 11])


def main(data: Path, work: Path = Path("runs/base.work"), epochs: float = 0.2) -> None:
    parts = {
        Part.TRAIN: list(read_file(data / "trecis/train.jsonl", read_label)),
        Part.DEV: list(read_file(data / "trecis/dev.jsonl", read_label)),
        Part.EXTRA: read_crisislex(data / "crisislex"),
    }
    default, texts = load_recipe("default"), [post.text for post in parts[Part.DEV][::5]]
    columns = "Layers | Posts a CPU-second | nDCG | Type F1 | High+ in top fifth"
    print(f"| {columns} | Written High+ alerted | Their precision |\n" + "|--:" * 7 + "|")
    for layers in LAYERS:
        schedule = replace(default.encoder.schedule, epochs=epochs)
        recipe = replace(
            default, encoder=replace(default.encoder, layers=layers, schedule=schedule)
        )
        out = work / f"depth-{len(layers)}-{epochs}"
        bundle = Bundle.open(out) if out.exists() else train_bundle(recipe, parts, out, work)
        scorer, start = Scorer.from_folder(out), time.process_time()
        scorer.decide(texts)
        rate = len(texts) / (time.process_time() - start)
        dev, written = (bundle.manifest.metrics[name] for name in ("dev", "supplement_held_out"))
        figures = [
            dev["ndcg"],
            dev["it_f1_all"],
            dev["high_in_top_fifth"],
            written["high_recall"],
            written["alert_precision"],
        ]
        print(
            f"| {len(layers)} | {rate:.0f} | {' | '.join(f'{f:.3f}' for f in figures)} |",
            flush=True,
        )


if __name__ == "__main__":
    typer.run(main)
