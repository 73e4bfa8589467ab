"""The verdict of a standard."""

from xml.etree.ElementTree import Element

from pqdcore.report import verdict
from pqdcore.report.page.markup import note, tag
from pqdcore.report.page.table import Cell, sortable
from pqdcore.standards import Assessment, Check

STYLES = {False: "failed", None: "unjudged", True: "passed"}


def section(assessment: Assessment, folder: str) -> Element:
    """The verdict and the checks of an `assessment`. Names omit `folder`."""
    several = len({check.source for check in assessment.checks}) > 1
    columns = {"Recording": "name"} if several else {}
    columns |= {title: "number" if title in verdict.NUMBERS else "" for title in verdict.HEADINGS}

    def texts(check: Check) -> list[str]:
        return [check.source.removeprefix(folder)] * several + verdict.cells(check)

    def row(name: str, cells: list[str], style: str | None = None) -> Element:
        pairs = zip(cells, columns.values(), strict=True)
        return tag("tr", *(tag(name, text, class_=own or None) for text, own in pairs), class_=style)

    def with_numbers(check: Check) -> list[Cell]:
        """What has not been judged sorts lowest."""
        *words, value, limit, margin, result = texts(check)
        found, left = (float("-inf"),) * 2 if check.passed is None else (check.value, check.margin)
        return [*words, (found, value), (check.limit, limit), (left, margin), result]

    body = [row("td", texts(check), STYLES[check.passed]) for check in verdict.leading(assessment)]
    parts = [
        tag("p", verdict.headline(assessment), class_=f"headline {STYLES[assessment.passed]}"),
        tag("p", verdict.summary(assessment)),
        tag("table", tag("thead", row("th", list(columns))), tag("tbody", *body), id="verdict-table"),
    ]
    if others := verdict.others(assessment):
        table = sortable("check-table", columns, [with_numbers(one) for one in verdict.ordered(assessment)])
        parts.append(tag("details", tag("summary", f"Other checks: {others}", tag("u", "Show all")), table))
    notes = map(note, [verdict.MARGIN_NOTE, *verdict.notes(assessment)])
    return tag("section", tag("h2", "Verdict"), *parts, *notes, id="verdict")
