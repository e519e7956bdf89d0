"""Whose RDM is it? Subjects, sessions, regions and time points, told from names."""

import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise

from objdims.core.errors import ObjdimsError, listing

HOW_TO_NAME = "such as sub-01_ses-2, sub-01_roi-V1 or sub-01_time-100"
_ROLE_WORDS = {
    "subject": "subject|subj|sub|sbj|participant|rater|observer|worker|person|monkey|ppt|pp|pid",
    "session": "session|sess|ses|run|scan|day|visit|block|repetition|repeat|rep|split|half|trial",
    "region": "region|roi|area|parcel",
    "time": "time.?point|time.?bin|time.?window|time|latency|bin|tp",
}
_START, _END = r"(?<![^\W_])", r"(?![^\W_])"
_CLOCK = r"-?\d+(?:\.\d+)?"
_PATTERNS = {
    role: re.compile(rf"{_START}(?:{pattern}){_END}", re.IGNORECASE)
    for role, pattern in {
        "subject": rf"(?:{_ROLE_WORDS['subject']})[\s_:-]*\d+[a-z]?|sub-[^\W_]+",
        "session": rf"(?:{_ROLE_WORDS['session']})[\s_:-]*\d+|(?:ses|run|session)-[^\W_]+"
        r"|(?:session|run)[\s_]?[a-d]|odd|even",
        "region": r"(?:roi|region)-[^\W_]+|(?:roi|region)[\s_]?\d+",
        "time": rf"(?:{_ROLE_WORDS['time']}|t)[\s_:=-]?{_CLOCK}(?:m?s)?|{_CLOCK}[\s_]?ms",
    }.items()
}
# These say too little to count, unless most of the names have them.
_SHORT_SUBJECT = re.compile(rf"{_START}[sp][_-]?\d+{_END}", re.IGNORECASE)
_AREA = re.compile(
    rf"{_START}(?:[lr]h?[_-]?|(?:left|right)[\s_-]?)?(?:h?v[1-8][abdv]?|[hmpca]?it[c]?|evc|lo[c12]?"
    rf"|l?otc|v[ot]t?c?[12]?|ffa[12]?|ofa|ppa|opa|eba|fba|rsc|vwfa|h?mt|mst|[ap]?(?:ips|sts)|atl"
    rf"|\w?[lm]?pfc|ofc|phc|prc|teo|hippocampus|amygdala){_END}",
    re.IGNORECASE,
)
_REGION_PREFIX = re.compile(r"(?i)^(roi|region)-")
_MEANS = {"mean", "average", "averaged", "avg", "median", "grandmean", "groupmean", "groupavg"}
_MODELS = {"model", "ceiling"}
_COHORTS = re.compile(r"(?i)(control|ctrl|con|hc|patient|pat|young|old|child|adult|male|female)s?")
_WHOLES = {"group", "grand", "all", "pooled", "overall", "total", "consensus"}
_FILLERS = {"rdm", "rdms", "data", "arr", "sub", "subs", "subjects", "participants", "of", "across"}
SPREADS = {"sd", "std", "stdev", "se", "sem", "var", "variance", "ci", "count", "counts", "pvalue"}


@dataclass(frozen=True)
class Tags:
    """Each is empty where nothing says."""

    region: str = ""
    subject: str = ""
    session: str = ""
    time: str = ""
    variant: str = ""  # What else tells one subject's RDMs apart, as "pre" and "post" do.
    summary: str = ""  # The name, if it is that of a mean or spread over subjects.
    # The title of the column or variable that lists the subjects, if one does.
    subject_list: str = field(default="", compare=False)

    def within(self, outer: "Tags") -> "Tags":
        """The tags of a column or variable, completed by those of its file."""
        both = {
            role: " ".join(filter(None, (getattr(outer, role), getattr(self, role))))
            for role in ("region", "session", "time", "variant", "summary", "subject_list")
        }
        return Tags(subject=self.subject or outer.subject, **both)


Named = dict[str, Tags]


def words(name: str) -> list[str]:
    """ParticipantID, participant_id and 'Participant ID' have the same."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def role_of(title: str) -> str | None:
    """What a column, variable or descriptor with this title lists."""
    extras = {"id", "ids", "name", "names", "number", "no", "nr", "num", "code", "label", "labels"}
    kept = " ".join(w for w in words(title) if w not in extras | {"ms", "s", "index", "list"})
    roles = (role for role, own in _ROLE_WORDS.items() if re.fullmatch(rf"(?:{own})s?", kept))
    return next(roles, None)


def names_a_subject(name: str, briefly: bool = False) -> bool:
    return bool(_PATTERNS["subject"].search(name) or (briefly and _SHORT_SUBJECT.search(name)))


def is_tagged(name: str) -> bool:
    return any(pattern.search(name) for pattern in (*_PATTERNS.values(), _SHORT_SUBJECT, _AREA))


def tag_key(tag: str) -> tuple[str, ...]:
    """sub-01, sub_1 and Sub1 are one person."""
    text = unicodedata.normalize("NFKC", tag).casefold()
    return tuple(re.findall(r"^-(?=\d)|[^\W\d_]+|\d+\.\d+|[1-9]\d*|0(?!\d)", text)) or (text,)


def tag_names(names: Sequence[str], otherwise: str, where: object) -> list[Tags]:
    """Tags for sibling files, columns or variables. Plain names get the role `otherwise`."""
    summaries = summaries_among(names)
    members = [name for name in names if name not in summaries]
    found: dict[str, dict[str, str]] = {name: {} for name in names}
    rest = {name: name for name in names}
    for role, pattern in [*_PATTERNS.items(), ("subject", _SHORT_SUBJECT), ("region", _AREA)]:
        share = sum(bool(pattern.search(rest[name])) for name in members) / len(members)
        if pattern in (_SHORT_SUBJECT, _AREA) and share <= 0.5:
            continue
        for name in found:
            if role not in found[name] and (matches := pattern.findall(rest[name])):
                found[name][role] = " ".join(matches if role == "session" else matches[:1])
                rest[name] = pattern.sub(" ", rest[name], count=int(role != "session"))
    if len({found[name].get("region") for name in members}) == 1:
        for own in found.values():
            own.pop("region", None)
    parts = {name: re.findall(r"[^\W_]+", rest[name]) for name in members}
    common = set.intersection(*({part.lower() for part in own} for own in parts.values()))
    left = {name: " ".join(p for p in parts[name] if p.lower() not in common) for name in members}
    tags = {name: Tags(**found[name]) for name in members}
    if any(own.subject for own in tags.values()):
        tags = _beside_subjects(tags, left, otherwise, where)
    elif otherwise == "region" and len(found) > 1:
        tags = _as_regions(tags, left)
    elif len(tags) > 1:
        tags = _without_subjects(tags, left, where)
    are_regions = otherwise == "region" and not any(own.subject for own in tags.values())
    for name in summaries:
        plain = _content(name) - _MEANS - _WHOLES - SPREADS
        twins = (tags[member] for member in members if _content(member) == plain)
        twin = next(twins, Tags(region=name) if are_regions else Tags(**found[name]))
        tags[name] = replace(twin, subject=name, summary=name)
    return [replace(tags[name], region=_REGION_PREFIX.sub("", tags[name].region)) for name in names]


def _content(name: str) -> set[str]:
    return set(words(name)) - _FILLERS


def summaries_among(names: Sequence[str]) -> set[str]:
    """Names of means, spreads and models, where other names are not."""
    own_words = {name: _content(_AREA.sub(" ", name)) for name in names}
    common = set.intersection(*own_words.values())
    people = {name: "".join(_PATTERNS["subject"].findall(name)) for name in names}
    n_names = Counter(people.values())
    # Without a mean beside it, SD is someone's initials.
    has_mean = any(own & _MEANS for own in own_words.values())
    telling = _MEANS | _MODELS | {word for word in SPREADS if has_mean or len(word) > 2}
    found = set()
    for name, every in own_words.items():
        own = every - common
        is_their_only = re.search(r"\d", people[name]) and n_names[people[name]] == 1
        if (own & telling or (own and own <= _WHOLES)) and not is_their_only:
            found.add(name)
    return found if found != set(names) else set()


def _beside_subjects(tags: Named, left: Mapping[str, str], otherwise: str, where: object) -> Named:
    """`left` has the words of each name that are no tag, and that not all names share."""
    whole_names = {name: replace(own, subject=name) for name, own in tags.items()}
    if strays := [name for name, own in tags.items() if not own.subject]:
        if otherwise == "region":
            return {n: replace(t, region=t.region or n * (n in strays)) for n, t in tags.items()}
        if len(strays) < len(tags) / 2:
            raise ObjdimsError(
                f"{where}: {listing(strays)} could be a subject or something else, such as a "
                f"model, since the others are named like {next(n for n in tags if n not in strays)}"
                ". Name it like them, or keep it elsewhere."
            )
        return whole_names
    if len(set(tags.values())) == len(tags):
        return tags if any(t.session or t.time or t.region for t in tags.values()) else whole_names
    n_subjects = Counter(rest for rest, _ in {(left[n], own.subject) for n, own in tags.items()})
    fewest = min(2, len({own.subject for own in tags.values()}))
    variants = {name: left[name] for name in tags if n_subjects[left[name]] >= fewest}
    if any(map(str.isdigit, variants.values())):
        raise ObjdimsError(
            f"{where}: the numbers in {listing(tags, 4)} could be sessions, regions or time "
            f"points. Say which in the names, {HOW_TO_NAME}."
        )
    return {name: replace(own, variant=variants.get(name, "")) for name, own in tags.items()}


def _as_regions(tags: Named, left: Mapping[str, str]) -> Named:
    return {
        name: Tags(region=left[name]).within(own)
        if own.session or own.time
        else Tags(region="" if not _content(name) or re.fullmatch(r"arr_\d+", name) else name)
        for name, own in tags.items()
    }


def _without_subjects(tags: Named, left: Mapping[str, str], where: object) -> Named:
    parts = {tuple(rest.split()) for rest in left.values()}
    crossed = all(len(own) == 2 for own in parts) and all(
        1 < len(set(side)) <= len(parts) / 1.5 and not all(map(_COHORTS.fullmatch, side))
        for side in zip(*parts, strict=True)
    )
    # Two letters, such as IT, may be initials.
    some_areas = any(len(n) > 2 and _AREA.fullmatch(n) and not tags[n].region for n in tags)
    if crossed or some_areas or _is_an_axis([*tags]):
        raise ObjdimsError(
            f"{where}: {listing(tags, 4)} could each be a subject, or be sessions, regions or time "
            f"points. Say which in the names, {HOW_TO_NAME}."
        )
    if all(own == Tags() for own in tags.values()):
        return {name: Tags(subject=name) for name in tags}
    regions = [own.region for own in tags.values()]
    if not any(regions) or (all(regions) and len(set(left.values())) < len(left)):
        return {name: replace(own, subject=left[name]) for name, own in tags.items()}
    return _as_regions(tags, left)


def _is_an_axis(names: Sequence[str]) -> bool:
    """0, 50, 100, 150 or -0.1, 0, 0.1, 0.2 are hardly people."""
    if len(names) < 4 or not all(re.fullmatch(_CLOCK + r"(e-\d+)?", name) for name in names):
        return False
    steps = {round(after - before, 6) for before, after in pairwise(sorted(map(float, names)))}
    return len(steps) == 1 and steps != {1}
