"""The little grammar that turning a phrase into a question takes."""

import functools
import re


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


AUXILIARIES = _words(
    "is are was were am do does did has have had can could will would shall should may might must"
)
DETERMINERS = _words(
    "the a an this that these those all any each every both some no his her its their my our your"
)
PREPOSITIONS = _words(
    "of in on at to for from by with without about after before between during near behind "
    "above below over under into through against among as than per within since until besides"
)
RELATIVES = _words("that who whom whose which where when")
PRONOUNS = _words("he she it they we you him them there")
MONTHS = _words(
    "january february march april may june july august september october november december"
)
FUNCTION_WORDS = AUXILIARIES | DETERMINERS | PREPOSITIONS | RELATIVES | _words("and or if what how")

_PEOPLE = _words(
    "actor actress ancestor architect artist athlete aunt author boy brother captain ceo chairman "
    "champion chancellor child children coach commander composer cousin creator daughter designer "
    "director drummer editor emperor father founder friend girl governor grandchild granddaughter "
    "grandfather grandmother grandparent grandson guitarist host husband inventor judge kicker "
    "king lady leader man manager mayor men minister monarch mother musician narrator nephew niece "
    "novelist owner painter parent people performer person philosopher player poet politician "
    "president prince princess producer quarterback queen rapper ruler scientist screenwriter "
    "secretary senator sibling singer sister son songwriter spouse stepfather stepmother student "
    "teacher uncle vocalist wife wives woman women writer "
    "boyfriend girlfriend grandma grandpa instructor officer partner professor successor"
)
_PLURALS = _words("people children men women")
_SINGULARS = _words("series species news politics physics mathematics economics")


def head_of(phrase: str) -> str:
    """The noun that a phrase is about: "film" in "the 1967 film directed by Clavell"."""
    head = ""
    for word in phrase.replace(",", " ").split():
        is_participle = word.islower() and re.search(
            r"..(?:ed|ing)$|^(?:born|known|written)$", word
        )
        is_noun = head.islower() and head not in DETERMINERS and not head.endswith("'s")
        if head and (word in PREPOSITIONS | RELATIVES | AUXILIARIES or word[0] in "#("):
            break
        if is_noun and (is_participle or word in DETERMINERS):
            break
        head = word
    return head


def is_plural(noun: str) -> bool:
    if noun in _PLURALS:
        return True
    return bool(re.search(r"[^sui']s$", noun)) and not noun.istitle() and noun not in _SINGULARS


def singular_after_a(clause: str) -> str:
    """Mends "Kahlo was a painters", where a parse has copied the noun from "both painters"."""
    if (noun := re.search(r"\ban? (?:[A-Z]\w+ )?([a-z]+)$", clause)) and is_plural(noun[1]):
        return clause[: noun.start(1)] + _lemmas(noun[1]).get("NOUN", (noun[1],))[0]
    return clause


def is_person(noun: str) -> bool:
    noun = noun.lower().removesuffix("-in-law")
    return noun in _PEOPLE or noun.removesuffix("s") in _PEOPLE


def with_article(phrase: str) -> str:
    first, head = phrase.split()[0], head_of(phrase)
    has_owner = re.search(r"\w['\u2019]s?\s", phrase[: phrase.find(head)])
    is_name = head[:1].isupper() and not is_person(head) and not first.islower()
    if first.lower() in DETERMINERS | {"one"} or first.startswith("#") or has_owner or is_name:
        return phrase
    return f"the {phrase}"


def inverted(clause: str) -> str | None:
    """A statement in a question's order, "was Jaws made" or "did he die"; None with no verb."""
    words = clause.split()
    if (at := _auxiliary(words)) is not None:
        return " ".join([words[at], *words[:at], *words[at + 1 :]])
    if (at := _verb(words)) is None:
        return None
    verb = words[at]
    if verb == "born":
        return f"was {clause}"
    lemma = _lemmas(verb)["VERB"][0]
    helper = "does" if verb != lemma and verb.endswith("s") else "did"
    if verb == lemma and is_plural(head_of(" ".join(words[:at]))):
        helper = "do"
    return " ".join([helper, *words[:at], lemma, *words[at + 1 :]])


def is_verb(word: str) -> bool:
    """Whether the word is more likely a verb than anything else."""
    if not (word.isalpha() and word.islower()) or word.endswith("ing"):
        return False
    kinds = set(_lemmas(word))
    return "VERB" in kinds and (word.endswith("ed") or kinds <= {"VERB", "AUX"})


def _auxiliary(words: list[str]) -> int | None:
    places = []
    for at, word in enumerate(words):
        following = words[at + 1] if at + 1 < len(words) else ""
        if at == 0 or word not in AUXILIARIES or words[at - 1] in RELATIVES | {"to"}:
            continue
        if word in ("has", "have", "had") and not is_verb(following):
            continue  # a verb in its own right
        if word in ("do", "does", "did") and following not in _lemmas(following).get("VERB", ()):
            continue
        places.append(at)
    # "Life is Beautiful was made" has one in a title.
    if len(places) > 1 and all(words[places[0] + side][0].isupper() for side in (-1, 1)):
        del places[0]
    if not places or (RELATIVES & set(words[: places[0]]) and _verb(words[: places[0]], False)):
        return None
    return places[0]


def _verb(words: list[str], may_guess: bool = True) -> int | None:
    """Where the main verb is, if it is no auxiliary."""
    guess = None
    for at in range(1, len(words)):
        before, word = words[at - 1], words[at]
        if (before in FUNCTION_WORDS and before != "her") or before.endswith("'s"):
            continue
        if words[at + 1 : at + 2] == ["by"] or word in PREPOSITIONS:
            continue
        if is_verb(word) or word == "born":
            return at
        follows_name = not before.islower() and word.isalpha() and word.islower()
        if may_guess and guess is None and follows_name and not word.endswith("ing"):
            guess = at if "VERB" in _lemmas(word) else None
    return guess


@functools.lru_cache(maxsize=4096)
def _lemmas(word: str) -> dict[str, tuple[str, ...]]:
    import lemminflect  # slow to import, and few steps need it

    return lemminflect.getAllLemmas(word)
