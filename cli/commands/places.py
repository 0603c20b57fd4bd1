"""`crisis-triage places`"""

from typing import Annotated

import typer

from ...places.areas import full_name
from ...places.gazetteer import Gazetteer
from ...places.resolution import Resolver
from ...schemas.settings import Settings
from ...support.errors import TriageError
from ..terminal import printable, say

_MOST_SHOWN = 20


def places(
    name: Annotated[str | None, typer.Argument(help='Such as Rockport, or "Paris, Texas".')] = None,
) -> None:
    """Look a name up in the gazetteer. With none, check its files and build its indexes."""
    gazetteer = Gazetteer.open(Settings()).wait()
    if not name:
        for source in gazetteer.sources:
            print(printable(f"{len(source.index or ()):,} places in {source}"))
        return
    _, entries = Resolver(gazetteer).alone(name)
    if not entries:
        raise TriageError(f"the gazetteer has no {name!r}; TRIAGE_GAZETTEER adds your own places")
    for entry in entries[:_MOST_SHOWN]:
        what = f"{full_name(entry, gazetteer)} ({entry.kind})"
        print(printable(f"{what}: within {entry.radius_km:g} km of {entry.point}"))
    if len(entries) > _MOST_SHOWN:
        say(f"{len(entries) - _MOST_SHOWN} more have that name. Add a region or a country.")
