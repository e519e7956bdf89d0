from pathlib import Path

import numpy as np
import pytest
import timm
import torch
from safetensors.torch import save_file
from sklearn.linear_model import LogisticRegression
from torch.utils._python_dispatch import TorchDispatchMode

from networks import DEVICES
from objdims import ObjdimsError
from objdims.config.networks import PRESETS, Network
from objdims.config.settings import Finetuning
from objdims.core.folds import Fold
from objdims.io.pixels import decode_image, resize_and_crop
from objdims.networks.batches import plan_batches, take_batch
from objdims.networks.finetuning import Course, Trainer
from objdims.networks.loading import load_model
from objdims.runner import finetune
from support import QUICK, analyse, noise_image, object_name, write_images

NINE = [name for name, preset in PRESETS.items() if preset.depth]
LABELS = np.array([0, 0, 1, 1])
FOLDS = [Fold.holding_out(np.arange(4) % 2 == exemplar) for exemplar in (1, 0)]


def four_images(first_seed=0):
    return sorted(
        write_images(f"images{first_seed}", [f"{n}.png" for n in range(4)], first_seed).iterdir()
    )


def make_trainer(model, images, device="cpu", **options):
    return Trainer(
        model, Course(images, LABELS, FOLDS, Finetuning(**options)), torch.device(device)
    )


class HostTraffic(TorchDispatchMode):
    """Notes the operations that would need the host, and so break the recording of a CUDA graph."""

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        by_value = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}
        aten = torch.ops.aten
        if operation is aten.index.Tensor:  # Only a mask makes its shape depend on values.
            needs_host = any(part is not None and part.dtype == torch.bool for part in args[1])
        else:
            needs_host = operation is aten.lift_fresh.default or by_value & set(operation.tags)
        self.found += [operation] * bool(needs_host)
        return operation(*args, **(kwargs or {}))


def test_host_traffic_is_noticed():
    values = torch.ones(2)
    with HostTraffic() as traffic:
        values[values > 0], values.sum().item(), torch.tensor([1.0])
    assert len(traffic.found) == 3


@pytest.mark.parametrize("name", NINE)
def test_each_of_the_nine_networks_takes_a_step_that_a_gpu_could_record(name):
    assert len(NINE) == 9
    torch.manual_seed(0)
    model = load_model(PRESETS[name], with_weights=False)
    n_parameters = sum(parameter.numel() for parameter in model.module.parameters())
    assert n_parameters / 1e6 == pytest.approx(PRESETS[name].million_parameters, rel=0.06)
    assert model.preprocessing.crop == ((299, 299) if name == "inceptionv3" else (224, 224))
    if name.startswith("vgg"):  # The same operations, without 120 million of the weights.
        model.module.pre_logits = timm.models.vgg.ConvMlp(mlp_ratio=1 / 64).eval()
    for module in model.module.modules():  # Untrained defaults fade the signal to nothing.
        if isinstance(module, torch.nn.Conv2d):
            torch.nn.init.kaiming_normal_(module.weight)
    first = next(model.module.parameters())
    before = first.clone()
    trainer, traffic = make_trainer(model, four_images(), epochs=1), HostTraffic()
    step = trainer._step

    def watched_step(batch):
        with traffic:
            return step(batch)

    trainer._step = watched_step
    assert trainer.train(0, 0).outputs.shape == (2, 2) and not torch.equal(first, before)
    assert not traffic.found


@pytest.mark.parametrize("spec", ["timm:test_resnet", "transformers:model"])
def test_untrained_and_hugging_face_networks_learn(spec):
    if spec.startswith("transformers"):
        transformers = pytest.importorskip("transformers")
        config = transformers.ViTConfig(hidden_size=24, num_hidden_layers=1, intermediate_size=8)
        config.save_pretrained("model"), transformers.ViTImageProcessor().save_pretrained("model")
    model = load_model(Network(model=f"untrained:{spec}"))
    before = model.weights_sha256()
    assert make_trainer(model, four_images(), epochs=1).train(0, 0).outputs.shape == (2, 2)
    assert model.weights_sha256() != before


@pytest.mark.parametrize("spec", ["gabor", "text:open_clip:ViT-B-32/openai"])
def test_what_has_no_weights_for_images_is_not_fine_tuned(spec):
    with pytest.raises(ObjdimsError, match="cannot be fine-tuned"):
        load_model(Network(model=spec))


@pytest.fixture
def tiny():
    torch.manual_seed(0)
    save_file(timm.create_model("test_resnet").state_dict(), "tiny.safetensors")
    return PRESETS["resnet18"].model_copy(
        # In blank padding, rounding decides ties, and even two literal loops drift apart.
        update={"model": "timm:test_resnet", "checkpoint": Path("tiny.safetensors"), "fit": "crop"}
    )


def test_batches_are_shifted_and_mirrored_as_planned():
    pixels = np.random.default_rng(0).integers(0, 256, (9, 40, 50, 3), dtype=np.uint8)
    rows = np.array([0, 1, 3, 4, 5, 7, 8])
    plan = plan_batches(rows, 20, 4, 40, np.random.default_rng(0))
    assert all(set(epoch[:, 0].flat) == set(rows) for epoch in plan)
    assert set(plan[:, :, 1:3].flat) == set(range(-3, 4)) and 0.4 < plan[:, :, 3].mean() < 0.6
    padded = np.pad(pixels, [(0, 0), (3, 3), (3, 3), (0, 0)], mode="edge")
    for batch in plan[:, 0]:
        taken = take_batch(torch.from_numpy(pixels), torch.from_numpy(batch))
        for image, (row, down, across, mirrored) in zip(taken, batch.T, strict=True):
            expected = padded[row, 3 + down :, 3 + across :][:40, :50]
            np.testing.assert_array_equal(image, expected[:, ::-1] if mirrored else expected)


def literal_fine_tuning(model, images, labels, fold, plan, peak_rate):
    """A new network, head and optimiser, and whole batches."""
    crops = [resize_and_crop(decode_image(path), model.preprocessing) for path in images]
    pixels = torch.from_numpy(np.stack(crops))
    frozen = model.pooled(model.normalise(pixels[fold.train]))
    mean, spread = frozen.mean(0), frozen.std(0, correction=0)
    scale = spread.clamp(min=0.1 * spread.mean())
    start = LogisticRegression(tol=1e-10).fit(
        ((frozen - mean) / scale).double(), labels[fold.train]
    )
    head = torch.nn.Linear(len(mean), len(start.classes_))
    head.load_state_dict(
        {"weight": torch.tensor(start.coef_), "bias": torch.tensor(start.intercept_)}
    )

    def forward(given):
        return head((model.pooled(model.normalise(given)) - mean) / scale)

    parameters = [*model.module.requires_grad_().parameters(), *head.parameters()]
    optimiser, losses = torch.optim.Adam(parameters), []
    batches = torch.from_numpy(plan).flatten(0, 1)
    for progress, batch in zip(
        (np.arange(len(batches)) + 0.5) / len(batches), batches, strict=True
    ):
        share = min(10 * progress, 1) * np.cos(np.pi * progress / 2) ** 2
        optimiser.param_groups[0]["lr"] = peak_rate * share
        optimiser.zero_grad()
        outputs = forward(take_batch(pixels, batch))
        losses.append(torch.nn.functional.cross_entropy(outputs, torch.tensor(labels)[batch[0]]))
        losses[-1].backward()
        optimiser.step()
    curve = torch.stack(losses).reshape(len(plan), -1).mean(1)
    return forward(pixels[fold.test]).detach().numpy(), curve.detach().numpy()


@pytest.mark.parametrize("device", DEVICES)
def test_every_fold_equals_a_literal_loop_from_the_pretrained_weights(tiny, device):
    images = sorted(write_images("images", [f"{n:02}.png" for n in range(12)]).iterdir())
    labels = np.arange(12) // 4
    folds = [Fold.holding_out(np.arange(12) % 4 == exemplar) for exemplar in range(4)]
    options = Finetuning(epochs=4, batch_size=6, learning_rate=1e-3)
    trainer = Trainer(
        load_model(tiny), Course(images, labels, folds, options), torch.device(device)
    )
    for index in (2, 3, 0):
        model = load_model(tiny)
        random = np.random.default_rng((7, index))
        plan = plan_batches(folds[index].train, 4, 6, model.preprocessing.crop[0], random)
        outputs, losses = literal_fine_tuning(model, images, labels, folds[index], plan, 1e-3)
        trained = trainer.train(index, 7)
        tolerance = 2e-3 if device == "cpu" else 0.1  # CUDA trains in bfloat16.
        np.testing.assert_allclose(trained.outputs, outputs, atol=tolerance * np.ptp(outputs))
        np.testing.assert_allclose(trained.curve[:, 0], losses, atol=tolerance * losses.max())


def test_folds_reuse_the_tensors_that_a_recorded_step_would_point_to(tiny):
    trainer = make_trainer(load_model(tiny), four_images(), epochs=1)

    def tensors():
        state = [value for own in trainer._optimiser.state.values() for value in own.values()]
        held = [*trainer._model.module.state_dict().values(), *trainer._head.state_dict().values()]
        return [trainer._optimiser.param_groups[0]["lr"], *state, *held]

    trainer.train(0, 0)
    before = [
        tensor.detach() for tensor in tensors()
    ]  # Held, so that no address is given out anew.
    trainer.train(1, 0)
    assert [one.data_ptr() for one in tensors()] == [one.data_ptr() for one in before]


@pytest.mark.parametrize("device", DEVICES)
def test_training_is_seeded_and_blind_to_held_out_images(tiny, device):
    images, options = four_images(), {"epochs": 8, "learning_rate": 1e-3}
    trainer = make_trainer(load_model(tiny), images, device, **options)
    first, other_seed, again = (trainer.train(0, seed) for seed in (0, 1, 0))
    images[3] = four_images(10)[0]
    swapped = make_trainer(load_model(tiny), images, device, **options).train(0, 0)
    tolerance = 1e-6
    np.testing.assert_allclose(again.outputs, first.outputs, atol=tolerance)
    np.testing.assert_allclose(swapped.curve, first.curve, atol=tolerance)
    np.testing.assert_allclose(swapped.outputs[0], first.outputs[0], atol=tolerance)
    assert (
        not np.allclose(other_seed.outputs, first.outputs)
        and first.curve[-1, 0] < first.curve[0, 0]
    )


@pytest.mark.gpu
@pytest.mark.parametrize(
    ("name", "recordable"),
    [("vit_small_patch16_dinov3", None), ("edgenext_xx_small", False), ("test_vit", True)],
)
def test_a_network_trains_alike_whether_or_not_its_step_is_recorded(name, recordable):
    def train(replayed):
        torch.manual_seed(0)
        model = load_model(Network(model=f"timm:{name}"), with_weights=False)
        trainer = make_trainer(model, four_images(), "cuda", epochs=6)
        if not replayed:
            trainer._step_for = lambda _: trainer._step
        return trainer, trainer.train(0, 0).outputs

    (trainer, outputs), (_, expected) = train(True), train(False)
    np.testing.assert_allclose(outputs, expected, atol=0.01 * np.abs(expected).max())
    # Newer versions of timm make DINOv3 recordable.
    assert recordable in (None, trainer._replays[2].recordable)


def test_a_killed_run_resumes_at_the_next_fold(tiny, monkeypatch):
    for number in range(8):
        Path("images", object_name(number)).mkdir(parents=True)
        for exemplar in range(3):
            noise_image(number).rotate(2 * exemplar).save(
                f"images/{object_name(number)}/{exemplar}.png"
            )
    options = {
        "images": "images",
        "networks": "tiny",
        "definitions": {"tiny": tiny},
        "training": ["head", "full"],
        "finetuning": {"epochs": 2},
        **QUICK,
    }
    started, train = [], Trainer.train

    def train_or_die(self, index, seed):
        started.append(index)
        if len(started) == 2:
            raise KeyboardInterrupt
        return train(self, index, seed)

    monkeypatch.setattr(Trainer, "train", train_or_die)
    with pytest.raises(KeyboardInterrupt):
        analyse(**options)
    finetune._release_trainer()
    results = analyse(**options)
    assert started == [0, 1, 1, 2] and len(results["training_curves"]) == 6
    assert results["geometry"]["training"].tolist() == ["head", "full"]
    assert (results["geometry"]["validation_accuracy"] > 0.6).all()
    assert results["geometry"]["training_seconds"].gt(0).tolist() == [False, True]
