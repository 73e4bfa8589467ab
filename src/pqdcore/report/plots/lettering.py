"""Users' names in a picture: plain text, in fonts that can show them."""

from functools import cache

from pqdcore.report.wording import printable

FALLBACKS = (
    "Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "Hiragino Sans GB",
    "WenQuanYi Micro Hei", "WenQuanYi Zen Hei", "Malgun Gothic", "Arial Unicode MS", "Droid Sans Fallback",
)  # fmt: skip


def families() -> tuple[str, ...]:
    """The user's fonts, then those installed that add Chinese, Japanese and Korean."""
    from matplotlib import font_manager, rcParams

    installed = {font.name for font in font_manager.fontManager.ttflist}
    return (*rcParams["font.family"], "DejaVu Sans", *(name for name in FALLBACKS if name in installed))


def legible(name: str, longest: int = 40) -> str:
    """The name without control codes, cut in the middle if long, with a box for what no font can show."""
    text = printable(name)
    if len(text) > longest:
        text = f"{text[: longest // 2]}…{text[1 - longest // 2 :]}"
    if text.isascii():
        return text
    known = _characters(families())
    return "".join(char if ord(char) in known else "□" for char in text)


@cache
def _characters(names: tuple[str, ...]) -> frozenset[int]:
    from matplotlib.font_manager import FontProperties, findfont, get_font

    fonts = (get_font(findfont(FontProperties(family=[name]))) for name in names)
    return frozenset(code for font in fonts for code in font.get_charmap())
