"""`crisis-triage train`"""

from pathlib import Path
from typing import Annotated

import typer

from ..feeds.labels import read_label
from .common import needs_extra
from .reading import ColumnOption, EncodingOption, reading
from .terminal import print_json, say


def train(
    recipe: Annotated[str, typer.Argument(help="A packaged recipe's name, or a TOML file.")],
    train: Annotated[Path, typer.Option(help="Labelled posts to learn from.")],
    dev: Annotated[Path, typer.Option(help="Labelled posts of other events, to calibrate on.")],
    out: Annotated[Path, typer.Option(help="The new bundle's folder.")],
    crisislex: Annotated[
        Path | None, typer.Option(help="CrisisLexT26's folder: more posts to distil on.")
    ] = None,
    work: Annotated[
        Path | None, typer.Option(help="Where checkpoints are kept. OUT.work by default.")
    ] = None,
    column: ColumnOption = None,
    encoding: EncodingOption = "utf-8",
) -> None:
    """Train, calibrate and export a bundle. After an interruption, the same command resumes."""
    with needs_extra("train"):
        from ..training.corpus import Part
        from ..training.crisislex import read_crisislex
        from ..training.pipeline import train_bundle
        from ..training.recipe import load_recipe

    with reading(column, encoding) as reader:
        parts = {
            Part.TRAIN: list(reader.read(train, read_label)),
            Part.DEV: list(reader.read(dev, read_label)),
        }
        if crisislex:
            parts[Part.EXTRA] = read_crisislex(crisislex)
        bundle = train_bundle(
            load_recipe(recipe), parts, out, work or Path(f"{out.resolve()}.work")
        )
        say(f"Wrote {bundle.id} to {out}")
        print_json({"model": bundle.id, **bundle.manifest.metrics})
