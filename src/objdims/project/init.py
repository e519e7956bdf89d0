"""A study as a DVC and MLflow repository of its own."""

import shutil
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from objdims.config.recordings import Recorded
from objdims.config.settings import Settings
from objdims.config.study import PLACEHOLDER, ImageSet, Study, members_of
from objdims.core.errors import ObjdimsError
from objdims.core.names import name_key, slug
from objdims.core.stimuli import Stimuli
from objdims.inputs.recording_names import get_portable_paths, subject_of
from objdims.io.dvc import call
from objdims.io.files import write_text
from objdims.io.images import find_images
from objdims.io.manifest import MANIFEST, write_manifest
from objdims.project.layout import write_yaml
from objdims.project.upgrade import set_up
from objdims.runner.run import check_study

INPUTS = Path("data/inputs")
_IGNORED = (
    "/.venv/\n/.objdims/\n/mlflow.db*\n/mlartifacts/\n/dvc_plots/\n/reports/\n*.objdims-partial\n"
)


def _place(key: str, path: Path, number: int) -> tuple[str, ...]:
    """A recording's folder may be all that names its subject."""
    subject = subject_of(path) * (key in Recorded.model_fields)
    return str(number or ""), subject, path.absolute().name


class _Copier:
    """Copies inputs into the repository. Each copy's path is returned as params.yaml names it."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def copy(self, source: Path, *place: str) -> str:
        # DVC would read ${...} in a name as a reference.
        path = INPUTS.joinpath(*(part.replace("${", "$_{") for part in place))
        (self._root / path).parent.mkdir(parents=True, exist_ok=True)
        for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if file.is_file():
                target = self._root / path / file.relative_to(source)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(file, target)
        return path.as_posix()

    def images(self, source: Path, set_name: str) -> str:
        """As a plain folder, so that DVC sees every image that a manifest or a zip refers to."""
        files, folder = find_images(source), INPUTS / set_name / "images"
        parts = {name: PurePosixPath(name).parts for name in files.paths}
        names = {n: "/".join(p for p in own if p not in ("/", "..")) for n, own in parts.items()}
        if len(set(names.values())) < len(names):
            raise ObjdimsError(
                f"{source} lists images outside its folder under the same names. Gather them first."
            )
        for name, path in files.paths.items():
            (self._root / folder / names[name]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, self._root / folder / names[name])
        if files.manifest:
            listed = files.manifest.stimuli()
            renamed = Stimuli(tuple(names[name] for name in listed.images), listed.image_objects)
            write_manifest(self._root / folder / MANIFEST, renamed)
        return folder.as_posix()

    def image_set(self, study: Study, name: str, own: ImageSet) -> dict[str, Any]:
        """Copy the set's inputs, and return its keys that differ from their defaults."""
        fields = own.model_dump(mode="json", exclude_defaults=True)
        if own.images:
            fields["images"] = self.images(own.images, name)
        if own.networks:
            networks = study.networks if own is study else study.networks_of(name)
            fields["networks"] = [slug(network) for network in networks]
        if own.features:
            fields["features"] = self._copy_features(study, name)
        # Each file keeps its name, which may be that of a dimension or a region.
        for key, paths in own.own_files().items():
            # The directories of NIfTI volumes may name their runs, and so their order.
            volume_paths = get_portable_paths(paths) if key == "responses" else {}
            copies = []
            for number, path in enumerate(paths, 1):
                if path in volume_paths:
                    parts = PurePosixPath(volume_paths[path]).parts
                else:
                    parts = _place(key, path, number if len(paths) > 1 else 0)
                copies.append(self.copy(path, name, key, *parts))
            fields[key] = copies if isinstance(fields[key], list) else copies[0]
        return {key: value for key, value in fields.items() if value is not None}

    def _copy_features(self, study: Study, set_name: str) -> list[str]:
        """Copy the set's feature directories, and return its key `features`."""
        paths = []
        for network, directory in study.ready_made(set_name).items():
            path = self.copy(directory, set_name, "features", slug(network))
            if set_name == study.set_name and network in study.networks:
                # A pattern keeps the network at its index in `networks`, which `pairs` reads.
                path = PurePosixPath(path).with_name(PLACEHOLDER).as_posix()
            paths.append(path)
        return list(dict.fromkeys(paths))

    def copy_definitions(self, study: Study) -> dict[str, dict[str, Any]]:
        """Copy the checkpoints, and return the key `definitions` with presets written out."""
        networks = study.definitions | {name: study.network(name) for name in study.made}
        definitions = {}
        for name, network in networks.items():
            definition = network.model_dump(mode="json", exclude_none=True)
            if network.checkpoint:
                file_name = slug(name) + network.checkpoint.suffix
                definition["checkpoint"] = self.copy(network.checkpoint, "checkpoints", file_name)
            definitions[slug(name)] = definition
        return definitions


def _declare(study: Study, copier: _Copier) -> dict[str, Any]:
    """Copy the study's inputs, and return its entry in params.yaml."""

    def renamed(joined: str) -> str:
        return "+".join(slug(n) if n in study.all_networks else n for n in members_of(joined))

    fields = copier.image_set(study, study.set_name, study)
    if study.name == slug(study.name):
        fields.pop("name", None)  # The entry's key is the name.
    if definitions := copier.copy_definitions(study):
        fields["definitions"] = definitions
    for key in fields.keys() & {"combine", "partial"}:
        fields[key] = [renamed(joined) for joined in fields[key]]
    # Labels and descriptions follow the networks whose names are replaced by slugs.
    networks = (*study.all_networks, *study.combinations)
    new_names = {name_key(name): renamed(name) for name in networks if renamed(name) != name}
    for key in fields.keys() & {"labels", "descriptions"}:
        texts = fields[key].items()
        fields[key] = {new_names.get(name_key(name), name): text for name, text in texts}
    for name, test_set in study.test_sets.items():
        fields["test_sets"][name] = copier.image_set(study, name, test_set)
    # These are written out so that `dvc exp run -S` can change them.
    always = study.model_dump(mode="json", include={"set_name", "drop_unrated", "training"})
    always |= {"n_dimensions": study.n_dimensions} if study.similarity else {}
    return fields | always


def init_repository(folder: Path, study: Study, settings: Settings) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ObjdimsError(
            f"{folder} is not empty. Name a new folder; the inputs are copied into it."
        )
    if not shutil.which("git"):
        raise ObjdimsError("`objdims init` needs git. `objdims run` does not.")
    check_study(study, settings)
    folder = folder.absolute()
    name = slug(study.name if study.is_named else folder.name)
    folder.mkdir(parents=True, exist_ok=True)
    # The folder itself stays, because it may be a shell's current one, a link or a mount.
    with TemporaryDirectory(".objdims-partial", dir=folder) as partial:
        root = Path(partial)
        params = settings.model_dump(mode="json")
        if not settings.overwrite:
            del params["overwrite"]  # Only `objdims run` reads it.
        params["studies"] = {name: _declare(study, _Copier(root))}
        write_yaml(root / "params.yaml", params)
        write_text(root / ".gitignore", _IGNORED)
        write_text(root / ".gitattributes", "* text=auto eol=lf\n")  # Results are hashed.
        set_up(root)
        for entry in list(root.iterdir()):
            entry.rename(folder / entry.name)
    call("git", "init", "--quiet", cwd=folder)
    call("dvc", "init", "--quiet", cwd=folder)
    write_text(folder / ".dvc/config", "[core]\n    analytics = false\n    check_update = false\n")
    write_text(folder / ".dvcignore", "*.objdims-partial\n.DS_Store\n")
    call("dvc", "add", INPUTS, cwd=folder)
    call("git", "add", "--all", cwd=folder)
