"""Closed classes of English words, and the words with which BREAK's steps say the same."""


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


FUNCTION_WORDS = word_set("""
    a an the this that these those there here it its they them their he him his she her i me my we
    us our you your s d ll m re ve am is are was were be been being do does did done has have had
    having can could will would shall should might must of in on at to from by for with as into
    onto about and or but if then than so also what which who whom whose where when how please
    whats any some such""")
# Words that frame a question, or that stand for whatever a step returns.
GENERIC_WORDS = word_set("""
    image images thing things object objects item items shape shapes name names named called known
    type types kind kinds people located lies situated exists given part game come
    world""")
AUXILIARIES = word_set("is are was were do does did has have had can could will would should")
QUESTION_WORDS = word_set("what which who whom whose where when why how")
NEGATIONS = word_set("""
    not no never none neither nor non without except excluding exclude excludes besides nobody
    nothing""")
# These negate only with the word after them.
NEGATING_PAIRS = frozenset(
    [("other", "than"), ("apart", "from"), ("aside", "from"), ("rather", "than"), ("instead", "of")]
)
NEGATION_CARRIERS = NEGATIONS | word_set("zero 0 false")

PERIODS = word_set("""
    hour day night week weekend month quarter season year decade century spring summer autumn fall
    winter morning afternoon evening""")
PERIOD_POINTERS = word_set("last next this past previous coming current")
# "How many yards" asks for a value, which a step can give without counting.
UNITS = word_set("""
    yards yard points percent percentage years months weeks days hours minutes seconds miles km
    kilometers meters feet dollars people inhabitants residents citizens square million millions""")

NUMBERS = {
    word: str(value)
    for words, values in [
        ("zero one two three four five six seven eight nine ten eleven twelve", range(13)),
        ("thirteen fourteen fifteen sixteen seventeen eighteen nineteen", range(13, 20)),
        ("twenty thirty forty fifty sixty seventy eighty ninety hundred", range(20, 101, 10)),
        ("first second third fourth fifth sixth seventh eighth ninth tenth", range(1, 11)),
        ("eleventh twelfth thirteenth fourteenth fifteenth sixteenth", range(11, 17)),
        ("seventeenth eighteenth nineteenth twentieth thirtieth", (17, 18, 19, 20, 30)),
        ("once single twice pair thrice dozen thousand", (1, 1, 2, 2, 3, 12, 1000)),
    ]
    for word, value in zip(words.split(), values, strict=True)
}

_HIGHEST = "most highest largest biggest greatest longest maximum max top best tallest heaviest"
_LOWEST = "least lowest smallest fewest shortest minimum min bottom worst cheapest lightest"
_HIGHER = "more higher larger bigger greater longer taller heavier over above"
_LOWER = "less lower smaller fewer shorter cheaper lighter under below"
# "Which is larger, A or B?" becomes "which is highest of", and "more than" a difference.
_UP, _DOWN = f"{_HIGHEST} {_HIGHER} descending", f"{_LOWEST} {_LOWER} ascending"

# On the left, words of a question; on the right, words of a step that carry any of them.
_CARRIED_BY = [
    (f"{_HIGHEST} farthest furthest fastest deepest widest densest", _UP),
    (f"{_LOWEST} closest nearest slowest", f"{_DOWN} closest nearest"),
    (f"{_HIGHER} faster farther further exceed exceeds exceeding", f"{_UP} difference"),
    (f"{_LOWER} slower closer", f"{_DOWN} difference"),
    ("after later since", f"{_UP} after later difference"),
    ("before earlier prior until", f"{_DOWN} before earlier difference"),
    ("first earliest", f"{_DOWN} first earliest"),
    ("last latest recent recently newest final", f"{_UP} last latest recent"),
    ("oldest older youngest younger", f"{_UP} {_DOWN} difference"),  # by age, or by birth date
    ("many count number amount", "number many count sum difference"),
    ("total combined altogether sum together", "sum total number"),
    ("average mean", "average mean avg"),
    ("each per every all", "each per every all equal same"),
    ("same equal equals identical match matches matching", "same equal"),
    ("different distinct unique", "different distinct unique difference"),
    ("sort sorted order ordered ordering rank ranked", "sorted ordered"),
    ("between compared", "difference"),
    ("exactly only", "equal"),
    ("tall high", "height elevation"),
    ("long", "length duration difference time"),
    ("old", "age"),
    ("big large", "size area"),
    ("deep", "depth"),
    ("weigh weighs", "weight"),
    ("born", "birth birthday birthplace birthdate"),
    ("die died", "death"),
    ("why", "reason cause"),
    ("cost costs expensive", "price fare cost"),
    ("year date", "when"),
    ("percent percentage", "percent percentage"),
    ("td tds touchdown touchdowns", "td touchdown"),
    ("fly flying", "flight"),
    ("movie movies film films", "movie film"),
    ("grey gray", "grey gray"),
    ("ball balls sphere spheres", "ball sphere"),
    ("block blocks cube cubes", "block cube"),
]
BOUND_CARRIERS = {  # after "at", the direction is the opposite of the word's own
    "least": word_set(f"least {_HIGHER}"),
    "most": word_set(f"most {_LOWER}"),
}
CARRIERS: dict[str, frozenset[str]] = {}
for _asked, _carriers in _CARRIED_BY:
    for _word in _asked.split():
        CARRIERS[_word] = CARRIERS.get(_word, frozenset()) | word_set(_carriers)

EXTREMES = word_set(f"{_HIGHEST} {_LOWEST} first last earliest latest newest oldest youngest")
# These set a constraint, so they matter however often golds drop them.
CONSTRAINT_WORDS = EXTREMES | word_set(f"""
    {_HIGHER} {_LOWER} before after since until ago average why many outside today yesterday
    tomorrow tonight""")
