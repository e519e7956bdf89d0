"""The conditions of an RDM, from its own labels or from the stated order."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from objdims.core.errors import ObjdimsError
from objdims.core.sheets import Account
from objdims.io.order_file import may_be_header, read_order_file
from objdims.io.pair_names import condition_key
from objdims.io.rdm_scans import Scan, condensed, fits, numbering


@dataclass
class Order:
    """--rdm-order, which serves whichever of a study's RDMs lack labels."""

    path: Path | None
    names: list[str] | None
    needed: bool = False
    contradicted: str = ""  # By which file, and where.
    notes: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, path: Path | None) -> "Order":
        if path is None:
            return cls(None, None)
        account = Account()
        names = read_order_file(path, account)
        _require_distinct(names, path)
        if len(names) < 3:
            raise ObjdimsError(f"{path} must list the conditions, one on each line.")
        return cls(path, names, notes=account.notes)

    def select_names(self, shapes: Collection[tuple[int, ...]], file: Path) -> list[str] | None:
        """Return the names for unlabelled arrays of these shapes, without any header line."""
        names = self.names
        if names is None or any(fits(shape, len(names)) for shape in shapes):
            return names
        if not any(fits(shape, len(names) - 1) for shape in shapes):
            return names
        if not may_be_header(names[0]):
            raise ObjdimsError(
                f"{self.path} lists {len(names)} conditions, and {file} has {len(names) - 1}. If "
                f"its first line, '{names[0]}', is a header, delete it or call it 'condition'."
            )
        return self._skip_header(names)

    def _skip_header(self, names: list[str]) -> list[str]:
        note = f"{self.path.name if self.path else ''}: set aside as a header: {names[0]}."
        if note not in self.notes:
            self.notes.append(note)
        return names[1:]

    def label(self, scan: Scan, file: Path) -> tuple[Scan, str]:
        """The RDM with its conditions, and where those came from."""
        if scan.labels is None:
            if (names := self.select_names([scan.values.shape], file)) is None:
                raise unlabelled(file)
            condensed(scan.values, len(names), file)  # Refuses another number of pairs.
            return self._named(scan, names)
        own = _require_distinct(scan.labels, file)
        names = self.names or []
        has_extra_name = len(names) == len(own) + 1 and condition_key(names[0]) not in own
        if has_extra_name and may_be_header(names[0]):
            names = self._skip_header(names)
        stated = [condition_key(name) for name in names]
        if names and own != stated:
            positions = numbering(scan.labels)
            if positions and len(own) == len(stated) and _is_placeholder(own, stated):
                return self._named(scan, [names[position] for position in positions])
            if scan.ordered or set(own) != set(stated):
                self.contradicted = self.contradicted or _difference(scan.labels, names, file)
        return scan, "its own labels"

    def _named(self, scan: Scan, names: Sequence[str]) -> tuple[Scan, str]:
        self.needed = True
        return replace(scan, labels=names), self.path.name if self.path else ""

    def require_agreement(self) -> None:
        if self.contradicted and not self.needed:
            raise ObjdimsError(
                f"{self.contradicted}. If its labels are right, leave out --rdm-order; if "
                f"{self.path} is right, correct or delete the labels."
            )


def unlabelled(file: Path, why: str = "") -> ObjdimsError:
    return ObjdimsError(
        f"{file} does not name its conditions{why}. List them, one on each line and in the "
        "matrix's order, in a text file, and give it as rdm_order (--rdm-order). In a sheet of "
        "pairs, two columns can name them instead."
    )


def _is_placeholder(own: list[str], stated: list[str]) -> bool:
    """Labels that only count, as pandas and R write them, and are not the stated names."""
    return not set(own) & set(stated) or (own[0].isdigit() and set(own) != set(stated))


def _require_distinct(labels: Sequence[str], where: Path | None) -> list[str]:
    keys = [condition_key(label) for label in labels]
    if len(set(keys)) < len(keys):
        twice = next(label for label, key in zip(labels, keys, strict=True) if keys.count(key) > 1)
        raise ObjdimsError(f"{where} names a condition twice: {twice}.")
    return keys


def _difference(labels: Sequence[str], names: Sequence[str], file: Path) -> str:
    for number, (label, name) in enumerate(zip(labels, names, strict=False), 1):
        if condition_key(label) != condition_key(name):
            return f"{file} has {label} as condition {number}, but the stated order has {name}"
    return f"{file} has {len(labels)} conditions, but the stated order has {len(names)}"
