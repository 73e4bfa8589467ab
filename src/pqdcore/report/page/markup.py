"""HTML and SVG as a tree, so that whatever is text is escaped."""

import json
from xml.etree.ElementTree import Element

from pqdcore.report.wording import printable


def tag(name: str, /, *children: Element | str | None, **attributes: str | float | None) -> Element:
    """In an attribute's name, `class_` is "class" and `stroke_width` is "stroke-width". None is left out."""
    element = Element(name)
    for key, value in attributes.items():
        if value is not None:
            text = printable(value) if isinstance(value, str) else f"{round(value, 1):g}"
            element.set(key.rstrip("_").replace("_", "-"), text)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + printable(child)
        elif child:
            element.text = (element.text or "") + printable(child)
    return element


def verbatim(name: str, code: str, **attributes: str) -> Element:
    """A script or a style, whose content is not escaped."""
    element = Element(name, attributes)
    element.text = code
    return element


def data(content: object) -> Element:
    """JSON for the script. With no "<" in it, no text can end the element."""
    text = json.dumps(content, separators=(",", ":"))
    return verbatim("script", text.replace("<", "\\u003c"), type="application/json")


def note(text: str) -> Element:
    """A paragraph of explanatory `text`."""
    return tag("p", text, class_="note")


def swatch(colour: str) -> Element:
    """A small square of a `colour`, for a legend."""
    return tag(
        "svg", tag("rect", width=10, height=10, rx=2, fill=colour), viewBox="0 0 10 10", class_="swatch"
    )
