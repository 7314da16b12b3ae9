"""Tells English from other languages, erring towards English.

A question is too short for letter statistics, and its names come from any language. So the
evidence is its script and its small words.
"""

import re
import unicodedata

from qdmr_jax.tasks.qdmr.word_classes import FUNCTION_WORDS, word_set
from qdmr_jax.tasks.qdmr.word_table import word_table

_WORD = re.compile(r"[^\W\d_]+")
_QUOTED = re.compile(r'"[^"]*"|“[^”]*”')
_FOREIGN_BY_LANGUAGE = {
    "Spanish": """el la los las del de que quien quienes cual cuales cuanto cuantos cuantas cuando
        donde como es fue una un por para con en y su sus tiene tienen mas todos muestra se al""",
    "French": """le les des du une est sont qui quel quelle quels quelles combien quand ou pourquoi
        dans avec pour sur et au aux ont il elle ce cette pas tous moi ete etait""",
    "German": """der das dem den ein eine einen ist sind wer wie wo wann warum welche welcher
        welches viele und nicht mit von vom im zum zur auf fur wurde haben hatte alle gibt ich""",
    "Italian": """chi che quale quali qual quanti quante quando della delle degli dei di gli sono
        ha hanno nel nella piu cosa perche tutti stato""",
    "Portuguese": "quem quais quantos quantas onde foi sao da dos das em um uma nao com tem mais",
    "Dutch": "het een van wie wat waar welke hoeveel wanneer waarom zijn heeft niet voor hoe",
    "Nordic": "vem vad vilken vilka hur och hvem hva hvad hvor hvilken hvilke og er av af har det",
    "Finnish": "kuka mika missa kuinka milloin oli ja ovat monta",
    "Slavic": "kto jaka jaki jakie ktory gdzie kiedy ile czy jest sie kdo kde kolik jak je na byl",
    "Turkish": "kim kimdir nedir nerede neresidir hangi hangisi kac ne bir ve icin mi",
    "Romanian": "cine unde cand este sunt cati cate",
    "Hungarian": "ki mikor hol melyik hany az egy",
    "Indonesian": "siapa apa berapa mana kapan yang dan dari adalah dengan",
    "Tagalog and Swahili": "sino ano saan ang ng mga nani nini wapi gani ni ya wa",
    "Hindi, in Latin letters": "kya kaun kahan kitne hai hain ka ke",
}
_FOREIGN = word_set(" ".join(_FOREIGN_BY_LANGUAGE.values()))
# English words that are also common in one of those languages prove nothing.
_SHARED = word_set("a i o e s d l m t an as am in is on no do me to so was die hat war man son")
_NAME_PARTICLES = word_set(
    "de del della di da dos das du des el la le les los las al von van der y"
)


def looks_english(question: str) -> bool:
    """False for another script or language; true for keywords, and for foreign names in English."""
    question = unicodedata.normalize("NFC", question)
    words = _WORD.findall(_QUOTED.sub(" ", question)) or _WORD.findall(question)
    known = word_table().drop_rates
    english = foreign = 0.0
    for place, word in enumerate(words):
        lower = word.lower()
        plain = unicodedata.normalize("NFKD", lower).encode("ascii", "ignore").decode()
        is_name = (place > 0 and word.istitle()) or (word.isupper() and not question.isupper())
        if not any(map(_is_latin, word)):
            foreign += max(1, len(word) / 3)  # some scripts put no spaces between words
        elif lower in _SHARED:
            continue
        elif lower in FUNCTION_WORDS:
            english += 1 if is_name else 2
        elif is_name:
            continue
        elif plain in _FOREIGN:
            foreign += 0.25 if _is_inside_name(words, place) else 1
        elif not word.isascii():
            foreign += 0.5 if word.istitle() else 1
        elif lower in known:
            english += 1
    return foreign < 1 or foreign <= english


def _is_latin(letter: str) -> bool:
    return letter.isascii() or "LATIN" in unicodedata.name(letter, "")


def _is_inside_name(words: list[str], place: int) -> bool:
    """As are "de" in "Rio de Janeiro", and "Los" in "Los Angeles"."""
    if words[place].lower() not in _NAME_PARTICLES:
        return False
    if place + 1 == len(words) or not words[place + 1].istitle():
        return False
    return place == 0 or words[place - 1].istitle()
