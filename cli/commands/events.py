"""`crisis-triage events`"""

from collections.abc import Callable
from datetime import UTC, datetime
from itertools import chain
from typing import Annotated, Any

import typer
from msgspec import to_builtins

from ...broker.admin import Admin
from ...broker.control import ControlTable, replay
from ...broker.publisher import Publisher
from ...places.areas import read_area
from ...places.gazetteer import Gazetteer
from ...schemas.events import EventRule
from ...schemas.settings import Settings
from ...service.events import changed_rule, edited, read_rules
from ...support.errors import TriageError
from ...support.text import well_formed
from ..common import AreaOption, EventArgument, JsonOption
from ..terminal import print_json, printable, say

app = typer.Typer(help="Events: their rules, watchlists and categories.", no_args_is_help=True)
Terms = list[str] | None
AddOption = Annotated[Terms, typer.Option(help="A word or phrase. Repeat, or use commas.")]
RemoveOption = Annotated[Terms, typer.Option(help="Likewise.")]


@app.command()
def add(
    event: EventArgument,
    keyword: Annotated[
        Terms,
        typer.Option("--keyword", "--keywords", help="A word or phrase. Repeat, or use commas."),
    ] = None,
    hashtag: Annotated[
        Terms, typer.Option("--hashtag", "--hashtags", help="With or without its #. Likewise.")
    ] = None,
    area: AreaOption = None,
) -> None:
    """Define an event, or replace its rule. Every worker has it within seconds."""
    circle = area and to_builtins(read_area(area, lambda: Gazetteer.open(Settings()).wait()))
    rule, earlier = _change(
        event,
        lambda _: {
            "keywords": _terms(keyword),
            "hashtags": _terms([tag.replace(" ", ",") for tag in hashtag or ()]),
            "area": circle or None,
            "added_at": datetime.now(UTC),
            "closed": False,
        },
        may_be_new=True,
    )
    say(f"{'Replaced' if earlier else 'Added'} {_describe(rule)}")


@app.command("list")
def list_events(as_json: JsonOption = False) -> None:
    """Show the defined events."""
    settings = Settings()
    with ControlTable(settings, settings.topics.events) as table:
        for _, rule in sorted(table.rows.items()):
            print_json(rule) if as_json else print(_describe(rule))
    if not table.rows:
        say("No event is defined. `events add` defines one.")


@app.command()
def watch(event: EventArgument, add: AddOption = None, remove: RemoveOption = None) -> None:
    """Show or change an event's watchlist. A post with one of its terms is a story at any level."""
    _edit_list(event, "watchlist", add, remove)


@app.command()
def categories(event: EventArgument, add: AddOption = None, remove: RemoveOption = None) -> None:
    """Show or change the categories that analysts can give an event's posts."""
    _edit_list(event, "categories", add, remove)


@app.command()
def close(event: EventArgument) -> None:
    """Stop matching posts to an event. Its topics and model stay."""
    _change(event, lambda _: {"closed": True})
    say(
        f"Closed {event}. Connectors no longer collect posts for it. Its stories expire after "
        f"{Settings().retention_hours:g} hours, so export it before then."
    )


@app.command()
def reopen(event: EventArgument) -> None:
    """Open a closed event again, with the rule that it had."""
    rule, _ = _change(event, lambda _: {"closed": False})
    say(f"Opened {_describe(rule)}")


def _edit_list(event: str, name: str, add: Terms, remove: Terms) -> None:
    def fields(rule: EventRule | None) -> dict[str, Any]:
        terms = edited(getattr(rule, name, ()), _terms(add), _terms(remove))
        return {name: terms} if add or remove else {}

    rule, _ = _change(event, fields)
    for term in getattr(rule, name):
        print(printable(term))


def _change(
    event: str, fields: Callable[[EventRule | None], dict[str, Any]], may_be_new: bool = False
) -> tuple[EventRule, EventRule | None]:
    """Returns the rule as it is now, and as it was."""
    settings = Settings()
    topics = settings.topics
    messages = chain.from_iterable(replay(settings, topics.events))
    earlier = dict(read_rules(topics, messages)).get(event)
    is_known = earlier or may_be_new
    if not is_known and event not in map(topics.event_of, Admin(settings).partition_counts()):
        raise TriageError(f"there is no event {event}; `events list` shows those defined")
    rule = changed_rule(earlier, event, datetime.now(UTC), **(changes := fields(earlier)))
    if changes:
        Publisher(settings).publish([topics.events.message(rule)])
    return rule, earlier


def _terms(values: Terms) -> list[str]:
    terms = (
        well_formed(term).strip().lstrip("#") for value in values or () for term in value.split(",")
    )
    return list(dict.fromkeys(filter(None, terms)))


def _describe(rule: EventRule) -> str:
    parts = [*rule.keywords, *(f"#{tag}" for tag in rule.hashtags)]
    parts += [str(rule.area)] if rule.area else []
    terms = "; ".join(parts) or "only posts that name it"
    lists = {"watching": rule.watchlist, "categories": rule.categories}
    terms += "".join(f" ({name}: {'; '.join(held)})" for name, held in lists.items() if held)
    return printable(f"{rule.event}{' (closed)' * rule.closed}: {terms}")
