"""Reading a recipe's TOML file, with what it extends and what the command line changes."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from ...support.errors import TriageError
from ..papers.recipes import MultiTask, NaiveBayes, Union
from .fields import Pruning, Recipe, Refinement, ScreenRecipe

RECIPES = Path(__file__).parent
_ENSEMBLES_OWN = ("name", "irrelevant_rule")

AnyRecipe = Recipe | Refinement | Pruning | ScreenRecipe | MultiTask | NaiveBayes | Union
Table = dict[str, Any]


@dataclass(frozen=True)
class Changes:
    """What the command line changes in a recipe."""

    swaps: Mapping[str, str] = field(default_factory=dict)  # pretrained models, by name
    values: Mapping[str, str] = field(default_factory=dict)  # dotted keys, and TOML values


def load_recipe(name_or_path: str, changes: Changes | None = None) -> AnyRecipe:
    changes = changes or Changes()
    table = _read(name_or_path, Path(), ())
    for name in changes.swaps:
        if _swapped(table, {name: ""}) == table:
            raise TriageError(
                f"{name_or_path} does not name the model {name}, so it can't be swapped"
            )
    return to_recipe(_changed(_swapped(table, changes.swaps), changes.values), name_or_path)


def to_recipe(table: Table, origin: str) -> AnyRecipe:
    try:
        recipe = msgspec.convert({"method": "trunk-and-top"} | table, AnyRecipe)
    except msgspec.ValidationError as error:
        raise TriageError(f"{origin}: {error}") from error
    for member in recipe.members if isinstance(recipe, Union) else ():
        to_recipe(member, f"a member of {origin}")
    return recipe


def _read(name_or_path: str, folder: Path, readers: tuple[Path, ...]) -> Table:
    packaged = {path.stem: path for path in RECIPES.glob("*.toml")}
    path = packaged.get(name_or_path, folder / name_or_path)
    if not path.is_file():
        raise TriageError(f"no recipe {name_or_path!r}; give a file or one of {sorted(packaged)}")
    if path.resolve() in readers:
        raise TriageError(f"{path} includes itself")
    try:
        table = msgspec.toml.decode(path.read_text(encoding="utf-8-sig"))
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise TriageError(f"{path}: {error}") from error

    def include(name: object) -> Table:
        return _read(str(name), path.parent, (*readers, path.resolve()))

    if isinstance(members := table.get("members"), list):
        table["members"] = [include(member) for member in members]
    return _merged(include(table.pop("extends")), table) if "extends" in table else table


def _merged(base: Table, own: Table) -> Table:
    both = [k for k, v in own.items() if isinstance(v, dict) and isinstance(base.get(k), dict)]
    return base | own | {key: _merged(base[key], own[key]) for key in both}


def _swapped(value: Any, swaps: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _swapped(item, swaps) for key, item in value.items()}
    if isinstance(value, list):
        return [_swapped(item, swaps) for item in value]
    return swaps.get(value, value) if isinstance(value, str) else value


def _changed(table: Table, values: Mapping[str, str]) -> Table:
    for key, text in values.items():
        value: Any = text
        with suppress(msgspec.DecodeError):  # a bare word is a string
            value = msgspec.toml.decode(f"value = {text}")["value"]
        table = _with_value(table, key.split("."), value)
    return table


def _with_value(table: Table, path: list[str], value: Any) -> Table:
    """An ensemble passes a change to its members; a section's, to those with that section."""
    if isinstance(members := table.get("members"), list) and path[0] not in _ENSEMBLES_OWN:
        chosen = [len(path) == 1 or path[0] in member for member in members]
        if not any(chosen):
            raise TriageError(f"no member of the ensemble has [{path[0]}]")
        pairs = zip(members, chosen, strict=True)
        return table | {"members": [_with_value(m, path, value) if c else m for m, c in pairs]}
    for part in reversed(path):
        value = {part: value}
    return _merged(table, value)
