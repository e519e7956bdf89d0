"""Subjects, sessions, regions and time points, from columns or variables that list them."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from objdims.io.rdm_tags import Tags, is_tagged, role_of, summaries_among, tag_key, tag_names


def rows_by[Key](keys: Iterable[Key]) -> dict[Key, list[int]]:
    """The positions at which each distinct key stands."""
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows


def tag_rows(
    columns: Mapping[str, Sequence[str]], count: int, where: object, named: bool = False
) -> tuple[list[Tags], dict[str, str]]:
    """Tags for rows that columns describe, and what each column that was used holds.

    With `named`, a column of names that differ stands for subjects, if nothing else does.
    """
    tags, used = [Tags()] * count, {}
    for title in sorted(columns, key=lambda title: role_of(title) is None):
        spelt: dict[tuple[str, ...], str] = {}
        first = {own: spelt.setdefault(tag_key(own), own) for own in dict.fromkeys(columns[title])}
        role, levels = role_of(title), list(spelt.values())
        if role == "subject":
            if any(tag.subject for tag in tags):
                continue  # Were the first column not enough, two values would meet in one cell.
            summaries = summaries_among(levels)
            own = [
                Tags(subject=level, summary=level if level in summaries else "", subject_list=title)
                for level in levels
            ]
        elif role:
            own = [Tags(**{role: "time " * (role == "time") + level}) for level in levels]
        elif len(levels) > 1 and (
            is_tagged(levels[0])
            or (named and len(levels) == count and not any(tag != Tags() for tag in tags))
        ):
            own = tag_names(levels, "subject", where)
            if any(tag.subject for tag in tags) and any(tag.subject for tag in own):
                continue
        else:
            continue
        of_level = dict(zip(levels, own, strict=True))
        rows = list(zip(tags, columns[title], strict=True))
        merged = {(tag, cell): of_level[first[cell]].within(tag) for tag, cell in set(rows)}
        tags, used[title] = [merged[row] for row in rows], f"{role or 'name'}s"
    return tags, used
