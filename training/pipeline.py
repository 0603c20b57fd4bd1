"""`train`, from start to end: build what a recipe says, and measure it as it will be served."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..models.bundle.base import Bundle, Manifest, new_folder, write_manifest
from ..models.scorer import Scorer
from ..support.errors import TriageError
from .base_model.build import build_trunk_and_top
from .base_model.refine import build_refined
from .data.corpus import Corpus, Part, Parts, read_supplement
from .measure import metrics_of
from .papers.build import build_multi_task, build_naive_bayes, describe_union
from .papers.recipes import MultiTask, NaiveBayes, Union
from .prune.build import build_pruned
from .recipes.fields import Pruning, Recipe, Refinement, ScreenRecipe, ServedRecipe
from .recipes.files import AnyRecipe, to_recipe
from .screen.build import build_screen


def train_bundle(recipe: AnyRecipe, parts: Parts, out: Path, work: Path) -> Bundle:
    """Checkpoints stay in `work`, for other runs to share."""
    for part in (Part.TRAIN, Part.DEV):
        if not any(p.text and p.types is not None and p.priority for p in parts[part]):
            raise TriageError(f"{part.name.lower()} has no post with text, types and a priority")
    with new_folder(out) as staging:
        manifest, parts = _build(recipe, parts, staging, work)
        scorer, corpus = Scorer.from_folder(staging), Corpus.from_parts(parts)
        metrics = dict(manifest.metrics)
        for name, part in (("dev", Part.DEV), ("supplement_held_out", Part.WRITTEN_DEV)):
            if len(rows := corpus.rows(part)):
                texts = [corpus.posts[row].text for row in rows]
                decisions = scorer.decide(texts, rule=recipe.irrelevant_rule)
                metrics[name] = metrics_of(corpus, rows, decisions)
        write_manifest(staging, replace(manifest, metrics=metrics))
    return Bundle.open(out)


def _build(recipe: AnyRecipe, parts: Parts, folder: Path, work: Path) -> tuple[Manifest, Parts]:
    """Returns the posts too, with the supplement if the recipe added it."""
    if isinstance(recipe, ServedRecipe | ScreenRecipe) and recipe.supplement:
        parts = parts | read_supplement()
    match recipe:
        case Recipe():
            manifest = build_trunk_and_top(recipe, parts, folder, work)
        case Refinement():
            manifest = build_refined(recipe, parts, folder, work)
        case Pruning():
            manifest = build_pruned(recipe, parts, folder, work)
        case ScreenRecipe():
            manifest = build_screen(recipe, parts, folder, work)
        case MultiTask():
            manifest = build_multi_task(recipe, parts, folder, work)
        case NaiveBayes():
            manifest = build_naive_bayes(recipe, parts, folder, work)
        case Union():
            members = [to_recipe(member, recipe.name) for member in recipe.members]
            folders = [folder / f"{n}-{member.name}" for n, member in enumerate(members, 1)]
            for member, own in zip(members, folders, strict=True):
                _build(member, parts, own, work)
            manifest = describe_union(recipe, [Bundle.open(own) for own in folders])
    described = msgspec.to_builtins(recipe)
    if isinstance(recipe, ScreenRecipe):  # the full model's recipe still holds
        described = manifest.recipe | {"screen": described}
    write_manifest(folder, manifest := replace(manifest, recipe=described))
    return manifest, parts
