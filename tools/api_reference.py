"""The reference of the Python API, as Markdown pages.

Griffe reads the annotations and the docstrings. The defaults are those of the running package.
mkdocstrings would give all the parameters of one description the first one's type and default.
"""

import inspect
import pkgutil
import pprint
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from itertools import groupby
from typing import Any

import griffe

from manual import PAGES, ROOT

# Each page has a title, and the packages whose names it describes.
PACKAGE_PAGES = {
    "api.md": ("Python: analysis", ["pqdcore"]),
    "api-learn.md": ("Python: estimators", ["pqdcore.learn", "pqdcore.learn.evaluation"]),
    "api-synth.md": ("Python: synthetic data", ["pqdcore.synth"]),
    "api-report.md": ("Python: pages and plots", ["pqdcore.report", "pqdcore.report.plots"]),
}
TYPES_PAGE = "api-types.md"
TYPES_OPENING = "# Python: other types\n\nResults hold these types. You rarely need to import one."
LINE_WIDTH = 88  # So many characters fit in the theme's block of code.

_MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in PAGES)
_MANUAL_CODE = "\n".join(re.findall(r"```.*?```|`[^`\n]+`", _MANUAL, re.DOTALL))
_CALLED_BY_THE_MANUAL = set(re.findall(r"(\w+)\(", _MANUAL_CODE))
_NAMED_BY_THE_MANUAL = _CALLED_BY_THE_MANUAL | set(re.findall(r"[`.](\w+)", _MANUAL_CODE))


@dataclass
class Entry:
    """One name of the reference. `source` is its definition, and `value` is the running object."""

    path: str
    page: str
    source: Any
    value: Any

    @property
    def name(self) -> str:
        return self.path.rpartition(".")[2]

    def link(self, text: str) -> str:
        return f"[{text}]({self.page}#{self.path})"


class Reference:
    """It describes what the packages offer, what the manual imports, and each class that these mention."""

    def __init__(self) -> None:
        package = griffe.load("pqdcore", search_paths=[ROOT / "src"], allow_inspection=False)
        self._modules = package.modules_collection
        self.entries: list[Entry] = []
        for page in PACKAGE_PAGES:
            for path in _public_names(page):
                self._add(path, page)

    def pages(self) -> dict[str, str]:
        """The Markdown of each page, by its file's name."""
        # Describing an entry adds the classes that it mentions, so the list grows during this loop.
        texts = {entry.path: "\n\n".join(self._describe(entry)) for entry in self.entries}
        blocks = {page: [self._opening(page)] for page in PACKAGE_PAGES} | {TYPES_PAGE: [TYPES_OPENING]}
        for entry in self.entries:
            heading = f"## {entry.name} {{#{entry.path}}}"
            blocks[entry.page] += [heading, self._with_links(texts[entry.path], entry)]
        return {page: "\n\n".join(parts) for page, parts in blocks.items()}

    def _add(self, path: str, page: str) -> None:
        value = pkgutil.resolve_name(path)
        if inspect.ismodule(value) or self._entry_of(value):
            return
        source = _definition(self._modules[path])
        if not source.is_function or _is_for_users(source):
            self.entries.append(Entry(path, page, source, value))

    def _entry_of(self, value: object) -> Entry | None:
        return next((entry for entry in self.entries if entry.value is value), None)

    def _opening(self, page: str) -> str:
        """The title and the package's docstring, in which a map of names becomes lists of links."""
        title, modules = PACKAGE_PAGES[page]
        links = {entry.name: entry.link(f"`{entry.name}`") for entry in self.entries if entry.page == page}
        for other, (_, packages) in PACKAGE_PAGES.items():
            name = packages[0].removeprefix(f"{modules[0]}.")
            links[name] = f"[`{name}`]({other})"

        def as_item(line: re.Match[str]) -> str:
            name, text = line.groups()
            # In the text, a name has a capital or an underscore. Others are plain words.
            text = re.sub(r"\w*[A-Z_]\w*", lambda word: links.get(word[0], word[0]), text)
            return f"- {links[name]}: {text}"

        text = inspect.getdoc(import_module(modules[0])) or ""
        text = re.sub(r"^(\S.*)\n(?= {4})", r"**\1**\n\n", text, flags=re.MULTILINE)
        text = re.sub(r"^ {4}(\w+) +(.+)", as_item, text, flags=re.MULTILINE)
        return f"# {title}\n\n{text}"

    def _with_links(self, text: str, own: Entry) -> str:
        """Link each other class that the text names in backticks, or in a type."""
        classes = {entry.name: entry for entry in self.entries if entry.source.is_class and entry is not own}

        def linked(name: re.Match[str]) -> str:
            entry = classes.get(name[0].strip("`"))
            return entry.link(name[0]) if entry else name[0]

        text = re.sub(r"`\w+`", linked, text)
        return re.sub(r"<em>.*?</em>", lambda words: re.sub(r"\w+", linked, words[0]), text)

    def _describe(self, entry: Entry) -> Iterator[str]:
        kind = type(entry.value)
        if entry.source.is_function:
            yield from self._function(entry.path, entry.source, entry.value)
        elif entry.source.is_class:
            yield from self._class(entry.path, entry.source, entry.value)
        elif kind.__module__.startswith("pqdcore"):
            # An object of one of our classes is known by what it can do.
            yield from self._class(entry.path, self._modules[f"{kind.__module__}.{kind.__name__}"], kind)
        else:
            yield _docstring(entry.source)
            yield _code(f">>> {entry.path}\n{pprint.pformat(entry.value, width=LINE_WIDTH, compact=True)}")

    def _function(self, name: str, source: Any, function: Any) -> Iterator[str]:
        yield self._signature(name, function)
        sections = _sections(function)
        result = self._type(source.returns)
        kinds = [section.kind for section in sections]
        if "returns" not in kinds and result not in ("", "None", "Self"):
            returns = griffe.DocstringReturn("", annotation=result, description="")
            place = sum(kind in ("text", "parameters") for kind in kinds)
            sections.insert(place, griffe.DocstringSectionReturns([returns]))
        for section in sections:
            yield self._section(section, source, function)

    def _class(self, path: str, source: Any, kind: Any) -> Iterator[str]:
        sections = _sections(kind)
        if _items(sections, "parameters") or kind.__name__ in _CALLED_BY_THE_MANUAL:
            yield self._signature(path, kind)
        else:
            yield _code(path)

        yield from (
            self._section(one, source, kind) for one in sections if one.kind in ("text", "parameters")
        )

        members = self._own_members(source, kind)
        items = list(self._attributes(sections, members))
        if items:
            yield _list("Attributes", items)

        shown = ("text", "parameters", "attributes")
        yield from (self._section(one, source, kind) for one in sections if one.kind not in shown)

        for name, member in members.items():
            if member.is_function and _is_for_users(member):
                yield f"### {name} {{#{path}.{name}}}"
                yield from self._function(f"{path.rpartition('.')[2]}.{name}", member, getattr(kind, name))

    def _own_members(self, source: Any, kind: Any) -> dict[str, Any]:
        """The public members, without those that the entry of a base class describes."""
        bases = [entry for entry in map(self._entry_of, kind.__mro__[1:]) if entry]
        members = source.members if bases else source.all_members
        return {name: _definition(member) for name, member in members.items() if not name.startswith("_")}

    def _attributes(self, sections: list[Any], members: dict[str, Any]) -> Iterator[str]:
        """First those that the class's docstring describes, and then the other fields and properties."""
        others = {name: member for name, member in members.items() if member.is_attribute}
        parameters = {item.name for item in _items(sections, "parameters")}
        for item in _items(sections, "attributes"):
            names = item.name.split(", ")
            annotations = [others.pop(name).annotation for name in names if name in others]
            yield _item(names, item.annotation or self._common_type(annotations), item.description)
        for name, member in others.items():
            is_wanted = "property" not in member.labels or name in _NAMED_BY_THE_MANUAL
            if member.docstring or (is_wanted and name not in parameters):
                yield _item([name], self._type(member.annotation), _docstring(member))

    def _section(self, section: Any, source: Any, function: Any) -> str:
        match section.kind:
            case "text":
                return section.value
            case "parameters":
                return _list("Parameters", list(self._parameters(section.value, source, function)))
            case "returns" | "raises":
                results = [
                    f"{_emphasized(item.annotation)}: {item.description}".removesuffix(": ")
                    for item in section.value
                ]
                return f"**{section.kind.value.capitalize()}** {' '.join(results)}"
            case "examples":
                return "\n\n".join(
                    _code(text) if kind == "examples" else text for kind, text in section.value
                )
            case "admonition":
                return section.value.description
        raise ValueError(f"{source.path} has a section of an unknown kind: {section.kind.value}")

    def _parameters(self, items: list[Any], source: Any, function: Any) -> Iterator[str]:
        """Parameters that share a description stay together. Each shows its own default."""
        running = inspect.signature(function).parameters
        for (stated, text), group in groupby(items, lambda item: (item.annotation, item.description)):
            parameters = [running[item.name.lstrip("*")] for item in group]
            named = [one.name for one in parameters if one.kind is not one.VAR_KEYWORD]
            shown = stated or self._common_type([source.parameters[name].annotation for name in named])
            yield _item([str(self._as_shown(one)) for one in parameters], shown, text)

    def _signature(self, name: str, function: Any) -> str:
        running = inspect.signature(function).parameters.values()
        signature = inspect.Signature([self._as_shown(one) for one in running if one.name != "self"])
        return _code(f"{name}{signature}")

    def _as_shown(self, parameter: inspect.Parameter) -> inspect.Parameter:
        """The parameter without its annotation. A default that has a public name is shown by that name."""
        default = parameter.default
        entry = self._entry_of(default)
        if entry:
            default = _Name(entry.name)
        elif inspect.isclass(default) and default is not parameter.empty:
            default = _Name(default.__name__)
        return parameter.replace(annotation=parameter.empty, default=default)

    def _common_type(self, annotations: list[Any]) -> str:
        """The type that all of them have. It is empty if they differ."""
        is_common = len(set(map(str, annotations))) == 1
        return self._type(annotations[0]) if is_common else ""

    def _type(self, annotation: Any) -> str:
        """An annotation in full, with our aliases spelt out. Each of our classes in it gains an entry."""
        if not isinstance(annotation, griffe.Expr):
            return annotation or ""
        return "".join(map(self._word, annotation.iterate(flat=True)))

    def _word(self, word: Any) -> str:
        if not isinstance(word, griffe.ExprName) or not word.canonical_path.startswith("pqdcore."):
            return str(word)
        source = _definition(self._modules[word.canonical_path])
        if source.is_attribute:
            return self._type(source.value)
        self._add(source.path, TYPES_PAGE)
        return source.name


class _Name(str):
    """A name that a signature prints without quotes."""

    def __repr__(self) -> str:
        return str(self)


def _public_names(page: str) -> list[str]:
    """Those of the package's map come first, in its order. Then come functions, classes and constants."""
    _, modules = PACKAGE_PAGES[page]
    paths = [f"{module}.{name}" for module in modules for name in import_module(module).__all__]
    paths += [path for path in _imported_by_the_manual() if _page_of(path) == page]
    lines = re.findall(r"^ {4}.+", inspect.getdoc(import_module(modules[0])) or "", re.MULTILINE)
    words = re.findall(r"\w+", " ".join(lines))

    def rank(path: str) -> tuple[int, bool, bool]:
        name = path.rpartition(".")[2]
        mentions = [place for place, word in enumerate(words) if word in (name, f"{name}s")]
        return min(mentions, default=len(words)), not name.islower(), name.isupper()

    return sorted(paths, key=rank)


def _imported_by_the_manual() -> Iterator[str]:
    for module, names in re.findall(r"^from (pqdcore\S*) import (.+)", _MANUAL_CODE, re.MULTILINE):
        for name in names.split(", "):
            yield f"{module}.{name}"


def _page_of(path: str) -> str:
    """The page of the nearest package that holds a name."""
    pages = {modules[0]: page for page, (_, modules) in PACKAGE_PAGES.items()}
    return pages[max((package for package in pages if path.startswith(f"{package}.")), key=len)]


def _is_for_users(function: Any) -> bool:
    """Only the public API has blocks of parameters. Another function is public if the manual names it."""
    text = _docstring(function)
    return "Parameters\n---" in text or bool(text and function.name in _NAMED_BY_THE_MANUAL)


def _definition(source: Any) -> Any:
    return source.final_target if source.is_alias else source


def _docstring(source: Any) -> str:
    return source.docstring.value if source.docstring else ""


def _sections(value: Any) -> list[Any]:
    """The docstring's sections. Griffe is not told whose it is, so it fills in no type and no default."""
    return griffe.Docstring(inspect.getdoc(value) or "").parse("numpy", warnings=False)


def _items(sections: list[Any], kind: str) -> list[Any]:
    return [item for section in sections if section.kind == kind for item in section.value]


def _code(text: str) -> str:
    return f"```python\n{text}\n```"


def _emphasized(type_: str) -> str:
    escaped = re.sub(r"[][*_]", r"\\\g<0>", type_)
    return f"<em>{escaped}</em>"


def _item(names: list[str], type_: str, description: str) -> str:
    item = "- " + ", ".join(f"**`{name}`**" for name in names)
    if type_:
        item += f" {_emphasized(type_)}"
    if description:
        item += f" \N{EM DASH} {' '.join(description.split())}"
    return item


def _list(title: str, items: list[str]) -> str:
    return "\n".join([f"**{title}**", "", *items])
