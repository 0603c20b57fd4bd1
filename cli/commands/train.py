"""`crisis-triage train` and `train-tagger`"""

from pathlib import Path
from typing import Annotated

import typer

from ...feeds.files.labels import read_label
from ...feeds.payloads import read_payload
from ...schemas.records import Post
from ..common import needs_extra
from ..reading import ColumnOption, EncodingOption, reading
from ..terminal import print_json, say


def train(
    recipe: Annotated[str, typer.Argument(help="A packaged recipe's name, or a TOML file.")],
    train: Annotated[Path, typer.Option(help="Labelled posts to learn from.")],
    dev: Annotated[Path, typer.Option(help="Labelled posts of other events, to calibrate on.")],
    out: Annotated[Path, typer.Option(help="The new bundle's folder.")],
    crisislex: Annotated[
        Path | None, typer.Option(help="CrisisLexT26's folder: more posts to distil on.")
    ] = None,
    requests: Annotated[
        list[Path] | None,
        typer.Option(help="Messages to help lines, in English or as sent. May be repeated."),
    ] = None,
    topical: Annotated[
        Path | None, typer.Option(help="Posts marked on or off topic, as in CrisisLexT6.")
    ] = None,
    work: Annotated[
        Path | None, typer.Option(help="Where checkpoints are kept. OUT.work by default.")
    ] = None,
    swap: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="Use another pretrained model than the recipe names."),
    ] = None,
    value: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a recipe's value, as in epochs=2."),
    ] = None,
    column: ColumnOption = None,
    encoding: EncodingOption = "utf-8",
) -> None:
    """Train, calibrate and export a bundle. After an interruption, the same command resumes."""
    with needs_extra("train"):
        from ...training.data.corpus import Part, hold_out
        from ...training.data.research import read_crisislex, read_requests, read_topical
        from ...training.pipeline import train_bundle
        from ...training.recipes.files import Changes, load_recipe

    chosen = load_recipe(recipe, Changes(_pairs(swap, "--swap"), _pairs(value, "--set")))
    with reading(column, encoding) as reader:
        parts = {
            Part.TRAIN: list(reader.read(train, read_label)),
            Part.DEV: list(reader.read(dev, read_label)),
        }
        parts[Part.EXTRA] = read_crisislex(crisislex) if crisislex else []
        parts[Part.EXTRA] += read_topical(topical) if topical else []
        parts |= hold_out(read_requests(requests or ()), Part.REQUESTS, Part.REQUESTS_DEV)
        bundle = train_bundle(chosen, parts, out, work or Path(f"{out.resolve()}.work"))
        say(f"Wrote {bundle.id} to {out}")
        print_json({"model": bundle.id, **bundle.manifest.metrics})


def _pairs(entries: list[str] | None, option: str) -> dict[str, str]:
    parts = [entry.partition("=") for entry in entries or ()]
    if not all(key.strip() and value.strip() for key, _, value in parts):
        raise typer.BadParameter("it takes two parts joined by =", param_hint=option)
    return {key.strip(): value.strip() for key, _, value in parts}


def train_tagger(
    marked: Annotated[Path, typer.Argument(help="Posts with their mentions, as JSON lines.")],
    out: Annotated[Path, typer.Option(help="The new tagger's folder.")],
    start: Annotated[
        Path | None, typer.Option(help="The folder of a tagger to train further.")
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, typer.Option(help="Posts for that tagger to mark. May be repeated.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="How many batches to learn from.")] = 20_000,
    examples: Annotated[
        int, typer.Option(min=100, help="How many posts to invent or vary.")
    ] = 500_000,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    column: ColumnOption = None,
    encoding: EncodingOption = "utf-8",
) -> None:
    """Train the tagger that finds places and addresses in posts."""
    with needs_extra("train"):
        from ...training.place_tagger import train as training
        from ...training.place_tagger.examples import read_marked

    if unlabelled and not start:
        raise typer.BadParameter(
            "only a tagger can mark them; give --start", param_hint="--unlabelled"
        )
    effort = training.Effort(steps, examples, seed)
    with reading(column, encoding) as reader:
        items = (item for path in unlabelled or () for item in reader.read(path, read_payload))
        texts = [training.Text(p.text, p.lang or "en") for p in items if isinstance(p, Post)]
        f1 = training.train_tagger(read_marked(marked), texts, start, out, effort, say)
        say(f"Wrote the tagger to {out}")
        print_json({"dev_f1": f1})
