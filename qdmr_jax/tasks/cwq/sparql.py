"""SPARQL to its normal form, which HSP writes and is scored on, and back."""

import itertools
import re
from collections.abc import Mapping, Sequence

ENTITY = "#entity#"

_TOKEN = re.compile(
    r"""
      "(?:[^"\\\n]|\\.)*+"(?:\^\^[\w:]+|@[a-z-]+)?  # a string, with its type or language
    | '[^'"\\\n]*+'
    | <\w+://[^<>\s]*+>                             # an IRI
    | \#(?:entity|filter_entity|filter_variable)\#  # so that a normal form is its own
    | \#.*                                          # a comment
    | \?\w+ | \w+:(?:[\w.]*\w)? | \d+\.\d+ | \w+
    | != | <= | >= | \|\| | && | \S
    """,
    re.VERBOSE,
)
_STRING = re.compile(r'"(.*)("\S*)')
_FRAME = re.compile(r"(?:prefix \w+: <\S*> )*(select distinct \?\w+ where \{ )?")
_PREDICATE = re.compile(r"ns:(?!m\.|g\.|en\.)\w+\.")
_KEYWORD = re.compile(
    "as|asc|by|count|desc|distinct|exists|filter|group|limit|max|min|not|optional|order|select|"
    "union|where"
)
_SPELLINGS = {"isliteral": "isLiteral", "langmatches": "langMatches"}

_PREFIXES = (
    "PREFIX ns: <http://rdf.freebase.com/ns/>\nPREFIX xsd: <http://www.w3.org/2001/XMLSchema#>\n"
)
_IN_ENGLISH = "FILTER (!isLiteral(?x) || lang(?x) = '' || langMatches(lang(?x), 'en'))"
# Nearly every query opens by ruling out its topic, and answers in other languages.
_OPENINGS = {
    "#filter_entity#": f"FILTER (?x != ns:m.ENTITY_1)\n{_IN_ENGLISH}",
    "#filter_variable#": f"FILTER (?x != ?c)\n{_IN_ENGLISH}",
}


def query_tokens(query: str) -> list[str]:
    return _TOKEN.findall(query)


def replace_tokens(query: str, replacements: Mapping[str, str]) -> str:
    """Whole tokens only, so that a string or a comment stays as it is."""
    return _TOKEN.sub(lambda token: replacements.get(token[0], token[0]), query)


def _pieces(token: str) -> list[str]:
    """A string's words stand apart from its quotes, so that they can be copied from a question."""
    if len(token) > 1 and token[0] == "'":
        token = f'"{token[1:-1]}"'
    if string := _STRING.fullmatch(token):
        return ['"', *string[1].split(), string[2]]
    if token.startswith("ns:m."):
        return [ENTITY]
    if token.startswith("#") and token != ENTITY and token not in _OPENINGS:
        return []
    return ["||" if token == "or" else token]  # OR is Virtuoso's own


def _spaced(query: str) -> str:
    return " ".join(piece for token in query_tokens(query.lower()) for piece in _pieces(token))


def normalise(query: str) -> str:
    """Lower-case tokens, with no frame and no entity ids, and the opening filters as one token."""
    text = _spaced(query)
    frame = _FRAME.match(text)
    assert frame
    text = text[frame.end() :]
    if frame[1]:
        text = " ".join("".join(text.rpartition("}")[::2]).split())
    for token, filters in _OPENINGS.items():
        text = text.replace(_spaced(filters), token)
    return text


def is_predicate(token: str) -> bool:
    return bool(_PREDICATE.match(token))


def terms(tokens: Sequence[str]) -> list[str]:
    """A normal form's tokens, with each string and its quotes as one."""
    return re.findall(r'" (?:[^"\s]\S* )*+"\S*|\S+', " ".join(tokens))


def predicates(normal: str) -> list[str]:
    """In order, with repeats."""
    return list(filter(is_predicate, normal.split()))


def _whole_tokens(normal: str) -> list[str]:
    """Joins each string again. One that a model has left open is closed."""
    tokens, whole = iter(normal.split()), []
    for token in tokens:
        if token == '"':
            words, closing = [], '"'
            for word in tokens:
                if word.startswith('"'):
                    closing = word.replace("xsd:datetime", "xsd:dateTime")
                    break
                words.append(word)
            token = f'"{" ".join(words)}{closing}'
        whole.append(token)
    return whole


def restore(normal: str) -> str:
    """A query with this normal form. Its entities are the slots ns:m.ENTITY_1, _2 and so on."""
    tokens, slots = _whole_tokens(normal), itertools.count(1)
    last_pattern = max((at for at, token in enumerate(tokens) if token == "}"), default=0)
    modifiers = (at for at, token in enumerate(tokens) if token in ("order", "limit"))
    end = next((at for at in modifiers if at >= last_pattern), len(tokens))
    text = _PREFIXES + "SELECT DISTINCT ?x\nWHERE {\n"
    for token in [*tokens[:end], "\n}\n", *tokens[end:]]:
        if token == ENTITY:
            token = f"ns:m.ENTITY_{next(slots)}"
        elif _KEYWORD.fullmatch(token):
            token = token.upper()
        text += _OPENINGS.get(token) or _SPELLINGS.get(token, token)
        text += "\n" if token == "." or token in _OPENINGS else " "
    return re.sub(r" *\n\s*", "\n", text).strip()
