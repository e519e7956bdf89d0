"""A study: which images, networks and human data belong together."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_serializer, field_validator, model_validator

from objdims.config.base import Block, Names, Paths, Words, as_list, split_at_commas
from objdims.config.networks import BASELINE_NAMES, PRESETS, Network, resolve_network
from objdims.config.networks import TEXT as TEXT_PREFIX
from objdims.config.recordings import Recorded
from objdims.core.errors import ObjdimsError, listing
from objdims.core.kinds import COMBINATION, COVARIATES, IMAGE, TEXT
from objdims.core.names import is_plain, with_nearest
from objdims.core.sheets import SHEET_KEYS, Stated

PLACEHOLDER = "{network}"
DEFAULT_NAME = "study"
_MOST_COMBINED = 4  # Each further network triples the mixes that are tried.


def members_of(joined: str) -> tuple[str, ...]:
    """The names in A+B."""
    return tuple(part.strip() for part in joined.split("+"))


def unlisted_members(keys: Mapping[str, Any]) -> tuple[str, ...]:
    """The networks that only a combination names, with any layers that it gives them."""
    specs = [str(own) for own in as_list(keys.get("networks"))]
    listed = {Path(own).absolute().name for own in as_list(keys.get("features"))}
    listed |= {spec.partition("@")[0] for spec in specs}
    known, found = {*PRESETS, *BASELINE_NAMES, *(keys.get("definitions") or ())}, dict[str, str]()
    for spec in (name for own in as_list(keys.get("combine")) for name in members_of(str(own))):
        name = spec.partition("@")[0]
        if "@" in spec and name in listed and spec not in specs:
            raise ObjdimsError(f"combine: give the layers of {name} once, with the network.")
        if name not in listed and (":" in name or name in known):
            found.setdefault(name, spec)
    return tuple(found.values())


Training = Annotated[tuple[Literal["frozen", "head", "full"], ...], BeforeValidator(as_list)]


class ImageSet(Block):
    """Images, features extracted from them earlier, or both; and what people said about them."""

    images: Path | None = None
    features: Paths = ()
    networks: Names = ()
    ratings: Paths = ()
    trials: Path | None = None

    @field_serializer("ratings", when_used="json")
    def _one_path_stays_plain(self, paths: tuple[Path, ...]) -> str | list[str] | None:
        return [str(path) for path in paths] if len(paths) > 1 else str(*paths) or None

    @model_validator(mode="after")
    def _has_a_source(self) -> Self:
        if not (self.images or self.features or getattr(self, "model_rdms", ())):
            hint = ", or model_rdms" * bool(getattr(self, "responses", ()))
            raise ValueError(f"give images (with a network) or features{hint}")
        return self

    def own_files(self) -> dict[str, tuple[Path, ...]]:
        """The keys that name files, images and features aside."""
        given = {key: as_list(value) for key, value in self if key not in ("images", "features")}
        lists = {key: tuple(own) for key, own in given.items() if isinstance(own, list | tuple)}
        return {key: own for key, own in lists.items() if own and isinstance(own[0], Path)}

    def feature_folders(self, networks: tuple[str, ...]) -> dict[str, Path]:
        """Ready-made features by network. A folder names its network, unless it is a pattern."""
        folders: dict[str, Path] = {}
        for folder in self.features:
            if PLACEHOLDER in str(folder):
                folders |= {n: Path(str(folder).replace(PLACEHOLDER, n)) for n in networks}
            else:
                folders[folder.absolute().name] = folder
        return folders


class Study(Recorded, ImageSet):
    name: str = DEFAULT_NAME
    set_name: str = "main"
    synthetic: bool = False
    definitions: dict[str, Network] = Field(default_factory=dict)
    dimensions: Words = ()
    missing: Words = ()
    scale: tuple[float, float] | None = None
    object_column: str | None = None
    rater_column: str | None = None
    dimension_column: str | None = None
    value_column: str | None = None
    worksheets: Words = ()
    test_phase: Words = ()
    drop_unrated: bool = False
    similarity: Path | None = None
    n_dimensions: Annotated[int, Field(ge=1)] = 5
    rdms: Paths = ()
    rdm_order: Path | None = None
    rdm_kind: Literal["similarity", "dissimilarity"] | None = None
    model_rdms: Paths = ()
    model_rdm_kind: Literal["similarity", "dissimilarity"] | None = None
    partial: Names = ()
    reweight: bool = True
    encode: bool = True
    objects: Path | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    descriptions: dict[str, str] = Field(default_factory=dict)
    explain: bool = True
    covariates: Paths = ()
    covariate_columns: Words = ()
    covariate_missing: Words = ()
    combine: Names = ()
    pairs: Literal["auto", "all", "first", "none"] = "auto"
    families: dict[str, Words] = Field(default_factory=dict)
    training: Training = ("frozen",)
    test_sets: dict[str, ImageSet] = Field(default_factory=dict)

    @field_validator("scale", mode="before")
    @classmethod
    def _split_scale(cls, value: Any) -> Any:
        if value is None:
            return None
        ends = list(split_at_commas(value))
        if len(ends) != 2:
            raise ValueError("give the lowest and the highest possible rating, as in 1,7")
        return ends

    @field_validator("scale")
    @classmethod
    def _check_scale_order(cls, scale: tuple[float, float] | None) -> tuple[float, float] | None:
        if scale and scale[0] >= scale[1]:
            raise ValueError("the first end must be lower than the second, as in 1,7")
        return scale

    @model_validator(mode="before")
    @classmethod
    def _with_members(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and keys.get("combine") and (more := unlisted_members(keys)):
            return keys | {"networks": [*as_list(keys.get("networks")), *more]}
        return keys

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        named = [f.absolute().name for f in self.features if PLACEHOLDER not in str(f)]
        every = [*self.networks, *named]
        if not (every or self.model_rdms):
            raise ValueError("give at least one network, such as timm:resnet50.tv_in1k")
        if twice := sorted({name for name in every if every.count(name) > 1}):
            raise ValueError(f"two networks are called {listing(twice)}; rename one")
        if self.ratings and self.similarity:
            raise ValueError("give ratings or similarity, not both")
        if self.dimensions and self.similarity:
            raise ValueError("dimensions picks among ratings; for similarity, set n_dimensions")
        if self.test_sets and not self.has_dimensions:
            raise ValueError("test_sets need ratings or similarity to train on")
        if self.set_name in self.test_sets:
            raise ValueError(f"'{self.set_name}' names both the training set and a test set")
        if odd := [name for name in self.sets if not is_plain(name)]:
            raise ValueError(f"name sets with letters, digits, - and _ only: {listing(odd)}")
        for set_name, image_set in self.sets.items():
            for network in self.extracted(set_name):
                if not image_set.images:
                    raise ValueError(f"network {network} needs images for the set '{set_name}'")
                self.network(network)
        for name in self.of_kind(TEXT):
            self.network(name)
        if "full" in self.training and not self.trainable:
            raise ValueError("full training needs images and a network")
        return self

    @model_validator(mode="after")
    def _has_what_each_key_needs(self) -> Self:
        needs = {
            "ratings": (self.ratings, ("scale",)),
            "ratings or similarity": (self.has_dimensions, ("families",)),
            "ratings, similarity or responses": (self.has_targets, ("covariates", "combine")),
            "rdms or responses": (self.has_rdms, ("model_rdms", "partial")),
            "covariates": (self.covariates, ("covariate_columns", "covariate_missing")),
            "model_rdms": (self.model_rdms, ("model_rdm_kind",)),
            "images or features": (self.images or self.features, ("networks", "objects")),
            "a network": (self.all_networks, ("ratings", "similarity", "trials")),
        }
        for needed, (given, keys) in needs.items():
            if not given and (key := next((own for own in keys if getattr(self, own)), None)):
                raise ValueError(f"with {key}, give {needed} as well")
        if self.covariates and COVARIATES in self.all_networks:
            raise ValueError(f"a network is called {COVARIATES}, as the covariates are; rename it")
        return self

    @model_validator(mode="after")
    def _combines_its_networks(self) -> Self:
        for name, members in self.combinations.items():
            if not 2 <= len(set(members)) == len(members) <= _MOST_COMBINED:
                raise ValueError(
                    f"combine takes 2 to {_MOST_COMBINED} different networks, as in A+B, and not "
                    f"'{name}'"
                )
            if odd := [own for own in members if own not in self.all_networks]:
                unknown = with_nearest(odd[0], self.all_networks)
                raise ValueError(f"combine: {unknown} is not among the study's networks")
            if name in self.all_networks:
                raise ValueError(f"two networks are called {name}; rename one")
        return self

    @property
    def is_named(self) -> bool:
        """Whether `name` was given explicitly, or taken from a study file's name."""
        return "name" in self.model_fields_set

    @property
    def combinations(self) -> dict[str, tuple[str, ...]]:
        return {"+".join(members): members for members in map(members_of, self.combine)}

    def kind(self, name: str) -> str:
        if name not in self.networks:
            return COMBINATION if name in self.combinations else IMAGE
        model = self.definitions[name].model if name in self.definitions else name
        return TEXT if model.startswith(TEXT_PREFIX) else IMAGE

    def of_kind(self, kind: str) -> tuple[str, ...]:
        return tuple(name for name in self.all_networks if self.kind(name) == kind)

    @property
    def has_dimensions(self) -> bool:
        return bool(self.ratings or self.similarity)

    @property
    def is_encoded(self) -> bool:
        return bool(self.responses and self.encode and self.all_networks)

    @property
    def has_targets(self) -> bool:
        return self.has_dimensions or self.is_encoded

    @property
    def has_rdms(self) -> bool:
        return bool(self.rdms or (self.responses and self.distance != "none"))

    @property
    def stated(self) -> Stated:
        """What the study says about its ratings and trials, those of its test sets included."""
        return Stated(**{key: getattr(self, key) for key in SHEET_KEYS})

    @property
    def sets(self) -> dict[str, ImageSet]:
        return {self.set_name: self, **self.test_sets}

    @property
    def all_networks(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([*self.networks, *self.feature_folders(self.networks)]))

    def networks_of(self, set_name: str) -> tuple[str, ...]:
        """The networks that have, or will get, features for a set."""
        chosen = self.sets[set_name]
        if chosen is self:
            return self.all_networks
        wanted = chosen.networks or self.all_networks
        able = {*chosen.feature_folders(wanted), *self.of_kind(TEXT)}
        if chosen.images:
            able.update(self.extracted(self.set_name))
        return tuple(name for name in self.all_networks if name in wanted and name in able)

    def ready_made(self, set_name: str) -> dict[str, Path]:
        networks = self.networks_of(set_name)
        own = self.networks if set_name == self.set_name else networks
        folders = self.sets[set_name].feature_folders(own)
        return {n: folders[n] for n in networks if n in folders and self.kind(n) == IMAGE}

    def extracted(self, set_name: str) -> tuple[str, ...]:
        """The networks that will see the set's images."""
        others = {*self.ready_made(set_name), *self.of_kind(TEXT)}
        return tuple(name for name in self.networks_of(set_name) if name not in others)

    @property
    def made(self) -> list[str]:
        """The networks whose features are not ready-made."""
        return [name for name in self.networks if name not in self.ready_made(self.set_name)]

    @property
    def trainable(self) -> list[str]:
        """Of the baselines only `pixels` can be fine-tuned, as a linear classifier."""
        fixed = set(BASELINE_NAMES) - {"pixels"}
        return [n for n in self.extracted(self.set_name) if self.network(n).model not in fixed]

    def network(self, name: str) -> Network:
        """Encoding models get windows, unless the definition says otherwise."""
        own = resolve_network(name, self.definitions)
        is_open = own.windows is None and self.is_encoded
        return own.model_copy(update={"windows": True}) if is_open else own

    def with_paths(self, change: Callable[[Path], Path]) -> "Study":
        def walk(value: Any) -> Any:
            if isinstance(value, dict):
                return {key: walk(item) for key, item in value.items()}
            if isinstance(value, tuple):
                return tuple(walk(item) for item in value)
            return change(value) if isinstance(value, Path) else value

        return Study.model_validate(walk(self.model_dump()))

    def files(self) -> dict[str, Path]:
        """What people gave beside images and features, under the labels that provenance uses."""
        found = {}
        for set_name, own in self.sets.items():
            for key, given in own.own_files().items():
                of_set = key in ImageSet.model_fields
                for number, path in enumerate(given, 1):
                    is_numbered = number > 1 if of_set else isinstance(getattr(own, key), tuple)
                    found[key + f"/{set_name}" * of_set + f"/{number}" * is_numbered] = path
        return found

    def paths(self) -> list[Path]:
        """Every input that the study names."""
        found: list[Path] = []

        def note(path: Path) -> Path:
            found.append(path)
            return path

        self.with_paths(note)
        return found
