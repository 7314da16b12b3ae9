import lemminflect

from qdmr_jax.tasks.qdmr.word_forms import inflections_of, lemmas_of


def test_the_look_ups_are_lemminflects_own():
    tables = lemminflect.Lemmatizer()._getLemmaDict(), lemminflect.Inflections()._getInflDict()
    listed = sorted(set().union(*tables))
    odd = ["be", "Was", "can", "dare", "GEESE", "a,noun", "", "東京", listed[-1]]
    for word in [*listed[::23], *odd]:
        assert lemmas_of(word) == lemminflect.getAllLemmas(word)
        assert inflections_of(word) == lemminflect.getAllInflections(word)
