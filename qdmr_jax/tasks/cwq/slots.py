"""A query's entity slots: the words that each stands for, and filling them with ids."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from qdmr_jax.errors import InputError
from qdmr_jax.tasks.cwq import sparql
from qdmr_jax.tasks.cwq.names import name_spans

_SLOT = re.compile(r"ns:m\.(ENTITY_\d+)")
_ID = re.compile(r"(?:ns:|https?://rdf\.freebase\.com/ns/|/)?(m|g|en)[./]([0-9a-z_]{1,200})")
# Their objects are classes, such as "country" or "male", which a question implies and never names.
_CLASS_PREDICATES = re.compile(
    r".*\.(notable_types|gender|special_performance_type|relationship_type|basic_title)"
)
_MOST_MATCHED = 4  # entities, and twice as many names; every pairing of them is tried
_STEM = 4  # letters
_AROUND = 3  # words on each side of a name in which its predicate's words count
_BEFORE_TOPIC = re.compile(r"\b(do|does|did|has|was|starring|starred|featuring)( the)? $", re.I)
_BEFORE_CONSTRAINT = re.compile(r"\b(named|called|by|with|as)( the)?\W+$|[\"\u201c]$", re.I)
_BEFORE_CLASS = re.compile(r"\b(what|which)( of the)? $", re.I)  # "Which US State"


@dataclasses.dataclass(frozen=True)
class Slot:
    """An entity of a query that has yet to be linked."""

    name: str  # such as "ENTITY_1"
    words: str | None  # a guess at the words of the question that name it
    predicate: str | None  # of its triple, which shows what kind of thing it is
    is_subject: bool


class _Mention(NamedTuple):
    """A name, and the text on each side of it up to the next name."""

    name: str
    before: str
    after: str


Ids = Mapping[str, str] | Callable[[Slot], str | None]


def _bare_slots(query: str) -> list[Slot]:
    tokens, slots = ["", *sparql.query_tokens(query), ""], {}
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if match := _SLOT.fullmatch(token):
            is_subject = bool(sparql.predicates(after))
            (predicate, *_) = [*sparql.predicates(after if is_subject else before), ""]
            if predicate or match[1] not in slots:  # the opening filter has none
                slots[match[1]] = Slot(match[1], None, predicate[3:] or None, is_subject)
    return list(slots.values())


def _entities(slots: Sequence[Slot]) -> list[list[Slot]]:
    """The slots that need a name, grouped. Subjects are all the topic, as in a UNION's branches."""
    groups: dict[str | None, list[Slot]] = {}
    for slot in slots:
        is_class = not slot.is_subject and _CLASS_PREDICATES.fullmatch(slot.predicate or "")
        if not (is_class and groups):  # a query starts from something that is named
            groups.setdefault(None if slot.is_subject else slot.name, []).append(slot)
    return list(groups.values())


def _stems(text: str) -> list[str]:
    return [word[:_STEM] for word in re.findall(r"[^\W_]+", text.lower())]


def _fit(slot: Slot, mention: _Mention, part: str) -> float:
    """How well a name suits a slot. `part` is the sub-question that the slot comes from."""
    name, before, after = map(_stems, mention)
    relation = {stem for stem in _stems((slot.predicate or "").split(".")[-1]) if len(stem) > 3}
    has_cue = bool(relation & {*before[-_AROUND:], *name, *after[:_AROUND]})
    if slot.is_subject:
        grammar = bool(_BEFORE_TOPIC.search(mention.before))
    else:
        grammar = has_cue or bool(_BEFORE_CONSTRAINT.search(mention.before))
    in_part = len(set(name) & set(_stems(part))) / max(len(set(name)), 1)
    is_class = bool(_BEFORE_CLASS.search(mention.before))
    return 1 + grammar + 3 * in_part - 0.5 * is_class + 0.1 * min(len(name), 3)


def _mentions(question: str) -> list[_Mention]:
    spans = name_spans(question)[: 2 * _MOST_MATCHED]
    edges = [0, *itertools.chain(*spans), len(question)]
    pieces = [question[start:end] for start, end in itertools.pairwise(edges)]
    return [_Mention(pieces[at], pieces[at - 1], pieces[at + 1]) for at in range(1, len(pieces), 2)]


def find_slots(query: str, question: str, sub_questions: Sequence[str] = ()) -> tuple[Slot, ...]:
    """Pairs the query's entities with the question's names, each used once."""
    slots = _bare_slots(query)
    entities, mentions = _entities(slots)[:_MOST_MATCHED], _mentions(question)
    # The first sub-question is the query's first pattern, and the last is its last.
    first, last = (sub_questions[0], sub_questions[-1]) if sub_questions else ("", "")
    fits = [
        [_fit(group[0], mention, last if at else first) for mention in mentions]
        for at, group in enumerate(entities)
    ]

    def score(chosen: Sequence[int]) -> float:
        return sum(fit[at] for fit, at in zip(fits, chosen, strict=True) if at < len(mentions))

    # An index past the last name is no name. Of equal pairings, the one in order comes first.
    choices = range(max(len(entities), len(mentions)))
    best = max(itertools.permutations(choices, len(entities)), key=score)
    words = {
        slot.name: mentions[at].name
        for group, at in zip(entities, best, strict=True)
        for slot in group
        if at < len(mentions)
    }
    return tuple(dataclasses.replace(slot, words=words.get(slot.name)) for slot in slots)


def fill_slots(query: str, slots: Sequence[Slot], ids: Ids) -> str:
    """Only a Freebase id is let in, so that nothing a linker returns can change the query."""
    names = [slot.name for slot in slots]
    if isinstance(ids, Mapping):
        if unknown := [name for name in ids if name not in names]:
            raise InputError(f"the query has no slot {unknown[0]!r}; its slots are {names}")
    elif not callable(ids):
        raise TypeError("give the ids as a dict by slot name, or as a function of a slot")
    filled = {}
    for slot in slots:
        given = ids.get(slot.name) if isinstance(ids, Mapping) else ids(slot)
        if given is None:
            raise InputError(f"{slot.name} ({slot.words or slot.predicate!r}) has no id; give one")
        if not (isinstance(given, str) and (match := _ID.fullmatch(given))):
            raise InputError(f"{given!r} is not a Freebase id; give {slot.name} one like m.0d05w3")
        filled[f"ns:m.{slot.name}"] = f"ns:{match[1]}.{match[2]}"
    return sparql.replace_tokens(query, filled)
