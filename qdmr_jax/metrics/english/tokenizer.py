"""Cuts English text where spaCy 2.1 does: at spaces, then at edge punctuation, then inside."""

import functools
import re

_LETTER = r"[^\W\d_]"
_QUOTES = "'\"`\u00b4\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb"
_PUNCTUATION = rf"[,:;!?¿¡()\[\]{{}}<>_#*&·…°©®™{_QUOTES}]"
_CURRENCY = r"(?:US|C|A)?\$|[£€¥]"
_UNITS = "km|m|dm|cm|mm|ha|nm|yd|in|ft|kg|g|mg|t|lb|oz|m/s|km/h|kmh|mph|[mkgt]b|[MKGT]B?|%"

_PREFIX = re.compile(rf"[§%=]|\+(?![0-9])|{_PUNCTUATION}|\.\.+|{_CURRENCY}")
_SUFFIX = re.compile(
    rf"(?:{_PUNCTUATION}|\.\.+|['\u2019][sS]|(?<=[0-9])(?:\+|{_CURRENCY}|{_UNITS})"
    rf"|(?<=[0-9a-zß-ÿ%²+|(?:),{_QUOTES}-])\.|(?<=[A-Z][A-Z])\.)$"
)
_INFIX = re.compile(
    r"(\.\.+|[…°©®™]|(?<=[0-9])[-+*^](?=[0-9-])|(?<=[a-z])\.(?=[A-Z])"
    rf"|(?<={_LETTER})(?:-{{1,3}}|[,~:<>=/\u2013\u2014])(?={_LETTER}))"
)
_ADDRESS = re.compile(r"(?:(?:https?|ftp)://)?[a-z0-9][a-z0-9-]*\.[a-z]{2}\S*(?<=[\w/])")

_WHOLE = re.compile(
    r"[a-z]\.|[ap]\.m\.|e\.g\.|i\.e\.|co\.|vs\.|and/or|w/o|['\u2019](?:[sS]|d|em|ll|re)|''"
    r"|(?:Mrs?|Ms|Dr|St|Jr|Mt|Co|Inc|Ltd|Corp|Bros|Gen|Gov|Prof|D\.C|N\.Y|Ph\.D)\."
)
_CONTRACTION = re.compile(
    r"(ca|could|do|does|did|had|has|have|is|are|was|were|ai|wo|would|should)(n['\u2019]?t)"
    r"|(who|what|when|where|why|how|there|that|he|she)(['\u2019]?s)"
    r"|(i|you|he|she|it|we|they|who|what|that|there)(['\u2019]?(?:d|ve)|['\u2019](?:ll|re|m))"
    r"|(i)(m)|(can)(not)|(gon)(na)|(got)(ta)|(1[0-2]|[1-9])([ap]m|[ap]\.m\.)",
    re.IGNORECASE,
)
# No word is this long, and peeling one costs time in the square of its length.
_LONGEST_WORD = 100


def tokenize(text: str) -> list[str]:
    """The tokens of a text, without its whitespace."""
    return [token for word in text.split() for token in _cut_word(word)]


def _special_case(word: str) -> list[str]:
    if _WHOLE.fullmatch(word):
        return [word]
    if word[1:] == word[1:].lower() and (match := _CONTRACTION.fullmatch(word)):
        return [part for part in match.groups() if part]
    return []


@functools.lru_cache(maxsize=1 << 16)
def _cut_word(word: str) -> tuple[str, ...]:
    if len(word) > _LONGEST_WORD:
        return (word,)
    before: list[str] = []
    after: list[str] = []
    while word and not _special_case(word):
        prefix = _PREFIX.match(word)
        if prefix:
            before.append(prefix[0])
            word = word[prefix.end() :]
        suffix = None if _special_case(word) else _SUFFIX.search(word)
        if suffix:
            after.insert(0, suffix[0])
            word = word[: suffix.start()]
        if not prefix and not suffix:
            break
    middle = _special_case(word) or ([word] if _ADDRESS.fullmatch(word) else _INFIX.split(word))
    return (*before, *filter(None, middle), *after)
