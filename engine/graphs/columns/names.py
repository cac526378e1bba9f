"""What the names in a header mean."""

import re
from functools import lru_cache
from itertools import product, takewhile


def _set(words: str) -> set[str]:
    return set(words.split())


_SOURCES = _set("src source from sender origin caller payer head")
_DESTINATIONS = _set("dst dest destination target to receiver recipient callee payee tail")
# One of each of these means two id spaces: user 7 is not item 7.
_ACTORS = _set("user uid customer card client buyer student reviewer editor visitor author")
_THINGS = _set(
    "item iid product merchant movie book song track artist video game page article paper course business "
    "shop store venue subreddit"
)
# These are tried last, since they often describe an event between two others.
_RARER_THINGS = _set(
    "asin isbn sku anime film show album recipe hotel restaurant beer app poi location tag genre token repo "
    "question listing news"
)
_RARER_PAIRS = [
    (_set(first), _set(second))
    for first, second in zip(
        ("orig", "follower", "rater", "trustor truster", "citing", "subject", "buyer", "left"),
        ("dest", "followee followed", "ratee", "trustee", "cited", "object", "seller", "right"),
        strict=True,
    )
]
_DYGLIB = ["u", "i", "ts", "label", "idx"]
_LONGEST_NAME = 200
_MOST_RIVALS = 100  # two are enough to ask
_LETTER_PAIRS = (({"u"}, {"v", "i"}), ({"i"}, {"j"}))
_TIMES = {"time", "timestamp", "timestamps", "ts", "t", "date", "datetime", "unixtime", "unixts"}
_TIME_HINTS = _TIMES | {"at", "when", "created", "epoch", "seconds", "day", "year", "step", "snapshot"}
_CALENDAR = ("year", "month", "day", "hour", "minute", "second")
_TIME_PARTS = ("year", "quarter", "month", "week", "date", "day", "hour", "time", "minute", "second")
_WEIGHTS = {"weight", "weights", "w", "value", "rating", "sign", "label", "type", "cost", "distance"}
_STRENGTHS = {"weight", "weights", "w", "edgeweight", "edgeweights"}
_SNAPSHOTS = {
    stem + ending
    for stem in ("snapshot", "snap", "period", "timeperiod", "slice", "timeslice", "wave")
    for ending in ("", "s", "index", "no", "num", "number", "label")
} | {"snapshotdate"}
_SHORT = {"yr": "year", "qtr": "quarter", "mo": "month", "mon": "month", "wk": "week", "hr": "hour"}
_FILLERS = {"id", "ids", "idx", "node", "name"}
_FEATURE = re.compile(r"feature[_ -]?\d+", re.IGNORECASE)
_NUMBERED_END = re.compile(r"(node|id|user|vertex|person|account)(_?id)?[_ ]?[12ab]", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*|\d+")


@lru_cache(4096)  # each name is tried against dozens of lists
def _words(name: str) -> list[str]:
    """'FromNodeId' and 'from_id' both give ['from']."""
    words = [word.lower() for word in _WORD.findall(name, 0, _LONGEST_NAME)]
    return [_SHORT.get(word, word) for word in words if word not in _FILLERS]


def _is_among(word: str, synonyms: set[str]) -> bool:
    """As 'user' and 'userid' are."""
    return word in synonyms or (len(word) > 3 and word.removesuffix("id") in synonyms)


def _named(names: list[str], synonyms: set[str]) -> list[int]:
    return [index for index, name in enumerate(names) if _is_among("".join(_words(name)), synonyms)]


def _mentioning(names: list[str], synonyms: set[str]) -> list[int]:
    return [i for i, name in enumerate(names) if any(_is_among(word, synonyms) for word in _words(name))]


def endpoint_pairs(names: list[str]) -> list[tuple[int, int]]:
    """Every pair of columns that the plainest of the names offer as source and destination."""
    usual = [(_SOURCES, _DESTINATIONS), (_ACTORS, _THINGS)]
    numbered = [index for index, name in enumerate(names) if _NUMBERED_END.fullmatch(name)]
    for sides in (
        [[_named(names, side) for side in pair] for pair in (*usual, *_LETTER_PAIRS)],
        [[_mentioning(names, side) for side in pair] for pair in usual],
        [
            [[a], [b]]
            for a, b in product(numbered[:_MOST_RIVALS], repeat=2)
            if are_numbered(names[a], names[b])
        ],
        [[_mentioning(names, side) for side in pair] for pair in (*_RARER_PAIRS, (_ACTORS, _RARER_THINGS))],
    ):
        pairs = [pair for src, dst in sides for pair in product(src[:_MOST_RIVALS], dst[:_MOST_RIVALS])]
        if pairs := [(src, dst) for src, dst in pairs if src != dst]:
            return pairs
    return []


def are_numbered(first: str, second: str) -> bool:
    """As 'node1' and 'node2' are, or 'gene_a' and 'gene_b'."""
    return first[:-1] == second[:-1] != "" and (first[-1] + second[-1]).lower() in ("12", "ab")


def is_id(name: str) -> bool:
    return "".join(_WORD.findall(name, 0, _LONGEST_NAME)[-1:]).lower() in {*_FILLERS, "key", "index"}


def is_dyglib(names: list[str]) -> bool:
    """Its ids are always in one space. pandas' index usually comes first."""
    return _DYGLIB in (names, names[1:])


def is_tgl(names: list[str]) -> bool:
    return bool(names) and is_unnamed(names[0]) and {"src", "dst", "time", "ext_roll"} <= set(names)


def lone_endpoints(names: list[str]) -> tuple[list[int], list[int]]:
    """Columns named as a source, and as a destination, whether or not they have a partner."""
    return _named(names, _SOURCES | _ACTORS), _named(names, _DESTINATIONS | _THINGS)


def time_columns(names: list[str]) -> list[int]:
    return _named(names, _TIMES)


def hinted_time_columns(names: list[str]) -> list[int]:
    """Columns such as 'created_at' or 'response_time', which are times only if their values agree."""
    return _mentioning(names, _TIME_HINTS)


def time_part(name: str) -> str:
    """'start_day' gives 'day'."""
    return next((word for word in _words(name)[-1:] if word in _TIME_PARTS), "")


def time_part_rank(name: str) -> int:
    return _TIME_PARTS.index(time_part(name) or "time")


def time_part_columns(names: list[str], time: int, within_a_day: bool) -> list[int]:
    """Columns named as further parts of that time. A 'second' may be a node, so it needs a 'minute'."""
    parts = {
        i: time_part(name) for i, name in enumerate(names) if _words(name)[:-1] == _words(names[time])[:-1]
    }
    wanted = _TIME_PARTS[
        _TIME_PARTS.index("hour") * within_a_day : None if "minute" in parts.values() else -1
    ]
    return [index for index, part in parts.items() if part in wanted]


def calendar_columns(names: list[str]) -> list[int]:
    """The year, the month, and as many finer parts as follow without a gap."""
    found = list(takewhile(bool, (_named(names, {part}) for part in _CALENDAR)))
    return [columns[0] for columns in found] if len(found) > 1 else []


def weight_columns(names: list[str]) -> list[int]:
    """Columns that describe an edge, and are named as something other than a time."""
    return _named(names, _WEIGHTS)


def edge_id_columns(names: list[str]) -> list[int]:
    return [index for index, name in enumerate(names) if re.fullmatch(r"(?i)(edge[_ ]?)?id", name)]


def strength_columns(names: list[str]) -> list[int]:
    """Columns that plainly say how strong an edge is, as a rating or a distance does not."""
    return _named(names, _STRENGTHS)


def snapshot_columns(names: list[str]) -> list[int]:
    return _named(names, _SNAPSHOTS)


def is_unnamed(name: str) -> bool:
    """As pandas leaves its index, on writing and on reading back."""
    return bool(re.fullmatch(r"|Unnamed: \d+|__index_level_\d+__", name))


def feature_columns(names: list[str]) -> list[int]:
    return [index for index, name in enumerate(names) if _FEATURE.fullmatch(name)]


def two_kinds(first: str, second: str) -> bool:
    """Whether the names are of different kinds of thing, such as users and items."""
    actors = _mentioning([first, second], _ACTORS)
    return len(actors) == 1 and 1 - actors[0] in _mentioning([first, second], _THINGS | _RARER_THINGS)


def one_kind(first: str, second: str) -> bool:
    """Whether the names say that both ends are of one kind: 'from' and 'to', 'user1' and 'user2'."""
    words = [_words(first), _words(second)]
    if words == [["u"], ["i"]]:  # user and item, but DyGLib writes them for any graph
        return False
    short, long = sorted(
        ({word for word in each if word[1:] and not word.isdigit()} for each in words), key=len
    )
    alike = short <= long if short else not long and len(words[0]) == len(words[1])
    return alike or bool(endpoint_pairs([first, second]))
