"""What the title of a column suggests. The readers check each suggestion against the cells."""

import re
import unicodedata
from collections.abc import Collection

# A word ends at punctuation and at a change of case, and a number keeps its sign.
WORD = re.compile(r"(?:(?<![^\W_])-(?=\d))?[^\W_](?:(?!(?<=[a-z])[A-Z])[^\W_])*")

_THING = "objects?|concept|item|stimulus|stimuli|stim|image|img|picture|pic|word"
_WHO = "rater|subject|participant|subj|sub|observer|worker|respondent|judge|annotator|pp|ppt"
_NUMBER = "id|idx|index|no|nr|num|number|code"

OBJECT = re.compile(rf"name|({_THING})( ?(name|label|file|{_NUMBER}))?")
RATER = re.compile(rf"({_WHO}|person|user)( ?(name|{_NUMBER}))?|response ?id|(prolific )?pid|sid")
DIMENSION = re.compile(
    r"(dimension|dim|variable|scale|question|attribute|feature|property|measure|trait)"
    r"( ?(name|label))?"
)
VALUE = re.compile(r"(slider )?(rating|value|score|response|resp|answer)s?")
REPEAT = re.compile(rf"(session|run|repeat|repetition|rep|wave|day)( ?({_NUMBER}))?")
TRIAL = re.compile(rf"trial( ?(n|{_NUMBER}))?|.*this (trial )?n")
BLOCK = re.compile(rf"block( ?({_NUMBER}))?")  # May hold repeats, or one dimension each.
MEAN = re.compile(r"m|mean|avg|average")
SUMMARY = re.compile(r"((group|grand|overall) )?(mean|average|avg|median|sd|std|sem|total|sum)")
# Such as rater3, which can only be a person, and P3, which may be.
PERSON = re.compile(rf"(?<![a-z\d])({_WHO})[\s_.-]?\d+(?![a-z\d])", re.IGNORECASE)
INITIAL = re.compile(r"(?<![a-z\d])[psr]\d+(?![a-z\d])", re.IGNORECASE)
COUNTER = re.compile(
    rf"|unnamed \d+|row( ?names?)?|(({_THING}|{_WHO}|row|trial|category|list) ?)?({_NUMBER})"
    r"|.* (id|uid|idx)|id .*|trial"
)

_SPREAD = (
    r"sd|s d|std|stdev|stddev|st dev|std dev|stderr|std err(or)?|standard (deviation|error)|iqr"
    r"|(95 )?ci(95| 95)?( (low|lower|lo|high|upper|hi))?"
)
_RATINGS = rf"({_WHO}|rating|response|judge?ment|answer|vote|trial|ob|observation)s?|people|valid"
_STATISTIC = re.compile(
    rf"(.* )?(({_SPREAD})( .*)?|(se|s e|sem)( \d+)?)|n( \d+)?|count|var|variance|sample size"
    rf"|(n|no|nr|num|number|count|total)( of)? ?({_RATINGS})|({_RATINGS}) (n|count)|raters"
)
# These describe a rating only beside it: size_min beside size, but not n_parts or sem_distance.
_BESIDE = re.compile(
    r"n|count|se|sem|var|variance|min|max|range|median|mdn|lower|upper|low|high|err|error|conf"
    r"|confidence"
)
_TIMING = re.compile(
    r"(.* )?(rt|(reaction|response) time|(first|last) click|page submit|click count)( m?s)?|rt .*"
)
_GROUPING = re.compile(r"category|class|group|cluster|set|list")
_LOGGED = re.compile(
    r"(.* )?(started|stopped|timestamp|date|this (rep n|index))|time( elapsed| stamp)?|progress"
    r"|finished|duration( in seconds| m?s)?|(presentation |trial )?order|frame rate|status"
    r"|(start|end) ?(date|time)|.*version|trial type"
)
PERSONAL = re.compile(
    rf"(({_WHO}) )?(gender|sex|age|hand(edness)?|(native )?language|country|group|education|site)"
)
AS_STATISTICS, AS_TIMINGS = "as statistics of a rating", "as timings"


def key(title: str) -> str:
    return " ".join(WORD.findall(unicodedata.normalize("NFKC", title))).casefold()


def says(title: str, *patterns: re.Pattern[str]) -> bool:
    words = key(title)
    return any(pattern.fullmatch(words) for pattern in patterns)


def stem(title: str) -> str:
    """What a column is about: size, for size_mean."""
    return " ".join(word for word in key(title).split() if not MEAN.fullmatch(word))


def is_statistic(title: str) -> bool:
    """Whether a title names a statistic, but not what it is a statistic of."""
    return says(title, MEAN, SUMMARY, _BESIDE) or re.fullmatch(_SPREAD, key(title)) is not None


def is_logged(title: str) -> bool:
    """Whether experiment software writes such a column beside each answer."""
    return says(title, _LOGGED, _TIMING, REPEAT, TRIAL, BLOCK)


def why_no_dimension(title: str, stems: Collection[str], whole_numbers: bool) -> str | None:
    """`stems` are those of all the sheet's columns of numbers."""
    words = key(title).split()
    ends = [(words[0], words[1:]), (words[-1], words[:-1])] if words else []
    is_beside = any(_BESIDE.fullmatch(word) and " ".join(rest) in stems for word, rest in ends)
    run_together = {re.sub(end, "", key(title)) for end in ("^sd", "s[de]$")} - {key(title), ""}
    if says(title, _STATISTIC) or is_beside or not run_together.isdisjoint(stems):
        return AS_STATISTICS
    if says(title, _TIMING):
        return AS_TIMINGS
    if whole_numbers and says(title, COUNTER, _GROUPING):
        return "as counters or labels"
    return None
