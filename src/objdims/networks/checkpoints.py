"""Finding a model's weights in a user's checkpoint, under any wrapper or key prefix."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import nn

from objdims.core.errors import ObjdimsError, listing
from objdims.networks.checkpoint_files import Checkpoint, Location, StateDict

_log = logging.getLogger(__name__)
# Inserted into keys when a submodule is wrapped by DataParallel, torch.compile or FSDP.
_WRAPPER_SEGMENTS = {"module", "_orig_mod", "_checkpoint_wrapped_module", "_fsdp_wrapped_module"}
# MoCo's second network only supplies training targets. Its published weights are the first's.
_MOMENTUM_PREFIX = re.compile(r"(^|\.)(encoder_k|momentum_encoder)\.")
# Top-level names that a model may lack without a change to its features: heads and other towers.
_UNUSED_PART = re.compile(
    "head|classifier|^fc$|aux|decoder|mask_token|projector|predictor|logit|visual|loss|criterion",
    re.IGNORECASE,
)
# Top-level names that show a different architecture, such as one with register tokens.
_BACKBONE_PART = re.compile("token|embed|norm|^ln_|^bn")


@dataclass(frozen=True)
class _Candidate:
    """The tensors below one key prefix of one state dict, named as in the model."""

    location: Location
    prefix: str
    state: StateDict

    @property
    def subscripts(self) -> str:
        return "".join(f"[{key!r}]" for key in self.location)

    @property
    def label(self) -> str:
        if self.prefix:
            return f"{self.subscripts} {self.prefix}*".strip()
        return self.subscripts or "the top level"


def load_checkpoint(
    module: nn.Module, checkpoint: Checkpoint, model_name: str, classifiers: Sequence[str] = ()
) -> list[str]:
    """Load the one set of weights in `checkpoint` that fits `module`.

    The submodules named in `classifiers` may have another number of classes, or be absent. Returns
    the names of the absent ones, whose weights are set to zero.
    """
    candidates = _find_candidates(checkpoint, module.state_dict().keys())
    mismatches = [_find_mismatch(module, candidate.state, classifiers) for candidate in candidates]
    fitting = [
        candidate
        for candidate, mismatch in zip(candidates, mismatches, strict=True)
        if not mismatch
    ]
    if not fitting:
        raise ObjdimsError(f"{checkpoint.path} does not fit {model_name}: {mismatches[0]}.")
    chosen = _choose_candidate(fitting, checkpoint, model_name)
    state = module.state_dict()  # It also carries the version of each submodule.
    unknown_parts = {_get_part(key) for key in chosen.state} - set(map(_get_part, state))
    if ignored := sorted(part for part in unknown_parts if not _UNUSED_PART.search(part)):
        _log.warning(
            "%s also holds %s, which %s does not use.",
            checkpoint.path,
            listing(ignored),
            model_name,
        )
    absent = _find_absent_classifiers(chosen.state, classifiers)
    for key in state:
        owner = key.rpartition(".")[0]
        if owner in absent:
            state[key] = torch.zeros_like(state[key])
        elif not key.endswith("num_batches_tracked"):
            state[key] = chosen.state[key]
            if owner in classifiers:
                module.get_parameter(key).data = state[key].float()  # Takes its number of classes.
    module.load_state_dict(state)
    return absent


def _get_part(key: str) -> str:
    return key.partition(".")[0]


def _remove_wrapper_segments(key: str) -> str:
    """Remove them from all but the first segment of `key`, where they count as a prefix."""
    first, *others = key.split(".")
    return ".".join([first, *(segment for segment in others if segment not in _WRAPPER_SEGMENTS)])


def _split_key(key: str) -> Iterator[tuple[str, str]]:
    """Yield each (prefix, remainder) of `key`, where the prefix is empty or ends with a dot."""
    yield "", key
    for dot in re.finditer(r"\.", key):
        yield key[: dot.end()], key[dot.end() :]


def _find_candidates(checkpoint: Checkpoint, model_keys: Collection[str]) -> list[_Candidate]:
    """Return a candidate for each prefix of any of `model_keys`, those with most keys first."""
    model_key_of = {_remove_wrapper_segments(key): key for key in model_keys}
    key_counts = Counter(
        (location, prefix)
        for location, state in checkpoint.state_dicts.items()
        for key in state
        for prefix, remainder in _split_key(key)
        if _remove_wrapper_segments(remainder) in model_key_of
    )
    candidates = []
    for (location, prefix), _ in key_counts.most_common():
        state = {}
        for key, tensor in checkpoint.state_dicts[location].items():
            if key.startswith(prefix):
                remainder = _remove_wrapper_segments(key.removeprefix(prefix))
                state[model_key_of.get(remainder, remainder)] = tensor
        candidates.append(_Candidate(location, prefix, state))
    return candidates or [_Candidate((), "", {})]


def _find_absent_classifiers(state: StateDict, classifiers: Sequence[str]) -> list[str]:
    return [name for name in classifiers if f"{name}.weight" not in state]


def _find_mismatch(module: nn.Module, state: StateDict, classifiers: Sequence[str]) -> str | None:
    """Return why `state` does not hold exactly the weights of `module`, or None if it does."""
    model_state = module.state_dict()
    absent_prefixes = tuple(f"{name}." for name in _find_absent_classifiers(state, classifiers))
    required = [
        key
        for key in model_state
        if not key.endswith("num_batches_tracked") and not key.startswith(absent_prefixes)
    ]
    if missing := [key for key in required if key not in state]:
        return f"it lacks {listing(missing, 3)}"
    # Buffers that the model computes itself are not in its state dict, but may be in the file.
    known_keys = model_state.keys() | dict(module.named_buffers()).keys()
    model_parts = set(map(_get_part, model_state))
    unexpected = [
        key
        for key in state
        if key not in known_keys
        and not key.startswith(absent_prefixes)
        and (_get_part(key) in model_parts or _is_backbone_part(_get_part(key)))
    ]
    if unexpected:
        return f"the model has no {listing(unexpected, 3)}"
    for key in required:
        first_axis = 1 if key.rpartition(".")[0] in classifiers else 0
        actual = tuple(state[key].shape)
        expected = tuple(model_state[key].shape)
        if actual[first_axis:] != expected[first_axis:]:
            return f"{key} has the shape {actual} in the file, and {expected} in the model"
    return None


def _is_backbone_part(part: str) -> bool:
    return bool(_BACKBONE_PART.search(part)) and not _UNUSED_PART.search(part)


def _choose_candidate(
    fitting: Sequence[_Candidate], checkpoint: Checkpoint, model_name: str
) -> _Candidate:
    """Return the first of `fitting`, or raise if they hold different weights."""
    candidates = [
        candidate for candidate in fitting if not _MOMENTUM_PREFIX.search(candidate.prefix)
    ] or fitting
    first = candidates[0]
    if all(_have_equal_weights(first.state, other.state) for other in candidates[1:]):
        return first
    if checkpoint.path.suffix == ".safetensors":
        content = f"safetensors.torch.load_file({str(checkpoint.path)!r})"
    else:
        content = f"torch.load({str(checkpoint.path)!r}, 'cpu', weights_only=False)"
    # The longest prefix selects no other candidate's keys.
    example = max(candidates, key=lambda candidate: len(candidate.prefix))
    selection = content + example.subscripts
    if example.prefix:
        selection = f"{{k: v for k, v in {selection}.items() if k.startswith({example.prefix!r})}}"
    raise ObjdimsError(
        f"{checkpoint.path} holds {len(candidates)} different sets of weights that fit "
        f"{model_name}: {listing(one.label for one in candidates)}. Save the one that you mean "
        f"on its own, and give that file as --checkpoint. For {example.label}, in Python: "
        f"torch.save({selection}, 'weights.pt')"
    )


def _have_equal_weights(first: StateDict, second: StateDict) -> bool:
    return all(torch.equal(first[key], second[key]) for key in first.keys() & second.keys())
