"""Sentences to features, through CLIP's text tower or a Hugging Face model."""

import textwrap
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from objdims.config.networks import TEXT, Network
from objdims.core.arrays import Floats
from objdims.core.errors import ObjdimsError
from objdims.core.recipe import Recipe
from objdims.networks.checkpoint_files import read_checkpoint
from objdims.networks.checkpoints import load_checkpoint
from objdims.networks.clip import create_clip, require_known_activation
from objdims.networks.hugging_face import create_transformer, load_part, refuse_checkpoint
from objdims.networks.libraries import building
from objdims.networks.model import hash_weights
from objdims.networks.precision import faithful_arithmetic

_TOKENS_AT_ONCE = 2048
_LONGEST = 100_000  # Tokens, for a model that states no limit.


@dataclass(frozen=True)
class _Encoder:
    tower: nn.Module
    pooling: str
    limit: int  # Of tokens, with those that mark the start and the end.
    count: Callable[[str], int]
    encode: Callable[[list[str]], Tensor]  # Sentences with equally many tokens.


def embed_texts(
    network: Network, texts: Mapping[str, Sequence[str]]
) -> list[tuple[Recipe, Floats]]:
    """(sentences, units) for each layer that `texts` names, on the CPU in float32."""
    library, _, name = network.model.removeprefix(TEXT).partition(":")
    with building(network.model):
        encoder = {"open_clip": _open_clip, "transformers": _transformers}[library](network, name)
    weights = hash_weights(encoder.tower.eval())
    sentences = sorted({sentence for own in texts.values() for sentence in own})
    vectors: dict[str, Floats] = {}
    with torch.no_grad(), faithful_arithmetic():
        for batch in _batches(network.model, encoder, sentences):
            vectors.update(zip(batch, encoder.encode(batch).numpy(), strict=True))
    if not all(np.isfinite(vector).all() for vector in vectors.values()):
        raise ObjdimsError(f"{network.model} gave values that are not finite. Check the weights.")
    recipe = partial(Recipe, network.model, weights, preprocessing=None, device="cpu")
    return [
        (recipe(layer, encoder.pooling), np.stack([vectors[sentence] for sentence in own]))
        for layer, own in texts.items()
    ]


def _batches(model: str, encoder: _Encoder, sentences: Sequence[str]) -> list[list[str]]:
    """Each of one length, so that no sentence is padded for the sake of another."""
    by_length = defaultdict(list)
    for sentence in sentences:
        if not sentence.strip():
            raise ObjdimsError(f"A text for {model} is empty. Give every object one.")
        if (length := encoder.count(sentence)) > encoder.limit:
            start = textwrap.shorten(sentence[:60], 60)
            raise ObjdimsError(
                f"The text '{start}...' has {length} tokens, and {model} takes at most "
                f"{encoder.limit}. Shorten it."
            )
        by_length[length].append(sentence)
    batches = []
    for length, alike in by_length.items():
        size = max(1, _TOKENS_AT_ONCE // length)
        batches += [alike[start : start + size] for start in range(0, len(alike), size)]
    return batches


def _open_clip(network: Network, name: str) -> _Encoder:
    checkpoint = read_checkpoint(network.checkpoint) if network.checkpoint else None
    tower, _ = create_clip(name, pretrained=checkpoint is None)
    import open_clip

    for part in ("visual", "text_decoder", "logit_scale", "logit_bias"):
        setattr(tower, part, None)
    if checkpoint is not None:
        if not network.as_named:
            require_known_activation(name, tower)
        load_checkpoint(tower, checkpoint, network.model)
    tokenizer = open_clip.get_tokenizer(name.partition("/")[0])
    limit = tokenizer.context_length

    def count(sentence: str) -> int:
        # The tokenizers cut what does not fit, so they are given room for every byte.
        room = limit + 4 * len(sentence.encode())
        tokens = tokenizer([sentence], context_length=room)[0]
        return int((tokens != tokens[-1]).nonzero().max()) + 1

    causal = getattr(tower, "attn_mask", None) is not None
    cut = causal and getattr(tower, "text_pool_type", None) == "argmax"

    def encode(sentences: list[str]) -> Tensor:
        tokens = tokenizer(sentences)
        return _up_to_the_end(tower, tokens) if cut else tower.encode_text(tokens, normalize=False)

    return _Encoder(tower, "none", limit, count, encode)


def _up_to_the_end(tower: Any, tokens: Tensor) -> Tensor:
    """CLIP reads a sentence at its end token, which sees nothing of the padding after it."""
    length = int(tokens.argmax(1).max()) + 1
    positions, mask = tower.positional_embedding.data, tower.attn_mask
    tower.positional_embedding.data, tower.attn_mask = positions[:length], mask[:length, :length]
    try:
        return tower.encode_text(tokens[:, :length], normalize=False)
    finally:
        tower.positional_embedding.data, tower.attn_mask = positions, mask


def _transformers(network: Network, name: str) -> _Encoder:
    refuse_checkpoint(network)
    config = load_part("AutoConfig", name)
    if not hasattr(own := getattr(config, "text_config", config), "vocab_size"):
        raise ObjdimsError(
            f"transformers:{name} is not a text model. For a vision model, leave out '{TEXT}'."
        )
    tokenizer = load_part("AutoTokenizer", name)
    tower = create_transformer(name, config, pretrained=True)
    limit = min(tokenizer.model_max_length, getattr(own, "max_position_embeddings", _LONGEST))
    if like_clip := hasattr(tower, "get_text_features"):
        for part in ("vision_model", "visual_projection", "logit_scale", "logit_bias"):
            setattr(tower, part, None)
    elif config.is_encoder_decoder:
        tower = tower.get_encoder()
    if not like_clip and tower.main_input_name != "input_ids":
        raise ObjdimsError(f"transformers:{name} takes {tower.main_input_name}, and not text.")
    # SigLIP reads the last position, and was trained with every sentence padded to the limit.
    padding = {"padding": "max_length", "max_length": limit} if "siglip" in own.model_type else {}

    def count(sentence: str) -> int:
        return len(tokenizer(sentence, verbose=False)["input_ids"])

    def encode(sentences: list[str]) -> Tensor:
        tokens = tokenizer(sentences, return_tensors="pt", **padding)
        if like_clip:
            return tower.get_text_features(**tokens).pooler_output
        return tower(input_ids=tokens["input_ids"]).last_hidden_state.mean(1)

    return _Encoder(tower, "none" if like_clip else "mean", limit, count, encode)
