"""The largest input that a model takes. The comments give the largest in BREAK."""

MAX_QUESTION_CHARACTERS = 2000  # checked first, so that a huge text is refused unread
MAX_QUESTION_TOKENS = 254  # 68
MAX_GRAPH_CHARACTERS = 4000
MAX_GRAPH_TOKENS = 256  # 118
MAX_STEPS = 48  # 21
MAX_BEAM = 16
MAX_EXTRA_WORDS = 1000
MAX_LAYERS = 256  # of a stored model, whose description may be a stranger's
