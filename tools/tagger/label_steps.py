"""Adds the reference tagger's tokens to each JSON line of standard input.

Runs apart from this package, under Python 3.7 with spaCy 2.1.9 and en_core_web_sm 2.1.0.
"""

import json
import sys

import spacy


def main() -> None:
    nlp = spacy.load("en_core_web_sm", disable=["ner"])
    if nlp.meta["version"] != "2.1.0":
        sys.exit("the references use en_core_web_sm 2.1.0; install that version")
    rows = [json.loads(line) for line in sys.stdin]
    for index, doc in enumerate(nlp.pipe((row["text"] for row in rows), batch_size=256)):
        tokens = [[t.text, t.lemma_, t.pos_, t.tag_, t.dep_, t.head.i] for t in doc]
        print(json.dumps({**rows[index], "tokens": tokens}))


if __name__ == "__main__":
    main()
