"""Makes the list of words that are seldom a name.

python -m crisis_triage.training.ordinary_words DATA_FOLDER"""

import re
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from ..support.vocabulary import ORDINARY_WORDS
from .data.research import read_crisislex_file

_LEAST_SOURCES = 3  # a place is seldom in more than one or two events
_UNREAD = re.compile(r"http\S+|[#@]\w+")
_INNER_WORD = re.compile(r"(?<=\w )[^\W\d_]{2,}")  # a sentence's first word has a capital anyway


def ordinary_words(texts: Iterable[tuple[str, str]]) -> list[str]:
    """Those that several sources write in lower case, and at least half as often as with a capital.
    Each text comes after its source."""
    sources, lower, capitalised = defaultdict(set), Counter(), Counter()
    for source, whole in texts:
        text = _UNREAD.sub("", whole)
        for word in () if text.islower() else set(_INNER_WORD.findall(text)):
            if word.islower():
                lower[word] += 1
                sources[word].add(source)
            elif word.istitle():
                capitalised[word.lower()] += 1
    common = (word for word in lower if len(sources[word]) >= _LEAST_SOURCES)
    return sorted(word for word in common if 2 * lower[word] >= capitalised[word])


def _texts(data: Path) -> Iterator[tuple[str, str]]:
    """A source is an event, or a kind of post in one of the supplement's languages."""
    decode = msgspec.json.Decoder().decode_lines
    for row in decode((data / "trecis/train.jsonl").read_bytes()):
        yield row["event"], row["text"]
    for path in (data / "crisislex").glob("*tweets_labeled.csv"):
        yield from ((path.stem, post.text) for post in read_crisislex_file(path))
    for path in Path(__file__).with_name("supplement").glob("*.jsonl"):
        for row in decode(path.read_bytes()):
            yield f"{path.stem} {row['kind']}", row["text"]


if __name__ == "__main__":
    ORDINARY_WORDS.write_text("\n".join(ordinary_words(_texts(Path(sys.argv[1])))) + "\n", "utf-8")
