"""The words of a column's heading. To teach a new spelling, add it to `VOCABULARY` or `PHRASES`.

Headings are matched in lower case and without accents, so the patterns are written that way.
"""
# ruff: noqa: RUF001 - The patterns hold Cyrillic letters.

import re
import unicodedata
from functools import lru_cache
from typing import Literal, NamedTuple

WordKind = Literal[
    "signal", "topic", "statistic", "phase", "against", "unit", "mark", "letter", "number", "unknown"
]


class Word(NamedTuple):
    kind: WordKind
    value: str
    """A number is its digits. A letter, or a pair such as "ab", is told from its neighbours later."""


FILLER = Word("mark", "filler")
OTHER = Word("mark", "other")
"""It makes the column some quantity that is not read, such as a peak, an angle or a percentile."""
SECOND_BEST = Word("mark", "second best")
"""The column is used only if there is none without this mark."""
BRIEF = Word("mark", "brief")
"""The heading names an interval of under 10 minutes."""
PHASE_FOLLOWS = Word("mark", "phase follows")
ORDER_FOLLOWS = Word("mark", "order follows")
WITH_L = Word("mark", "l")
"""The phase is written as L1, and not as a bare 1."""

# One run of letters may hold several of these, as "AveUthd" and "Spannungsunsymmetrie" do.
VOCABULARY: dict[Word, str] = {
    Word("signal", "voltage"): (
        r"volts?|voltages?|voltaje|voltagem|spannung(s|en)?|spg|sp[ae]nning|tension(e|i|es|s)?|tensao|tensoes|tens"
        r"|napi?[ea]?[ct]i[aei]?|napeti|napon|gerilim|напряжени[еяи]|напр|[电電][压圧壓]|전압"
    ),
    Word("signal", "current"): (
        r"amps?|amperes?|currents?|curr|strome?s?|stroom|courants?|corri?entes?|correnti|intensi(dad|te)"
        r"|pr[ao]?u?d[uy]?|akim|ток[аи]?|[电電]流|전류"
    ),
    Word("topic", "rms"): (
        r"t?rms|eff|effe[ck]tiv(e|wert)?|eff?ica[cz]e?|скз|деиств\w*|有效值|实效值|実効値|方均根值?"
    ),
    Word("topic", "thd"): (
        r"thd[fg]?|tdh|dht|dat|dtt|dth|klirrfaktor|总谐波畸变率?|谐波总畸变率?|总?畸变率|総合高調波歪み?率"
    ),
    Word("topic", "distortion"): r"distor[st]i[oa]ne?|distorcao|verzerrung|odksztalcen\w*|искажени\w",
    Word("topic", "harmonic"): (
        r"harm|har|hr|hd|hg|h?armoni(c|k|ck)[aeoh]?[sz]?|armonich?e|harmonische[nr]?|harmoniques?|harmoniczn\w{1,3}|arm"
        r"|oberschwingung(s|en)?|oberwellen?|гармони\w{1,7}|谐波|諧波|高調波|order|ordnung|orden|ordem|rang"
    ),
    Word("topic", "fundamental"): r"fu?nd|f[ou]ndamentale?|grundschwingung|grundwelle|podstawowa|基波|基本波",
    Word("topic", "pst"): r"pst",
    Word("topic", "plt"): r"plt",
    Word("topic", "flicker"): r"fli[ck]?ker|flc?k|papillotement|parpadeo|cintilacao|migotani\w|фликера?|闪变",
    Word("topic", "short"): r"short|kurz(zeit)?|courte?|corto|curta|krotko\w*|кратковрем\w*|短时间?",
    Word("topic", "long"): r"long(ue|a)?|lang(zeit)?|largo|dlugo\w*|длительн\w*|长时间?",
    Word("topic", "unbalance"): (
        r"[ui][nm]b(al(ance)?)?|asym|[au]n?s{1,2}[yi]m{1,2}etr(ie|ia|y|ii)|unsym|deseq(uilibr(e|io))?"
        r"|kd|desbalance(o|amento)?|squilibrio|niesymetri\w|несимметри\w|不平衡[度率]?"
    ),
    Word("topic", "negative"): r"neg|negativ[aeo]|gegensystem|invers[ae]|przeciwn\w+|обратн\w+|负序|逆相",
    Word("topic", "zero"): r"[zc]ero|null(system)?|h?omopola(ire|re?)|zerow\w+|нулев\w+|零序|零相",
    Word("topic", "positive"): r"pos|positiv[aeo]|mitsystem|dire[ct]t?[ae]|zgodn\w+|прям\w+|正序|正相",
    Word("topic", "frequency"): (
        r"freq?|frequen(cy|z|ce|cia|za|tie)|netzfrequenz|frec(uencia)?|frekven\w+|czestotliwosc|частота"
        r"|[频頻]率|周波数"
    ),
    Word("topic", "power"): r"power|leistung|puissance|poten(cia|za)|moc|vykon|мощность|功率",
    Word("topic", "active"): r"a[ct]?tiv[ae]|real|wirk|czynna|cinny|активная|有功",
    Word("topic", "reactive"): r"rea[ct]?tiv[ae]|blind|bierna|реактивная|无功",
    Word("topic", "apparent"): r"app?arente?|schein|pozorna|полная|视在",
    Word("topic", "power factor"): r"t?pf|fp|功率因数",
    Word("topic", "displacement factor"): r"dpf|cos",
    Word("topic", "signalling"): r"msv|signall?ing|rundsteuer",
    Word("topic", "flag"): (
        r"flag(s|ged|ging|ge|a|i)?|geflaggt|mark(ed|er|ing|iert|ierung|erung)?|marqu(e|age)|marca(do)?"
        r"|bandera|drapeau|oznaczon\w|флаг|маркир\w*|标记|标志|フラグ"
    ),
    Word("topic", "status"): r"status|quality|estado|etat|статус|状态|events?|ereignis|evento|dip|sag|swell",
    Word("statistic", "mean"): (
        r"avg|ave|average|mean|mittel(w|wert)?|medel|durchschnitt|moy(en|enne)?|med(ia|io)?|prom(edio)?|gem"
        r"|sr|sred(nia|nie|ni)?|priem|prum|ср|сред(нее|н)?|平均值?"
    ),
    Word("statistic", "min"): r"min(i|imum|imal\w{0,4}|im[ao])?|low(est)?|мин(имум|имальное)?|最小值?",
    Word("statistic", "max"): (
        r"ma(x|ks|ss)(i|[iy]mum|[iy]mal\w{0,4}|im[ao])?|high(est)?|макс(имум|имальное)?|最大值?"
    ),
    Word("phase", "total"): (
        r"tot(al|ale)?|(over)?all|sum(me|a)?|gesamt|celkom|σ|∑|iii|sys(tem)?|сумм\w*|总|三相"
    ),
    Word("against", "neutral"): r"neutr(al|e|o)|ground|earth|pe|ng",
    Word("against", "star"): r"ln|pn|фазное",
    Word("against", "lines"): r"ll|pp|verkettete?|composee|concatenat[ae]|линеиное|线",
    Word("unit", "%"): r"pct|percent|prozent|含有率|含量",
    Word("unit", "kV"): r"kv",
    Word("unit", "Hz"): r"hz",
    Word("unit", "kW"): r"kw",
    Word("unit", "kvar"): r"kvar",
    Word("unit", "kVA"): r"kva",
    PHASE_FOLLOWS: r"phases?|ph|fases?|faza|фаз[аы]|ch|chan(nel)?|[ck]anal|line|linea|leiter",
    SECOND_BEST: r"inst(ant|antaneous)?|chwil|value|val|wert|valor|valeur|half|halbzyklus|nema|sample|瞬时值",
    FILLER: (
        r"of|on|to|by|the|entre|de|del|da|di|du|en|der|term|zeit|severity|seq(uence)?|sequenza|s[e]?[cq]uencia|ratio"
        r"|mag(nitude)?|amplitude?|level|group|subgroup|cycle|cyc|sliding|trends?|data|logs?|mains|supply|grid|netz|kmity"
        r"|simple|worst|rate|taux|tasa|factor|faktor|duree|plazo|duracao|доза|коэффициент|последовательности"
        r"|iec|individual|rel(ativ[aeo]?)?|absolut[aeo]?|th|nd|rd|相|次|值"
    ),
    OTHER: (
        r"peak|pk|spitze\w*|scheitel\w*|crete|pico|picco|szczyt\w*|пик\w*|峰值?|crest|cresta|cf|fc|form|dc"
        r"|angle[s]?|ang|angulo|angolo|winkel|phi|φ|deg|uhol|kat|угол|相?角度?|相位|tan|tg"
        r"|inter\w*|zwischen\w*|интер\w*|间谐波|ihd|tid|tihd|tohd|tehd|tdd|thdr|thc|pwhd|odd|even|奇次?|偶次?"
        r"|dev|deviation|under|over|abweichung|desviacion|отклонени\w|偏差|波动|pinst|ifl|pfive"
        r"|nom|nominal|nenn|rated|limit[e]?|grenzwert|threshold|ref|range|demand|dem|std|stdev|percentile|概率值?"
        r"|energy|energi[ea]|k?wh|k?varh|k?vah|abs|ind|cap|count|transient|battery|temp|temperatur[ea]?|aux"
    ),
}

UNITS = {
    "V": r"v|volts?|в|v ?rms|v ?ac",
    "kV": r"kv|кв",
    "A": r"a|amps?|а|a ?rms",
    "kA": r"ka|ка",
    "mA": r"ma",
    "%": r"% ?(f|r|h1|fund\.?|un|u1|of \w+)?|percent",
    "Hz": r"hz|гц",
    "W": r"w|вт",
    "kW": r"kw|квт",
    "MW": r"mw|мвт",
    "var": r"var|вар",
    "kvar": r"kvar|квар",
    "Mvar": r"mvar",
    "VA": r"va|ва",
    "kVA": r"kva|ква",
    "MVA": r"mva",
    "other": r"°.?|deg|rad|p\.?u\.?|[km]?(w|va|var)h|mv|m?s|ohms?",
}


_TO = r"( ?- ?| to )"


def _phase_phrases() -> dict[str, tuple[Word, ...]]:
    found: dict[str, tuple[Word, ...]] = {r"l1[-+, ]?l?2[-+, ]?l?3|3 ?ph(ase)?\b": (Word("phase", "total"),)}
    for pair, (one, other) in {"AB": (1, 2), "BC": (2, 3), "CA": (3, 1)}.items():
        ways = []
        for a, b in ((one, other), (other, one)):
            ways.append(rf"l{a}({_TO}|[_/ ])?l{b}|(l{a}-?|(?<!\d){a}{_TO}[uv]?){b}(?!\d)")
            letters = (f"{three[a - 1]}{_TO}{three[b - 1]}" for three in ("abc", "rst", "ryb"))
            ways.append(rf"(?<![a-tw-z])({'|'.join(letters)})(?![a-z])")
        found["|".join(ways)] = (Word("phase", pair),)
    for letter, number in zip("ABC", "123", strict=True):
        found[rf"l{number}(?!\d)"] = (Word("phase", letter), WITH_L)
    return found


_ALONE = r"(?<![^\W_])"
_END = r"(?![^\W_])"
_NO_ORDER = r"(?<!h )(?<!h_)(?<!harmonic )(?<!harm )"
# These span several runs of letters and digits. They are taken out of a heading first, in this order.
PHRASES: dict[str, tuple[Word, ...]] = {
    rf"{_ALONE}(\d+([.,]\d+)?kv|\d{{3,}}v){_END}": (Word("unknown", "rated"),),
    rf"{_ALONE}(c?p ?(9\d|0?5)|9\d ?%|95)(?!\d)|thd[-_ ]r{_END}|k[-_ ]?fa[ck]tor": (OTHER,),
    r"(?<!\d)1[/_\u2044]2(?!\d)(?<!l1.2)|\(1-cyc\)": (SECOND_BEST,),
    rf"{_ALONE}([15]min|\d+ ?(ms|s|sec)|(?<=[(\[])\d ?(min|mn|m)){_END}": (BRIEF,),
    rf"{_ALONE}{_NO_ORDER}(10|15|30|60)[- ]?(min|mn|m|minutes?|мин){_END}|{_ALONE}(2 ?h|10/12){_END}": (
        FILLER,
    ),
    r"p[_ (]st\b\)?": (Word("topic", "pst"),),
    r"p[_ (]lt\b\)?": (Word("topic", "plt"),),
    rf"(thd[-_ ]f|total hd){_END}": (Word("topic", "thd"),),
    r"(power|leistungs)[-_ ]?fa[ck]tor|fa[ck]?t(or|eur) de p\w+": (Word("topic", "power factor"),),
    r"\bk_?u\b": (Word("signal", "voltage"), Word("topic", "distortion")),
    r"(low|high)[-_ ]voltage(?= ?[a-z]{4})": (Word("unknown", "level"), Word("signal", "voltage")),
    r"power.quality": (FILLER,),
    r"displacement.factor": (Word("topic", "displacement factor"),),
    r"[uv][2-] ?/ ?[uv][1+]|k2u|\bku2\b|\bvuf\b": (Word("signal", "voltage"), Word("topic", "unbalance")),
    r"[uv]0 ?/ ?[uv][1+]|k0u": (Word("signal", "voltage"), Word("topic", "unbalance"), Word("topic", "zero")),
    r"i[2-] ?/ ?i[1+]|k2i": (Word("signal", "current"), Word("topic", "unbalance")),
    r"i0 ?/ ?i[1+]|k0i": (Word("signal", "current"), Word("topic", "unbalance"), Word("topic", "zero")),
    r"(?<=unb )\(u2\)|(?<=\b[uvi])-(?![^\W_])": (Word("topic", "negative"),),
    r"(?<=unb )\(u0\)": (Word("topic", "zero"),),
    r"(?<=\w)\+": (Word("topic", "positive"),),
    rf"φ-φ|{_ALONE}(l-l|ph-ph|(phase|line)[-_ ](to[-_ ])?(phase|line)){_END}": (Word("against", "lines"),),
    rf"φ-n|{_ALONE}(l-[ne]|ph-n|(phase|line)[-_ ]to[-_ ]neutral){_END}": (Word("against", "star"),),
    **_phase_phrases(),
    r"\((?=\d+\))": (ORDER_FOLLOWS,),
    rf"%( ?(of )?(h0?1|fu?nd\w*|u?nom\w*|udin){_END})?": (Word("unit", "%"),),
    r"∑": (Word("phase", "total"),),
}

_FIRST_MARKER = 0xF0000
"""A phrase or a unit is replaced by one character of Unicode's private area, which stands for its words."""
_MARKED = [*PHRASES.values(), *((Word("unit", unit),) for unit in UNITS)]
_MARKERS = {words: chr(_FIRST_MARKER + number) for number, words in enumerate(_MARKED)}
_BY_MARKER = {marker: words for words, marker in _MARKERS.items()}
_PIECE = re.compile(rf"[{''.join(_BY_MARKER)}]|[^\W\d_]+|\d{{1,9}}")
_BRACKETED = re.compile(r"\[([^\[\]]*)\]|\(([^()]*)\)|(?:, ?|/| in )([^\s,/]+)$")
_KNOWN = re.compile("|".join(f"(?P<w{at}>{spelt})" for at, spelt in enumerate(VOCABULARY.values())))
_KNOWN_WORDS = {f"w{at}": word for at, word in enumerate(VOCABULARY)}
_PHASE_LETTERS = r"ab|bc|ca|ac|rs|st|tr|ry|yb|br|[abc][neg]?|[rsty]n?|[nz]|ne"
_SYMBOL = re.compile(rf"({_PHASE_LETTERS}|\w)|([uvia])(h)?({_PHASE_LETTERS})?|([abc]|ab|bc|ca)([uvi])")
"""The letters that may stand between known words, as in "Uab", "Vh" and "AVrms"."""
_LOOK_ALIKES = str.maketrans("авс", "abc")  # In capitals, these Cyrillic letters look like A, B and C.
_LONGEST_RUN = 40  # A longer run of letters is no heading, and would be slow to part.


@lru_cache(maxsize=8192)
def words_in(heading: str) -> tuple[Word, ...]:
    """The words in their order."""
    text = _BRACKETED.sub(_marked_unit, _folded(heading).strip(" '"))
    for phrase, words in PHRASES.items():
        text = re.sub(phrase, _MARKERS[words], text)
    found: list[Word] = []
    for piece in _PIECE.findall(text):
        if piece in _BY_MARKER:
            found += _BY_MARKER[piece]
        elif piece.isdecimal():
            found.append(Word("number", str(int(piece))))
        else:
            known = _parted(piece) if len(piece) <= _LONGEST_RUN else None
            found += known or [Word("unknown", piece)]
    return _with_minutes([word for word in found if word != FILLER])


def _with_minutes(words: list[Word]) -> tuple[Word, ...]:
    """After a statistic or a phase, "5 min" is the interval, as in "U L1 avg 5 min"."""
    for at in range(1, len(words) - 1):
        before, number, after = words[at - 1 : at + 2]
        is_free = before.kind == "statistic" or before in (WITH_L, SECOND_BEST)
        is_placed = any(word.kind in ("phase", "number") for word in words[:at])
        is_short = number.kind == "number" and len(number.value) == 1
        if is_short and after == Word("statistic", "min") and is_free and is_placed:
            return *words[:at], BRIEF, *words[at + 2 :]
    return tuple(words)


@lru_cache(maxsize=256)
def unit_of(cell: str) -> str:
    """The key in `UNITS` of a cell that holds only a unit, or else ""."""
    text = _folded(cell).strip("[]() ")
    return next((unit for unit, spelt in UNITS.items() if re.fullmatch(spelt, text)), "")


def _folded(text: str) -> str:
    """In lower case and without accents. Words that only a capital parted get a space between them."""
    parted = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", text)
    letters = (one for one in unicodedata.normalize("NFKD", parted) if not unicodedata.combining(one))
    return unicodedata.normalize("NFC", "".join(letters)).lower().replace("ł", "l")


def _marked_unit(match: re.Match[str]) -> str:
    """An A or a V that is not in square brackets may be a phase or the signal, and stays a letter."""
    inside = match[match.lastindex or 0]
    unit = unit_of(inside)
    if not unit or (inside == "a" and match[1] is None):
        return match[0]
    return f" {_MARKERS[Word('unit', unit),]} "


@lru_cache(maxsize=8192)
def _parted(run: str, after_symbol: bool = False) -> tuple[Word, ...] | None:
    """A run of letters as known words, with symbols between them. None if some of it is unknown."""
    if not run:
        return ()
    for end in range(len(run), 0, -1):
        known = _KNOWN.fullmatch(run[:end])
        if known and (rest := _parted(run[end:])) is not None:
            return _KNOWN_WORDS[known.lastgroup or ""], *rest
    if after_symbol:
        return None
    # The shortest symbol is tried first, or "uthd" would be read as "ut" and "hd".
    for end in range(1, len(run) + 1):
        symbol = _SYMBOL.fullmatch(run[:end].translate(_LOOK_ALIKES))
        if symbol and (rest := _parted(run[end:], after_symbol=True)) is not None:
            return *(Word("letter", letters) for letters in symbol.groups() if letters), *rest
    return None
