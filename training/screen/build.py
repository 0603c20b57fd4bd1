"""A finished bundle, with a screen added. Its full model stays exactly as it is."""

import shutil
from collections.abc import Callable
from math import ceil, pi, sqrt
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from sklearn.linear_model import LinearRegression
from torch import Tensor

from ...models.bundle.base import (
    EXIT,
    EXIT_ERRORS,
    STAGE,
    TOKEN_RARITY,
    TRUNK,
    Bundle,
    ExitPlace,
    Manifest,
    checksum,
)
from ...models.decision.rule import Calibration
from ...models.decision.targets import PRIORITY, Array, logit
from ...models.onnx.device import ONE_CORE
from ...models.onnx.exits import PRIORITY_RANGE, Estimates, estimate
from ...models.onnx.model import OnnxModel
from ...models.onnx.runtime import batches, open_session
from ...support.errors import TriageError
from ..data.corpus import Corpus, Parts, Rows
from ..export.graph import write_exit
from ..export.stages import write_stages
from ..recipes.fields import ExitPlan, ScreenRecipe
from ..workspace import Step
from .examples import choose_examples
from .student import train_exit
from .teacher import Taught, teach

_HALF_RARE = 300  # a token that the examples hold this often has a rarity of a half
_LEAST_WIDENING = 0.5
_ERRORS_KEPT = 256


def build_screen(recipe: ScreenRecipe, parts: Parts, folder: Path, work: Path) -> Manifest:
    start = Bundle.open(Path(recipe.start) if recipe.start else None)
    depths = [plan.depth for plan in recipe.exits]
    model = OnnxModel.from_bundle(copy_in_stages(start, depths, folder), ONE_CORE)
    learned, held_out = choose_examples(Corpus.from_parts(parts), model.windows, recipe.seed)
    if not held_out:
        raise TriageError("every dev post is also in train, so none is left to judge the screen by")
    windows = [*learned, *held_out]
    step = Step(work).then(_full_model_files(start.manifest), depths, windows)
    taught = teach(model.runtime, depths, windows, step)
    manifest = add_exits(start, recipe, taught, len(learned), folder, step)
    return replace(manifest, name=recipe.name)


def copy_in_stages(start: Bundle, depths: list[int], folder: Path) -> Bundle:
    if not start.manifest.shape:
        raise TriageError(f"{start.id} has no trunk and top, so it can't have a screen")
    folder.mkdir(parents=True)
    for name in _full_model_files(start.manifest):
        shutil.copyfile(start.path(name), folder / name)
    write_stages(folder / TRUNK, depths, [folder / STAGE.format(depth) for depth in depths])
    places = tuple(ExitPlace(depth) for depth in depths)
    return Bundle(folder, _manifest(start, places, folder), start.checksum)


def add_exits(
    start: Bundle, recipe: ScreenRecipe, taught: Taught, learned: int, folder: Path, step: Step
) -> Manifest:
    """The first `learned` windows teach the exits, and the others set their margins."""
    calibration, width = start.manifest.calibration, taught.width
    rows, held_out = np.split(np.arange(len(taught.windows)), [learned])
    wanted, places = taught.outputs[held_out].numpy(), []
    high = float(logit(np.array(calibration.level_cuts[1])))
    counts = np.bincount(np.concatenate(taught.windows[:learned]), minlength=len(taught.words))
    np.save(folder / TOKEN_RARITY, table := (1 / (1 + counts / _HALF_RARE)).astype(np.float16))
    rarity = np.array([table[[*window]].mean(dtype=float) for window in taught.windows[learned:]])
    for plan in recipe.exits:
        read, path = taught.reader(plan.depth), folder / EXIT.format(plan.depth)
        checkpoint = step.then(plan.depth, plan.width, plan.schedule, recipe.seed, high)
        write_exit(train_exit(plan, taught, read, rows, high, recipe.seed, checkpoint), width, path)

        found = _estimates(path, taught, read, held_out)
        priority = wanted[:, width + PRIORITY]
        places.append(place_exit(plan, found, rarity, priority, calibration))
        errors = np.c_[
            priority - found.readings.logits[:, PRIORITY],
            wanted[:, :width] - found.readings.embeddings,
        ]
        kept = np.random.default_rng(recipe.seed).permutation(errors)[:_ERRORS_KEPT]
        np.save(folder / EXIT_ERRORS.format(plan.depth), kept.astype(np.float16))
    return _manifest(start, tuple(places), folder)


def place_exit(
    plan: ExitPlan, found: Estimates, rarity: Array, priority: Array, calibration: Calibration
) -> ExitPlace:
    """From held-out windows: the exit's estimates, their rarity, and the full model's logits."""
    _, high, critical = logit(np.array(calibration.level_cuts))
    estimated, bounds = found.readings.logits[:, PRIORITY], high + np.array(PRIORITY_RANGE)
    # In spreads, and scaled so that for a normal distribution their mean is its deviation.
    errors = abs(priority.clip(*bounds) - estimated.clip(*bounds)) / found.spreads * sqrt(pi / 2)
    could_end = estimated < high
    line = LinearRegression(positive=True)
    line.fit(rarity[:, None], errors, sample_weight=could_end + 1e-9)
    base, slope = (
        round(max(float(line.intercept_), _LEAST_WIDENING), 2),
        round(float(line.coef_[0]), 2),
    )

    needed = (high - estimated) / (found.spreads * (base + slope * rarity))
    budgets = ((priority > high, plan.alerts_lost), (priority > critical, plan.critical_lost))
    margins = [np.quantile(needed[posts], 1 - lost) for posts, lost in budgets if posts.any()]
    return ExitPlace(
        plan.depth, ceil(100 * max([plan.least_margin, *margins])) / 100, (base, slope)
    )


def _estimates(path: Path, taught: Taught, read: Callable[[Rows], Tensor], rows: Rows) -> Estimates:
    session, parts, order = open_session(path), [], []
    for batch, _ in batches([taught.windows[row] for row in rows]):
        parts.append(estimate(session, read(rows[batch]).numpy()))
        order += batch
    return Estimates.join(parts, order)


def _full_model_files(manifest: Manifest) -> dict[str, str]:
    """All but those of a screen that the bundle already has."""
    old = {n.format(place.depth) for place in manifest.exits for n in (EXIT, EXIT_ERRORS, STAGE)}
    return {
        name: digest for name, digest in manifest.files.items() if name not in {*old, TOKEN_RARITY}
    }


def _manifest(start: Bundle, places: tuple[ExitPlace, ...], folder: Path) -> Manifest:
    files = {path.name: checksum(path) for path in sorted(folder.iterdir())}
    return replace(start.manifest, files=files, exits=places)
