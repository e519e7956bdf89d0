"""A study, its settings, and the folders that it writes to."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from objdims.config.networks import Network
from objdims.config.settings import Settings
from objdims.config.study import Study
from objdims.core.features import Features, Layer
from objdims.core.names import slug
from objdims.inputs.layers import combine_layers, pair_layers
from objdims.io.features import read_network
from objdims.io.files import cache_root

Failures = dict[str, str]  # Why each failed network failed.


def seeded(network: Network, settings: Settings) -> Network:
    """An untrained network takes the study's seed, unless it has its own."""
    lacks_one = network.is_untrained and network.seed is None
    return network.model_copy(update={"seed": settings.seed}) if lacks_one else network


@dataclass(frozen=True)
class Job:
    study: Study
    settings: Settings
    results: Path
    figures: Path
    features: Path
    cache: Path = field(default_factory=cache_root)

    def for_workers(self) -> "Job":
        """On a cluster paths must be absolute, because a worker's own folder may differ."""
        if not self.settings.scheduler:
            return self
        study = self.study.with_paths(Path.absolute)
        return replace(self, study=study, features=self.features.absolute())

    def network(self, name: str) -> Network:
        return seeded(self.study.network(name), self.settings)

    def paired_layers(self, network: str) -> list[Layer]:
        """Each layer, or each choice of a combination's layers, in all the sets that have it."""
        study = self.study
        if members := study.combinations.get(network):
            return combine_layers({name: self.paired_layers(name) for name in members})
        sets = [name for name in study.sets if network in study.networks_of(name)]
        return pair_layers(network, study.set_name, {n: self.layers(n, network) for n in sets})

    def feature_folder(self, set_name: str, network: str) -> Path:
        ready = self.study.ready_made(set_name)
        return ready.get(network) or self.features / set_name / slug(network)

    def layers(self, set_name: str, network: str) -> list[Features]:
        return read_network(self.feature_folder(set_name, network))
