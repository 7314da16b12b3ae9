"""Numbers, dates and truth values in an answer's text. Each reader gives None when in doubt."""

import datetime
import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal
from typing import NamedTuple

_SMALL = [
    "zero",
    "one",
    "two",
    "three",
    "four",
    "five",
    "six",
    "seven",
    "eight",
    "nine",
    "ten",
    "eleven",
    "twelve",
    "thirteen",
    "fourteen",
    "fifteen",
    "sixteen",
    "seventeen",
    "eighteen",
    "nineteen",
]
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_WORDS = {w: n for n, w in enumerate(_SMALL)} | {w: 20 + 10 * n for n, w in enumerate(_TENS)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9}
_SCALES |= {"trillion": 10**12, "k": 10**3, "bn": 10**9}
_NUMBER = re.compile(
    r"(?:(?:about|around|approximately|roughly|nearly|almost|some|only|exactly|aged?) |~)?"
    r"(?P<sign>[-\u2212])?(?P<currency>[$€£¥])? ?"
    r"(?:(?P<digits>(?:[0-9]{1,3}(?:,[0-9]{3}){1,8}|[0-9]{1,24})(?:\.[0-9]+)?|\.[0-9]+)"
    rf"|(?P<words>(?:{'|'.join(_TENS)})[ -](?:{'|'.join(_SMALL[1:10])})|{'|'.join(_WORDS)})\b)"
    rf"(?P<scales>(?: ?(?:{'|'.join(_SCALES)})\b){{0,3}})(?P<rest>.*)"
)
# Amounts in two of these cannot be compared. Other words after a number say what was counted.
_UNITS = {
    "%": "%|percent|per cent",
    "$": "dollars?|usd",
    "€": "euros?|eur",
    "£": "gbp",
    "km2": "km2|km²|square kilomet(?:er|re)s?|sq km",
    "mi2": "square miles?|sq mi",
    "km": "km|kilomet(?:er|re)s?",
    "m": "m|met(?:er|re)s?",
    "cm": "cm|centimet(?:er|re)s?",
    "mm": "mm|millimet(?:er|re)s?",
    "mi": "mi|miles?",
    "ft": "ft|feet|foot",
    "yd": "yds?|yards?",
    "inch": "inch(?:es)?",
    "kg": "kg|kilograms?",
    "g": "g|grams?",
    "lb": "lbs?|pounds?",
    "c": "° ?c|degrees celsius",
    "f": "° ?f|degrees fahrenheit",
    **{unit: unit + "s?" for unit in ("ton", "tonne", "acre", "hectare", "ounce", "mph", "knot")},
    **{unit: unit + "s?" for unit in ("kb", "mb", "gb", "tb", "second", "minute", "hour")},
    **{unit: unit + "s?" for unit in ("day", "week", "month", "year", "decade")},
    "century": "century|centuries",
}

_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?"
_YEAR = (
    r"(?P<year>[0-9]{3,4}|[0-9]{1,2}(?= ?(?:b\.?c|a\.?d|ce)))(?: ?(?P<bc>b\.?c)\.?e?| ?ad| ?ce)?"
)
_DATES = [
    re.compile(rf"(?<![\w.,])(?:{form})(?!\w|[.,][0-9])")
    for form in (
        r"(?P<year>[0-9]{4})-(?P<month>[0-9]{2})-(?P<day>[0-9]{2})(?:[t ][0-9:.]+z?)?",
        rf"{_DAY} (?:of )?{_MONTH},? {_YEAR}",
        rf"{_MONTH} {_DAY} ?,? {_YEAR}",
        rf"{_MONTH},? (?:of )?{_YEAR}",
        r"[0-9]{1,2}[/.][0-9]{1,2}[/.](?P<year>[0-9]{4})",  # day and month come in either order
        _YEAR,
    )
]
_DEMONYM = re.compile(r"(?:an|ish|ese|ch|i|ss|ek|ine|sh|ic)$")

Date = tuple[int, ...]  # the year; then the month and the day, as far as they are known


class Amount(NamedTuple):
    number: Decimal
    unit: str | None


def read_amount(text: str) -> Amount | None:
    """Reads "1,250", "$3.5 million", "twenty-one" and "45-yard run"; not "5 to 10" or "5th"."""
    # "8,848 m (29,029 ft)" says one thing twice.
    match = _NUMBER.fullmatch(re.sub(r" ?\(.*\)", "", " ".join(text.lower().split())))
    if not match:
        return None
    rest = match["rest"].strip(" -.")
    unit = next((u for u, words in _UNITS.items() if re.match(rf"(?:{words})(?!\w)", rest)), None)
    words = set(re.findall(r"\w+", rest)) - {"km2"}
    if words & {*_WORDS, *_SCALES, "half", "bc", "bce", "am", "pm"} or re.search(
        _MONTH + r"\b", rest
    ):
        return None
    if any(map(str.isdigit, "".join(words) if unit != "km2" else "")):
        return None
    if (unit is None and match["rest"][:1].isalpha()) or (match["currency"] and unit == "m"):
        return None
    if match["digits"]:
        number = Decimal(match["digits"].replace(",", ""))
    elif rest and text.istitle():  # "One Direction"
        return None
    else:
        number = Decimal(sum(_WORDS[word] for word in re.split("[ -]", match["words"])))
    for scale in match["scales"].split():
        number *= _SCALES[scale]
    return Amount(-number if match["sign"] else number, match["currency"] or unit)


def read_numbers(texts: Sequence[str], same_unit: bool = True) -> list[Decimal] | None:
    amounts = [amount for amount in map(read_amount, texts) if amount]
    units = {amount.unit for amount in amounts} - {None}
    if len(amounts) < len(texts) or (same_unit and len(units) > 1):
        return None
    return [amount.number for amount in amounts]


def write_number(number: Decimal) -> str:
    """Without an exponent, and to six decimal places or, below one, six significant digits."""
    places = 6 - min(0, number.adjusted() + 1) if number else 0
    text = f"{number + 0:.{places}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def read_date(text: str, step: str = "") -> Date | None:
    """The one date in the text. Of a life span, the end that the step asks about."""
    amount = read_amount(text)
    if amount and amount.unit:
        return None
    text, found = " ".join(text.lower().split()), {}
    for form in _DATES:
        for match in form.finditer(text):
            found[match.start()] = match
        text = form.sub(lambda match: " " * len(match[0]), text)
    if re.search(r"[0-9]|\b(?:before|after|until)\b", text):
        return None
    dates = [found[start] for start in sorted(found)]
    if len(dates) == 2 and re.search(r"\b(?:born|birth)", step):
        del dates[1]
    elif len(dates) == 2 and re.search(r"\b(?:died?|death)\b", step):
        del dates[0]
    return _date(dates[0].groupdict()) if len(dates) == 1 else None


def _date(parts: dict[str, str]) -> Date | None:
    year = -int(parts["year"]) if parts.get("bc") else int(parts["year"])
    if not (name := parts.get("month")):
        return (year,)
    month = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1
    if not parts.get("day"):
        return year, month
    try:
        datetime.date(abs(year), month, int(parts["day"]))
    except ValueError:
        return None
    return year, month, int(parts["day"])


def read_dates(texts: Sequence[str], step: str = "") -> list[Date] | None:
    dates = [date for text in texts if (date := read_date(text, step))]
    return dates if len(dates) == len(texts) else None


def can_be_ordered(dates: Sequence[Date]) -> bool:
    """False for 1999 and May 1999."""
    return not any(len(a) < len(b) and b[: len(a)] == a for a in set(dates) for b in set(dates))


def read_truth(text: str) -> bool | None:
    """Reads "yes", "False" and "No, it is not"; not "No Doubt" or "No. 5"."""
    match = re.match(r"(yes|true|no|false)(?:$|[,!;:]|\.(?! ?[0-9]))", text.strip().lower())
    return match[1] in ("yes", "true") if match else None


def normalised(text: str) -> str:
    """What two spellings of one answer share: no case, accents, article or outer punctuation."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    text = " ".join(re.sub("[\u0300-\u036f]", "", letters).split())
    return re.sub(r"^(?:the|an?) ", "", text.strip(" .,!?\"'“”")) or text


def are_same(left: str, right: str) -> bool | None:
    """None where two texts may be two names of one thing, as "Italy" and "Italian" are."""
    if normalised(left) == normalised(right):
        return True
    if numbers := read_numbers([left, right]):
        return numbers[0] == numbers[1]
    if dates := read_dates([left, right]):
        return dates[0] == dates[1] if can_be_ordered(dates) else None
    if None not in (truths := [read_truth(left), read_truth(right)]):
        return truths[0] == truths[1]
    if read_amount(left) or read_amount(right):
        return None
    sides = [re.findall(r"\w+", normalised(text)) or [""] for text in (left, right)]
    stems = [{word[:3] for word in side} for side in sides]
    is_short_form = any(re.search(r"\b[A-Z]\.?[A-Z]", text) for text in (left, right))
    demonyms = [bool(_DEMONYM.search(side[-1])) for side in sides]
    is_cased = not (left.islower() and right.islower())
    if stems[0] & stems[1] or is_short_form or (is_cased and demonyms[0] != demonyms[1]):
        return None
    return False
