"""Text that is safe to show."""

import re

# Controls, line separators, marks that reorder what follows them, and what XML or UTF-8 cannot
# hold. Joiners stay, as Persian and emoji need them.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Writes what could drive a terminal or break a document as an escape, valid in JSON too."""
    return _UNSAFE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
