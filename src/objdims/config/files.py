"""The two YAML layouts: one study in a file, and a pipeline's params.yaml."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from objdims.config.base import unknown_keys
from objdims.config.settings import Settings
from objdims.config.study import DEFAULT_NAME, Study
from objdims.core.errors import ObjdimsError, listing
from objdims.core.names import is_plain, with_nearest

IMAGE_SETS = Path("data/images")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = YAML(typ="safe", pure=True).load(path)
    except (OSError, YAMLError) as error:
        raise ObjdimsError(f"{path} cannot be read: {error}") from None
    if not isinstance(content, dict):
        raise ObjdimsError(f"{path} must hold `key: value` lines.")
    return content


def split_options(options: dict[str, Any], where: str) -> tuple[Study, Settings]:
    """Sort one flat mapping into a study and its settings."""
    if fault := unknown_keys(options, [*Study.model_fields, *Settings.model_fields]):
        raise ObjdimsError(f"{where}: {fault}.")
    study = {key: value for key, value in options.items() if key in Study.model_fields}
    settings = {key: value for key, value in options.items() if key not in study}
    return Study.parse(study, where), Settings.parse(settings, where)


def read_study_file(path: Path) -> dict[str, Any]:
    """A study file's options, with its paths taken from the file's own folder."""
    given = {key: value for key, value in read_yaml(path).items() if value is not None}
    if path.stem != DEFAULT_NAME:
        given.setdefault("name", path.stem)
    study, settings = split_options(given, str(path))
    excluded_keys = set() if study.is_named else {"name"}
    study = study.with_paths(lambda given: path.parent / given.expanduser())
    return study.model_dump(exclude=excluded_keys) | settings.model_dump()


@dataclass(frozen=True)
class Params:
    settings: Settings
    declared: dict[str, dict[str, Any]]  # The `studies` mapping as it was written.

    @classmethod
    def read(cls, path: Path = Path("params.yaml")) -> "Params":
        content = read_yaml(path)
        declared = content.pop("studies", None)
        if not isinstance(declared, dict):
            raise ObjdimsError(f"{path} has no `studies` mapping.")
        return cls(Settings.parse(content, str(path)), {str(k): v for k, v in declared.items()})

    def studies(self, key: str) -> dict[Path, Study]:
        """By their folder. A study with `run_on` runs once for each image set listed there."""
        if key not in self.declared:
            raise ObjdimsError(f"params.yaml has no study {with_nearest(key, self.declared)}.")
        fields, where = {"name": key, **(self.declared[key] or {})}, f"params.yaml, studies.{key}"
        sets = fields.pop("run_on", None)
        sets = [sets] if isinstance(sets, str) else sets
        if odd := [name for name in (key, *(sets or ())) if not is_plain(str(name))]:
            raise ObjdimsError(f"{where}: name {listing(odd)} with letters, digits, - and _ only.")
        if sets is None:
            return {Path(key): Study.parse(fields, where)}
        named = {own: {"name": f"{key}-{own}", "set_name": own} for own in map(str, sets)}
        every = {own: fields | names | {"images": IMAGE_SETS / own} for own, names in named.items()}
        return {Path(key, own): Study.parse(given, where) for own, given in every.items()}
