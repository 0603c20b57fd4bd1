"""The control topics that are tables of records."""

from ..schemas.events import EventRule
from ..schemas.learning import EventDecisions, EventModels, EventSuggestions
from ..schemas.settings import Settings
from .control import ControlTable


def promotions_table(settings: Settings) -> ControlTable[EventModels]:
    return ControlTable(settings, settings.topics.models, EventModels, lambda key: "/" not in key)


def decisions_table(settings: Settings) -> ControlTable[EventDecisions]:
    return ControlTable(
        settings, settings.topics.models, EventDecisions, lambda key: key.endswith("/decisions")
    )


def suggestions_table(settings: Settings) -> ControlTable[EventSuggestions]:
    return ControlTable(settings, settings.topics.suggestions, EventSuggestions)


def events_table(settings: Settings) -> ControlTable[EventRule]:
    return ControlTable(settings, settings.topics.events, EventRule)
