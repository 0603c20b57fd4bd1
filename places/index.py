"""A gazetteer's places by name, packed so that they are looked up without being loaded."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from enum import IntEnum
from mmap import mmap
from typing import NamedTuple
from zlib import adler32, crc32

import msgspec

from ..schemas.records import Location, PlaceKind

# Part of an index's file name. Raise it with any change to what an index holds, or to `name_key`.
VERSION = 2


class Entry(msgspec.Struct, frozen=True, array_like=True, gc=False):
    """A place in a gazetteer."""

    name: str
    kind: PlaceKind | None  # a team's file may not say
    country: str | None
    lat: float
    lon: float
    radius_km: float = 0  # how far it reaches from that point
    population: int = 0
    # GeoNames' codes, as in "US.TX.201.": a region's own, or those of the region that it lies in.
    codes: str = ""
    is_street: bool = False  # of a site

    @property
    def point(self) -> Location:
        return Location(self.lat, self.lon)

    @property
    def is_coarse(self) -> bool:
        return self.kind in ("region", "country")

    def holds(self, other: "Entry") -> bool:
        if self.is_coarse and self.codes and other.codes:
            return other.codes.startswith(self.codes)
        return self.point.km_to(other.point) <= self.radius_km


class Naming(IntEnum):
    """What a name is to its place."""

    MAIN = 0
    OTHER = 1
    CODE = 2  # such as TX; or, with a dot or a space, a key by which only we look it up


class Named(NamedTuple):
    """An entry with the keys of its names, the main one first."""

    entry: Entry
    keys: Iterable[str]
    codes: Iterable[str] = ()
    first_words: Iterable[str] = ()  # of the names to look for in every text


class _Packed(msgspec.Struct):
    hashes: memoryview  # of the keys, in order
    targets: memoryview  # for each, 4 times its entry's number, plus its Naming
    offsets: memoryview  # of each entry, and of their end
    entries: memoryview
    first_words: set[str]
    problems: list[str]


class Index:
    """Reads what `pack` wrote. Processes that map one file share its memory."""

    def __init__(self, packed: bytes | mmap) -> None:
        parts = msgspec.msgpack.decode(packed, type=_Packed)
        self._hashes, self._targets = parts.hashes.cast("Q"), parts.targets.cast("I")
        self._offsets, self._entries = parts.offsets.cast("I"), parts.entries
        self.first_words = parts.first_words
        self.problems = parts.problems  # the rows of its file that were left out, and why
        self._decode = msgspec.msgpack.Decoder(Entry).decode

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def find(self, key: str) -> Iterator[tuple[Entry, Naming]]:
        at = bisect_left(self._hashes, wanted := _hash(key))
        while at < len(self._hashes) and self._hashes[at] == wanted:
            number, naming = divmod(self._targets[at], 4)
            start, end = self._offsets[number : number + 2]
            yield self._decode(self._entries[start:end]), Naming(naming)
            at += 1


def pack(places: Iterable[Named], problems: list[str]) -> bytes:
    """Reading `places` may add to `problems`."""
    import numpy as np  # here, as reading needs none

    hashes, targets, offsets, entries = array("Q"), array("I"), array("I", [0]), bytearray()
    encoder, first_words = msgspec.msgpack.Encoder(), set[str]()
    for number, (entry, keys, codes, firsts) in enumerate(places):
        first_words.update(firsts)
        encoder.encode_into(entry, entries, -1)
        offsets.append(len(entries))
        if distinct := [key for key in dict.fromkeys(keys) if key]:
            hashes.extend(map(_hash, distinct))
            targets.extend([4 * number] + [4 * number + 1] * (len(distinct) - 1))
        for code in codes:
            hashes.append(_hash(code))
            targets.append(4 * number + Naming.CODE)
    order = np.argsort(hashes, stable=True)
    by_hash, by_target = (np.asarray(column)[order].data for column in (hashes, targets))
    return encoder.encode(
        _Packed(by_hash, by_target, memoryview(offsets), memoryview(entries), first_words, problems)
    )


def _hash(key: str) -> int:
    """Two checksums are several times quicker than one digest, which counts over a million keys."""
    encoded = key.encode()
    return crc32(encoded) << 32 | adler32(encoded)
