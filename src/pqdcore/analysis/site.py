"""A site file: the options, wiring, clocks and lines for the files of an archive, in TOML."""

import cmath
import math
import os
import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

from pqdcore._utils.checks import checked_nominal, require_positive
from pqdcore.circuit import Bay
from pqdcore.detect.criteria import as_thresholds
from pqdcore.errors import PQDError, some
from pqdcore.event import clock_offset_in_words
from pqdcore.line import Line, LineEnd
from pqdcore.measure.base import require_carrier
from pqdcore.measure.flicker import require_lamp
from pqdcore.survey.stated import WIRING_KEYS, StatedWiring

SELECTORS = ("station", "path")
OPTIONS = ("nominal", "frequency", "channels", "thresholds", "lamp", "signalling", *WIRING_KEYS)
OTHER_KEYS = ("clock_offset", "columns")
LINE_KEYS = ("name", "length_km", "z1", "z0", "b1", "ends")
END_KEYS = (*SELECTORS, "bay", "name")
CLOCK_OFFSET = re.compile(r"([-+]?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
REACTANCE_OHMS_PER_KM = (0.05, 1.5)  # A cable has about 0.1, and an overhead line 0.25 to 0.5.
MAX_SIEMENS_PER_KM = 5e-4  # A large cable has a third of this.
MAX_NAMED_ENTRIES = 10  # A note that lists more would bury the others.

Entry = dict[str, Any]


class StatedEnd(NamedTuple):
    """One end of a line, and the pattern of its bay. That is empty if the site file names none."""

    end: LineEnd
    bay: str

    def is_of(self, bay: Bay) -> bool:
        return any(_fits(name, self.bay or "*") for name in (bay.name, *bay.channels))


@dataclass(frozen=True)
class Site:
    """Entries that each give some options of `analyze` for the recordings that they match."""

    entries: tuple[Entry, ...] = ()
    used: frozenset[int] = frozenset()
    """The entries that other files of the same run have matched."""

    @property
    def has_thresholds(self) -> bool:
        return any("thresholds" in entry for entry in self.entries)

    @property
    def has_lines(self) -> bool:
        return any("end" in entry for entry in self.entries)

    def matching(self, path: str, station: str) -> list[int]:
        """The indices of the entries that apply to one recording."""
        return [index for index, entry in enumerate(self.entries) if _matches(entry, path, station)]

    def options(self, path: str, station: str) -> dict[str, Any]:
        """Those for one recording. A later entry overrides an earlier one, a threshold at a time."""
        found: dict[str, Any] = {}
        for index in self.matching(path, station):
            entry = self.entries[index]
            thresholds = found.get("thresholds", {}) | entry.get("thresholds", {})
            found |= {name: entry[name] for name in OPTIONS if name in entry}
            found["thresholds"] = thresholds
        return found

    def clock_offset(self, path: str, station: str) -> timedelta:
        """By how much a recorder's clock is ahead."""
        stated = [self.entries[index].get("clock_offset") for index in self.matching(path, station)]
        return next((offset for offset in reversed(stated) if offset is not None), timedelta())

    def line_ends(self, path: str, station: str) -> list[StatedEnd]:
        """Those at which a recording was made."""
        entries = (self.entries[index] for index in self.matching(path, station))
        return [entry["end"] for entry in entries if "end" in entry]

    def column(self, path: str, station: str, name: str) -> str:
        """What a trend file's column holds, in words. The last pattern that fits its name counts."""
        found = ""
        for entry in self.entries:
            if "columns" in entry and _matches(entry, path, station):
                for pattern, statement in entry["columns"].items():
                    if _fits(name.strip(" '"), pattern.strip(" '")):
                        found = statement
        return found

    def notes(self, matched: Collection[int]) -> list[str]:
        """Name the entries that are not among those `matched`, since a misspelt one would go unnoticed."""
        matched = {*matched, *self.used}
        unused = [_described(entry) for index, entry in enumerate(self.entries) if index not in matched]
        # The options at the top of the file select nothing, and are for every recording.
        unused = list(filter(None, unused))
        if not unused:
            return []
        return [f"no recording matches the site file's entry for {some(unused, MAX_NAMED_ENTRIES)}"]


def as_site(site: Site | str | os.PathLike[str] | None) -> Site:
    """What a `site=` option stands for."""
    if site is None or isinstance(site, Site):
        return site or Site()
    import tomllib  # Most runs have no site file.

    try:
        everywhere = _lower(tomllib.loads(Path(site).read_text("utf-8-sig")))
        entries = _tables(everywhere.pop("site", []), "begin each entry with [[site]], in double brackets")
        lines = _tables(everywhere.pop("line", []), "begin each line with [[line]], in double brackets")
        ends = [end for line in lines for end in _ends_of(line)]
        return Site((*map(_checked, [everywhere, *entries]), *ends))
    except OSError as error:
        raise PQDError(f"cannot read the site file {site}: {error.strerror}; check the path") from error
    except UnicodeError as error:
        raise PQDError(f"the site file {site} is not in UTF-8, as TOML must be; save it so") from error
    except (OverflowError, TypeError, ValueError) as error:
        raise PQDError(f"the site file {site}: {error}") from error


def corrected_clock_note(seconds: float) -> str:
    return (
        f"the site file says that its clock is {clock_offset_in_words(seconds)}, so its times are corrected"
    )


def _tables(given: object, remedy: str) -> list[Entry]:
    if not isinstance(given, list) or not all(isinstance(entry, dict) for entry in given):
        raise PQDError(remedy)
    return list(map(_lower, given))


def _matches(entry: Entry, path: str, station: str) -> bool:
    if not _fits(station.strip(), entry.get("station", "*").strip()):
        return False
    where = os.path.abspath(path).replace(os.sep, "/")
    pattern = entry.get("path", "*").replace("\\", "/").removeprefix("./").strip("/")
    # A pattern may begin at any folder, and one that names a folder takes all below it.
    return _fits(f"/{where}/", f"*/{pattern}/*") or _fits(f"/{where}", f"*/{pattern}#*")


def _fits(text: str, pattern: str) -> bool:
    """Only * and ? are wildcards, since names such as "North [A]" hold brackets."""
    return fnmatchcase(_folded(text), _folded(pattern).replace("[", "[[]"))


def _folded(text: str) -> str:
    """Without case, and with each accent joined to its letter: macOS stores the two apart."""
    return unicodedata.normalize("NFC", text.casefold())


def _described(entry: Entry) -> str:
    return " with ".join(f'{name} "{entry[name]}"' for name in SELECTORS if name in entry)


def _lower(table: dict[str, Any]) -> dict[str, Any]:
    """The same entry with its keys in lower case. The keys of `nominal` are channels' names, and stay."""
    table = {key.lower(): value for key, value in table.items()}
    if isinstance(table.get("thresholds"), dict):
        table["thresholds"] = _lower(table["thresholds"])
    return table


def _checked(entry: Entry) -> Entry:
    """Refuse at once what would otherwise fail on each file of the archive."""
    _require_keys(entry, SELECTORS + OPTIONS + OTHER_KEYS, SELECTORS)
    if "clock_offset" in entry:
        entry = entry | {"clock_offset": _clock_offset(entry["clock_offset"])}
    checked_nominal(entry.get("nominal"))
    as_thresholds(entry.get("thresholds"))
    require_lamp(entry.get("lamp"))
    require_carrier(entry.get("signalling"))
    StatedWiring.of(entry)
    if "frequency" in entry:
        require_positive("the frequency", entry["frequency"])
    if "columns" in entry:
        _check_columns(entry["columns"])
    if "channels" in entry:
        given = entry["channels"]
        # As on the command line, numbers count from 1.
        names = given if isinstance(given, list) else str(given).split(",")
        entry = entry | {"channels": [str(name).strip() for name in names]}
    return entry


def _require_keys(entry: Entry, known: tuple[str, ...], texts: tuple[str, ...]) -> None:
    if unknown := entry.keys() - known:
        raise PQDError(f"{min(unknown)!r} is unknown; give {', '.join(known)}")
    if wrong := [name for name in texts if not isinstance(entry.get(name, ""), str)]:
        raise PQDError(f"{wrong[0]} is {entry[wrong[0]]!r}; give text in quotes")


def _clock_offset(given: object) -> timedelta:
    """A bare number is refused, since it could be hours as well as seconds."""
    match = CLOCK_OFFSET.fullmatch(given.strip()) if isinstance(given, str) else None
    if not match:
        raise PQDError(f'clock_offset is {given!r}; give it in quotes, as "+03:00" or "-00:00:00.81"')
    sign, hours, minutes, seconds = match.groups()
    offset = timedelta(hours=int(hours), minutes=int(minutes), seconds=float(seconds or 0))
    return -offset if sign == "-" else offset


def _ends_of(stated: Entry) -> list[Entry]:
    """An entry for each end of a line. It selects recordings as the others do."""
    _require_keys(stated, LINE_KEYS, ("name",))
    if lacking := [key for key in ("length_km", "z1", "z0", "ends") if key not in stated]:
        raise PQDError(f"a line lacks {lacking[0]}; give length_km, z1, z0 and ends")
    remedy = 'give a line one end or two, as in ends = [{ station = "North" }, { station = "South" }]'
    ends = _tables(stated["ends"], remedy)
    if len(ends) not in (1, 2) or not all(end.keys() & SELECTORS for end in ends):
        raise PQDError(remedy)
    for end in ends:
        _require_keys(end, END_KEYS, END_KEYS)
    names = tuple((end.get("name") or end.get("station") or end["path"]).strip("*/ ") for end in ends)
    name = stated.get("name") or f"line {'-'.join(names)}"
    line = Line(stated["length_km"], _ohms(stated, "z1"), _ohms(stated, "z0"), stated.get("b1"), name)
    _require_plausible(line)
    return [
        {key: end[key] for key in SELECTORS if key in end}
        | {"end": StatedEnd(LineEnd(line, names, number), end.get("bay", ""))}
        for number, end in enumerate(ends)
    ]


def _ohms(stated: Entry, key: str) -> complex:
    """A list is refused, since two numbers may be a size and an angle as well as R and X."""
    text = str(stated[key]).replace(" ", "").removesuffix("\N{DEGREE SIGN}")
    size, *degrees = re.split("[@\N{ANGLE}]", text)
    with suppress(ValueError):
        if degrees:
            return cmath.rect(float(size), math.radians(float(degrees[0])))
        return complex(re.sub(r"j([\d.]+)$", r"\1j", text))
    raise PQDError(f'{key} is {stated[key]!r}; give ohms in quotes, as "9.5 + 29.1j" or "30.6 @ 71.9"')


def _require_plausible(line: Line) -> None:
    """Data sheets give ohms and microsiemens for each km, and relays hold secondary ohms."""
    low, high = REACTANCE_OHMS_PER_KM
    if not low <= line.z1.imag / line.length_km <= high:
        raise PQDError(
            f"z1 of {line.name} has {line.z1.imag / line.length_km:.2g} ohms a km, which no line has; "
            "give primary ohms for the whole length"
        )
    if (line.b1 or 0) / line.length_km > MAX_SIEMENS_PER_KM:
        raise PQDError(f"b1 of {line.name} is {line.b1:g}, which no line has; give siemens, as in 0.0002")


def _check_columns(columns: object) -> None:
    from pqdcore.trends.meanings import is_understood  # Only trend files need the vocabulary.

    example = 'as in columns = { "CH1" = "voltage L1 rms", "THD L1" = "current", "Aux" = "unused" }'
    if not isinstance(columns, dict):
        raise PQDError(f"columns is {columns!r}; say what each holds, {example}")
    for name, statement in columns.items():
        if not isinstance(statement, str) or not is_understood(statement):
            raise PQDError(f"{statement!r}, for the column {name!r}, is not understood; write it {example}")
