"""A site file: nominals, channels and thresholds for the recordings of an archive, in TOML."""

import os
import tomllib
import unicodedata
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from pqdcore._utils.checks import per_channel, require_positive
from pqdcore.detect.criteria import as_thresholds
from pqdcore.errors import PQDError

SELECTORS = ("station", "path")
OPTIONS = ("nominal", "frequency", "channels", "thresholds", "lamp")


@dataclass(frozen=True)
class Site:
    """Entries that each give some options of `analyze` for the recordings that they match."""

    entries: tuple[dict[str, Any], ...]

    def options(self, path: str, station: str) -> dict[str, Any]:
        """Those for one recording. A later entry overrides an earlier one, a threshold at a time."""
        found: dict[str, Any] = {}
        for entry in self.entries:
            where = _folded(os.path.abspath(path).replace(os.sep, "/"))
            pattern = _folded(entry.get("path", "*")).replace("\\", "/").removeprefix("./").strip("/")
            # A pattern may begin at any folder, and one that names a folder takes all below it.
            in_place = fnmatch(f"/{where}/", f"*/{pattern}/*") or fnmatch(f"/{where}", f"*/{pattern}#*")
            if in_place and fnmatch(_folded(station.strip()), _folded(entry.get("station", "*").strip())):
                thresholds = found.get("thresholds", {}) | entry.get("thresholds", {})
                found |= {name: entry[name] for name in OPTIONS if name in entry} | {"thresholds": thresholds}
        return found


def as_site(site: Site | str | os.PathLike[str] | None) -> Site:
    """What a `site=` option stands for."""
    if site is None or isinstance(site, Site):
        return site or Site(())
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


def _folded(text: str) -> str:
    """Without case, and with each accent joined to its letter: macOS stores the two apart."""
    return unicodedata.normalize("NFC", text.casefold())


def _lower(table: dict[str, Any]) -> dict[str, Any]:
    return {key.lower(): _lower(value) if isinstance(value, dict) else value for key, value in table.items()}


def _checked(entry: dict[str, Any]) -> dict[str, Any]:
    """Refuse at once what would otherwise fail on each file of the archive."""
    if unknown := entry.keys() - {*SELECTORS, *OPTIONS}:
        raise PQDError(f"{min(unknown)!r} is unknown; give {', '.join(SELECTORS + OPTIONS)}")
    if wrong := [name for name in SELECTORS if not isinstance(entry.get(name, ""), str)]:
        raise PQDError(f"{wrong[0]} is {entry[wrong[0]]!r}; give text in quotes")
    if "nominal" in entry:
        per_channel(entry["nominal"])
    if "frequency" in entry:
        require_positive("the frequency", entry["frequency"])
    as_thresholds(entry.get("thresholds"))
    if "channels" in entry:
        given = entry["channels"]
        # As on the command line, numbers count from 1.
        names = given if isinstance(given, list) else str(given).split(",")
        entry = entry | {"channels": [str(name).strip() for name in names]}
    return entry
