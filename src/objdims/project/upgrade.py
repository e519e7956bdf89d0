"""Setting a repository up for the installed objdims: `objdims pipeline`."""

from collections.abc import Collection
from pathlib import Path
from string import Template

from objdims.config.files import Params, read_yaml
from objdims.config.settings import PLACEMENT
from objdims.core.errors import ObjdimsError, listing
from objdims.core.version import __version__
from objdims.io.dvc import call
from objdims.io.files import remove, write_text
from objdims.project.layout import ABOUT, PIPELINE, PREPARED, RESULTS, TABLES, editable, write_yaml

_GENERATED = "# Written by `objdims pipeline`"  # How dvc.yaml began up to 0.3.0.
_OLD_WORK = ("data/features/", "data/work/", "data/tracked.txt")


def template(name: str) -> Path:
    return Path(__file__).with_name("templates") / f"{name}.in"


def _retire_generated(root: Path, studies: Collection[str]) -> None:
    """Earlier results stay where they are until the next run, and in git's and DVC's history."""
    stages = read_yaml(lock)["stages"].values() if (lock := root / "dvc.lock").exists() else ()
    outs = [Path(out["path"]) for stage in stages for out in stage.get("outs", ())]
    folders = [own / key for key in studies for own in (RESULTS, TABLES, PREPARED)]
    files = (path for own in folders for path in (root / own).rglob("[!.]*") if path.is_file())
    found = [path.relative_to(root) for path in files]
    if foreign := [path for path in found if not any(map(path.is_relative_to, outs))]:
        raise ObjdimsError(f"DVC now empties these folders for each run. Move {listing(foreign)}.")
    call("git", "rm", "-rqf", "--cached", "--ignore-unmatch", *folders, cwd=root)
    work = [path for path in outs if path.as_posix().startswith(_OLD_WORK)]
    for path in (*work, PIPELINE, *map(Path, ("dvc.lock", "objdims.version"))):
        remove(root / path)


def set_up(root: Path) -> None:
    """Stages, inputs and plots that users added to dvc.yaml stay."""
    params, written = Params.read(root / "params.yaml"), editable(root / "params.yaml")
    defaults = params.settings.model_dump(mode="json", exclude={*PLACEMENT, *written})
    if defaults:  # DVC refuses to depend on a key that is not written out.
        for place, (key, value) in enumerate(defaults.items()):
            written.insert(place, key, value)
        write_yaml(root / "params.yaml", written)
    if (root / PIPELINE).exists() and (root / PIPELINE).read_text("utf-8").startswith(_GENERATED):
        _retire_generated(root, params.declared)
    pipeline = editable(template(PIPELINE.name))
    own = editable(root / PIPELINE) if (root / PIPELINE).exists() else pipeline
    for part, theirs in ((pipeline, own), (pipeline["stages"], own["stages"])):
        part.update({key: value for key, value in theirs.items() if key not in part})
    deps = pipeline["stages"]["prepare"]["do"]["deps"]
    theirs = own["stages"].get("prepare", {}).get("do", {}).get("deps", ())
    deps.extend([path for path in theirs if path not in deps and (root / path).exists()])
    write_yaml(root / PIPELINE, pipeline)
    missing = [own for own in ("plots/curves.vl.json", "README.md") if not (root / own).exists()]
    for name in missing + [ABOUT.name] * (not (root / "src/launch.py").exists()):
        text, studies = template(Path(name).name).read_text("utf-8"), ", ".join(params.declared)
        write_text(root / name, Template(text).safe_substitute(version=__version__, name=studies))
