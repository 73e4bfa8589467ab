"""A site file: nominals, channels, wiring, thresholds and columns for the files of an archive, in TOML."""

import os
import tomllib
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pqdcore._utils.checks import checked_nominal, require_positive
from pqdcore.detect.criteria import as_thresholds
from pqdcore.errors import PQDError, some
from pqdcore.measure.base import require_carrier
from pqdcore.measure.flicker import require_lamp
from pqdcore.survey.stated import WIRING_KEYS, StatedWiring

SELECTORS = ("station", "path")
OPTIONS = ("nominal", "frequency", "channels", "thresholds", "lamp", "signalling", *WIRING_KEYS)
TREND_OPTIONS = ("columns",)
MAX_NAMED_ENTRIES = 10  # A note that lists more would bury the others.

Entry = dict[str, Any]


@dataclass(frozen=True)
class Site:
    """Entries that each give some options of `analyze` for the recordings that they match."""

    entries: tuple[Entry, ...] = ()
    used: frozenset[int] = frozenset()
    """The entries that other files of the same run have matched."""

    @property
    def has_thresholds(self) -> bool:
        return any("thresholds" in entry for entry in self.entries)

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
    try:
        everywhere = _lower(tomllib.loads(Path(site).read_text("utf-8-sig")))
        entries = everywhere.pop("site", [])
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise PQDError("begin each entry with [[site]], in double brackets")
        return Site(tuple(_checked(_lower(entry)) for entry in [everywhere, *entries]))
    except OSError as error:
        raise PQDError(f"cannot read the site file {site}: {error.strerror}; check the path") from error
    except UnicodeError as error:
        raise PQDError(f"the site file {site} is not in UTF-8, as TOML must be; save it so") from error
    except (TypeError, ValueError) as error:
        raise PQDError(f"the site file {site}: {error}") from error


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
    if unknown := entry.keys() - {*SELECTORS, *OPTIONS, *TREND_OPTIONS}:
        raise PQDError(f"{min(unknown)!r} is unknown; give {', '.join(SELECTORS + OPTIONS + TREND_OPTIONS)}")
    if wrong := [name for name in SELECTORS if not isinstance(entry.get(name, ""), str)]:
        raise PQDError(f"{wrong[0]} is {entry[wrong[0]]!r}; give text in quotes")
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


def _check_columns(columns: object) -> None:
    from pqdcore.trends.meanings import is_understood  # Only trend files need the vocabulary.

    example = 'as in columns = { "CH1" = "voltage L1 rms", "THD L1" = "current", "Aux" = "unused" }'
    if not isinstance(columns, dict):
        raise PQDError(f"columns is {columns!r}; say what each holds, {example}")
    for name, statement in columns.items():
        if not isinstance(statement, str) or not is_understood(statement):
            raise PQDError(f"{statement!r}, for the column {name!r}, is not understood; write it {example}")
