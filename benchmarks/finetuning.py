"""Fine-tuning against the plain loop, in training images per second."""

import argparse
import tempfile
from pathlib import Path

import torch

import plain
from common import print_hardware, timed
from objdims.analyses.shared.transfer import transfer_folds
from objdims.config.networks import resolve_network
from objdims.config.settings import Finetuning
from objdims.core.layout import infer_objects
from objdims.core.stimuli import Stimuli
from objdims.io.images import find_images
from objdims.networks.device import pick_device
from objdims.networks.finetuning import Course, Trainer
from objdims.networks.loading import load_model
from stand_ins import with_random_weights


def plan_course(images, count, n_folds, **options):
    files = find_images(images).paths
    names = list(files)[:count]
    stimuli = Stimuli.arrange(names, infer_objects(names))
    paths = [files[name] for name in stimuli.images]
    folds = transfer_folds(stimuli, 10)[:n_folds]
    return Course(paths, stimuli.object_index, folds, Finetuning(**options))


def train(model, course, device, seed=0):
    trainer = Trainer(model, course, device)
    return [trainer.train(index, seed) for index in range(len(course.folds))]


def compare(network, course, device):
    """The plain loop's epochs are all alike, so those of the first fold give its speed."""
    model, transform = plain.load_timm(network, device)
    model.reset_classifier(int(course.labels.max()) + 1)
    optimiser = torch.optim.AdamW(model.to(device).train().parameters(), lr=1e-5)

    def plain_loop(rows, epochs):
        labels = torch.as_tensor(course.labels[rows], device=device).split(32)
        for _ in range(epochs):
            images = plain.batches([course.images[row] for row in rows], transform, device)
            for batch, own in zip(images, labels, strict=True):
                optimiser.zero_grad()
                loss = torch.nn.functional.cross_entropy(model(batch), own)
                loss.backward()
                optimiser.step()
        return loss.item()

    first, epochs = course.folds[0].train, course.options.epochs
    plain_loop(first[: 32 + len(first) % 32], 1)  # Warms the device up, for both sizes of batch.
    plain_rate = len(first) * epochs / timed(lambda: plain_loop(first, epochs))[0]
    our_model = load_model(network)
    seconds, folds = timed(lambda: train(our_model, course, device))
    rate = sum(len(fold.train) for fold in course.folds) * epochs / seconds
    return {
        "plain_images_per_s": plain_rate,
        "images_per_s": rate,
        "ratio": rate / plain_rate,
        "set_up_s": seconds - sum(fold.seconds for fold in folds),
        "first_fold_s": folds[0].seconds,
        "last_fold_s": folds[-1].seconds,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", type=Path)
    parser.add_argument("network", nargs="?", default="resnet50")
    parser.add_argument("--count", type=int, default=800)
    parser.add_argument("--folds", type=int, default=10)
    parser.add_argument("--epochs", type=int, default=3)
    parser.add_argument("--random-weights", action="store_true", help="Download nothing.")
    options = parser.parse_args()
    device, network = pick_device(), resolve_network(options.network)
    course = plan_course(options.images, options.count, options.folds, epochs=options.epochs)
    print_hardware()
    with tempfile.TemporaryDirectory() as folder:
        if options.random_weights:
            network = with_random_weights(network, Path(folder), device)
        row = compare(network, course, device)
    print(f"{options.network} on {device}:", ", ".join(f"{k} {v:.1f}" for k, v in row.items()))
    print("Ours includes its set-up, fitting each first head, and scoring the held-out images.")


if __name__ == "__main__":
    main()
