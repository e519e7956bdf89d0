"""Features of new images, made as those that a read-out was fitted to."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from objdims.config.networks import TEXT, Network
from objdims.config.settings import Settings
from objdims.core.errors import ObjdimsError, listing
from objdims.core.features import Band, Features
from objdims.core.kinds import OWN_TEXT
from objdims.core.layout import infer_objects
from objdims.core.names import listing_with_nearest, match_labels, slug
from objdims.core.recipe import IMAGENET
from objdims.core.stimuli import Stimuli
from objdims.inputs.objects import column_for, sentences_for
from objdims.io.features import UNKNOWN_LAYER, is_feature_folder, read_network
from objdims.io.files import cache_root
from objdims.io.images import ImageFiles, find_images
from objdims.io.manifest import MANIFEST, Manifest, read_manifest
from objdims.io.objects import read_objects
from objdims.io.output_files import list_input_files
from objdims.runner.embed import embed
from objdims.runner.extract import extract_features
from objdims.runner.memory import Modules, extract_modules
from objdims.runner.parallel import raise_failures


def reads_text(band: Band) -> bool:
    return bool(band.recipe and band.recipe.model.startswith(TEXT))


def network_of(band: Band, checkpoints: Mapping[str, Path]) -> Network:
    if (recipe := band.recipe) is None:
        raise ObjdimsError(
            f"The features of {band.network} came with no recipe, so new images cannot be "
            "treated alike. Extract their features as before, and give that folder."
        )
    if recipe.transform:
        raise ObjdimsError(
            f"{band.network} is a module of your own. In Python, pass it to objdims.predict "
            f"as modules={{'{band.network}': (module, transform)}}."
        )
    fields: dict[str, object] = {"model": recipe.model, "seed": recipe.seed, "as_named": True}
    if steps := recipe.preprocessing:
        fields["fit"] = steps.fit
        fields["recipe"] = "imagenet" if steps == replace(IMAGENET, fit=steps.fit) else "model"
    fields["checkpoint"] = checkpoints.get(band.network)
    return Network.parse(fields, "the read-out's recipe")


class NewImages:
    """Images, a feature folder, or a folder with one of those for each network."""

    def __init__(
        self,
        source: Path,
        objects: Path | None,
        modules: Modules,
        settings: Settings,
        scratch: Path,
    ) -> None:
        self._source, self._sheet = source, read_objects(objects) if objects else None
        self._modules, self._settings, self._scratch = modules, settings, scratch
        self._manifest: Manifest | None = None
        self._objects_path = objects

    def iterate_input_files(self) -> Iterator[Path]:
        """Yield the image, feature and sheet files that are read."""
        yield from list_input_files(self._source)
        if self._objects_path:
            yield self._objects_path

    def misfit(self, bands: Sequence[Band]) -> tuple[bool, bool]:
        """Lowest for a read-out that needs nothing more, and whose network the folder names."""
        seeing = [band for band in bands if not reads_text(band)]
        lacks_names = len(seeing) < len(bands) and not self._sheet
        if not is_feature_folder(self._source):
            own = {band.network for band in seeing if band.recipe and band.recipe.transform}
            return lacks_names or not own <= set(self._modules), False
        folder = self._source.absolute().name
        is_named = len(seeing) == 1 and folder in (seeing[0].network, slug(seeing[0].network))
        lacks_folder = len(seeing) > 1 and not all(map(self._subfolder, seeing))
        return lacks_names or lacks_folder, not is_named

    def features(
        self,
        bands: Sequence[Band],
        checkpoints: Mapping[str, Path],
        vouched_for: bool,
        windows: bool = False,
    ) -> list[Features]:
        """For each band. Names are settled before any network is loaded."""
        texts = [band for band in bands if reads_text(band)]
        seeing = [band for band in bands if band not in texts]
        count = len({band.network for band in seeing})
        found = {band: own for band in seeing if (own := self._given(band, count, vouched_for))}
        listed = [own.images for own in found.values()] or [self._images()]
        if odd := set.union(*map(set, listed)) - set.intersection(*map(set, listed)):
            raise ObjdimsError(
                f"In {self._source}, only some networks have {listing(sorted(odd))}."
            )
        found |= {band: self._embedded(band, listed[0], checkpoints) for band in texts}
        found |= self._extracted(
            [band for band in seeing if band not in found], checkpoints, windows
        )
        for band in bands:
            if band.recipe and (recipe := found[band].recipe):
                band.recipe.require_compatible(recipe, f"The features of {self._source}")
            if len(bands) > 1 and (width := found[band].values.shape[1]) != band.n_units:
                raise ObjdimsError(
                    f"{band.network} has {width} units here, and had {band.n_units}."
                )
        return [found[band] for band in bands]

    def objects_of(self, images: Sequence[str]) -> list[str]:
        if self._manifest and set(images) <= set(self._manifest.images):
            stimuli = self._manifest.stimuli()
            shows = dict(zip(stimuli.images, stimuli.image_objects, strict=True))
            return [shows[image] for image in images]
        with suppress(ObjdimsError):  # Folders that share a name gather no objects.
            return infer_objects(images, self._sheet.objects if self._sheet else ())
        return list(images)

    def files(self) -> ImageFiles | None:
        """None if there are only features."""
        folders = (self._source, *self._source.glob("*/"))
        return None if any(map(is_feature_folder, folders)) else find_images(self._source)

    def _images(self) -> tuple[str, ...]:
        if is_feature_folder(self._source):
            return self._read(self._source)[0].images
        files = find_images(self._source)
        self._manifest = files.manifest
        return tuple(files.paths)

    def _read(self, folder: Path) -> list[Features]:
        if (folder / MANIFEST).exists():
            self._manifest = read_manifest(folder / MANIFEST)
        return read_network(folder)

    def _subfolder(self, band: Band) -> Path | None:
        places = (self._source / name for name in (band.network, slug(band.network)))
        return next(filter(is_feature_folder, places), None)

    def _given(self, band: Band, n_networks: int, vouched_for: bool) -> Features | None:
        names, inner = (band.network, slug(band.network)), self._subfolder(band)
        if not (inner or is_feature_folder(self._source)):
            return None
        if not inner and n_networks > 1:
            raise ObjdimsError(
                f"This read-out takes several networks, so {self._source} needs a feature folder "
                f"for each. It has none called {names[1]}."
            )
        layers = self._read(folder := inner or self._source)
        same = [
            f for f in layers if f.layer == band.layer or UNKNOWN_LAYER in (f.layer, band.layer)
        ]
        if len(same) != 1:
            raise ObjdimsError(
                f"The read-out takes layer {band.layer} of {band.network}, and {folder} holds "
                f"{listing(features.layer for features in layers)}."
            )
        is_named = vouched_for or folder.absolute().name in names
        if not (is_named or (band.recipe and same[0].recipe)):
            raise ObjdimsError(
                f"No recipe shows that {folder} holds features of {band.network}. If it does, say "
                f"so with --network {band.network}."
            )
        return same[0]

    def _extracted(
        self, bands: Sequence[Band], checkpoints: Mapping[str, Path], windows: bool
    ) -> dict[Band, Features]:
        """A network's layers come from one pass."""
        networks, folders = {}, {band.network: self._scratch / slug(band.network) for band in bands}
        for name in folders:
            own = [band for band in bands if band.network == name]
            poolings = {band.recipe.pooling for band in own if band.recipe} - {"none"}
            how: dict[str, Any] = {"layers": tuple(band.layer for band in own)}
            how["pooling"] = poolings.pop() if len(poolings) == 1 else "auto"
            how["windows"] = windows and any(b.recipe and b.recipe.has_windows for b in own)
            if name in self._modules and own[0].recipe:
                module, how["device"] = {name: self._modules[name]}, self._settings.device
                (folders[name],) = extract_modules(module, self._source, self._scratch, how)
            else:
                networks[name] = network_of(own[0], checkpoints).model_copy(update=how)
        if networks:
            files = find_images(self._source)
            raise_failures(extract_features(files, networks, folders, self._settings, cache_root()))
        layers = {
            (name, features.layer): features
            for name, folder in folders.items()
            for features in read_network(folder)
        }
        return {band: layers[band.network, band.layer] for band in bands}

    def _embedded(
        self, band: Band, images: Sequence[str], checkpoints: Mapping[str, Path]
    ) -> Features:
        """A file's or folder's name may be anything, so it is never taken for the object's."""
        sheet, column = self._sheet, "text" if band.layer == OWN_TEXT else "label"
        stimuli = Stimuli(tuple(images), tuple(self.objects_of(images)))
        if not (sheet or (self._manifest and band.layer != OWN_TEXT)):
            raise ObjdimsError(
                f"This read-out uses {band.network}, which needs to know what each new image shows."
                f" Give --objects a sheet with the columns object ({listing(stimuli.objects, 3)}) "
                f"and {column}, or choose another --network."
            )
        if sheet and not self._manifest:
            found = match_labels(stimuli.objects, sheet.objects, str(sheet.path))
            if missing := [name for name in stimuli.objects if name not in found.values()]:
                names = listing_with_nearest(missing, set(sheet.objects) - set(found))
                raise ObjdimsError(f"{sheet.path} has no row for {names}. Add one for each.")
            column_for(sheet, column, stimuli.objects, complete=True)
        sentences = {band.layer: sentences_for(stimuli.objects, band.layer, sheet)}
        return embed(network_of(band, checkpoints), sentences, {"": stimuli})[""][0]
