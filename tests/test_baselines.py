from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from objdims import ObjdimsError, api
from objdims.io.features import read_network
from objdims.networks import descriptors
from objdims.networks.descriptors import colour_histogram, gabor_energy, silhouette, to_lab
from support import objdims, shell, write_images


def plain(colour):
    return np.full((1, 128, 128, 3), colour, np.uint8)


def test_lab_has_the_published_values():
    known = {
        (255, 255, 255): (100, 0, 0),
        (0, 0, 0): (0, 0, 0),
        (119, 119, 119): (50.03, 0, 0),
        (255, 0, 0): (53.24, 80.09, 67.20),
        (0, 255, 0): (87.73, -86.18, 83.18),
        (0, 0, 255): (32.30, 79.19, -107.86),
    }
    np.testing.assert_allclose(to_lab(np.array([*known], np.uint8)), [*known.values()], atol=0.02)


def test_gabor_energy_equals_filtering_place_by_place():
    pixels = np.random.default_rng(0).integers(0, 256, (2, 64, 64, 3), np.uint8)
    found, lightness = gabor_energy(pixels)[1], to_lab(pixels[1])[..., 0] / 100
    for scale, orientation in [(0, 0), (0, 5), (1, 3), (2, 6), (3, 1)]:
        wavelength, angle = descriptors.WAVELENGTHS[scale], np.pi * orientation / 8
        radius = int(3 * 0.56 * wavelength)
        y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
        envelope = np.exp(-(x**2 + y**2) / (2 * (0.56 * wavelength) ** 2))
        phase = 2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength
        patches = np.lib.stride_tricks.sliding_window_view(
            np.pad(lightness, radius, "symmetric"), envelope.shape
        )
        even, odd = (
            np.einsum("ijyx,yx->ij", patches, envelope * (w - np.average(w, weights=envelope)))
            for w in (np.cos(phase), np.sin(phase))
        )
        energy = np.hypot(even, odd) / envelope.sum()
        cells = ndimage.mean(
            energy, np.kron(np.arange(64).reshape(8, 8), np.ones((8, 8))), range(64)
        )
        np.testing.assert_allclose(found[scale, orientation].ravel(), cells, atol=1e-6)


@pytest.mark.parametrize(("scale", "orientation"), [(0, 0), (1, 2), (2, 4), (3, 7)])
def test_a_grating_drives_its_own_filter_in_any_phase(scale, orientation):
    y, x = np.mgrid[:128, :128]
    angle = np.pi * orientation / 8
    along = 2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / descriptors.WAVELENGTHS[scale]
    gratings = np.stack([128 + 60 * np.cos(along + phase) for phase in (0, 1.3)])
    centre = gabor_energy(gratings[..., None].repeat(3, -1).astype(np.uint8))[..., 4, 4]
    assert np.unravel_index(centre[0].argmax(), (4, 8)) == (scale, orientation)
    assert centre[0].max() == pytest.approx(centre[1].max(), rel=0.02)
    assert gabor_energy(plain(200)).max() < 1e-4 * centre.max()


@pytest.mark.parametrize(("ground", "figure"), [(255, 0), (0, 255), ((0, 150, 0), (230, 60, 60))])
def test_a_silhouette_is_the_same_in_any_colours(ground, figure):
    pixels, expected = plain(ground), np.zeros((1, 32, 32))
    pixels[0, 8:40, :62] = figure  # It touches the border, and ends in the middle of a cell.
    pixels ^= np.random.default_rng(0).integers(0, 4, pixels.shape, np.uint8)
    expected[0, 2:10, :15], expected[0, 2:10, 15] = 1, 0.5
    np.testing.assert_array_equal(silhouette(pixels), expected)


def test_the_histogram_shares_each_pixel_between_the_nearest_bins():
    pixels = np.random.default_rng(0).integers(0, 256, (2, 6, 6, 3), np.uint8)
    pixels[1, 0, :3] = 255 * np.eye(3)
    expected = np.zeros((5, 9, 9))
    for colour in to_lab(pixels[1]).reshape(-1, 3):
        nearness = [
            np.maximum(0, 1 - abs(value - centres) / (centres[1] - centres[0]))
            for value, centres in zip(colour, descriptors.COLOUR_BINS, strict=True)
        ]
        expected += np.einsum("l,a,b->lab", *nearness) / 36
    assert expected.sum() == pytest.approx(1)
    np.testing.assert_allclose(colour_histogram(pixels)[1] ** 2, expected, atol=1e-6)
    assert colour_histogram(plain(255))[0, 4, 4, 4] == pytest.approx(1)


def test_baselines_are_extracted_and_listed_without_torch():
    images = write_images("images", ["a.png", "b.png"])
    Image.new("RGB", (90, 200), "white").save(images / "blank.png")
    shapes = {"gabor": (4, 8, 8, 8), "silhouette": (32, 32), "colour": (5, 9, 9)}
    Path("script.py").write_text(
        f"import sys, objdims\nobjdims.extract('images', {[*shapes]}, out='out', layers='fc')\n"
        "assert 'torch' not in sys.modules"
    )
    shell("python script.py")
    for name, shape in shapes.items():
        (features,) = read_network(Path("out", name))
        assert features.values.shape == (3, np.prod(shape)) and features.recipe.model == name
        assert len(np.unique(features.values, axis=0)) == 3
        assert " x ".join(map(str, shape)) in objdims("networks", name)
    with pytest.raises(ObjdimsError, match="gabor has no blocks"):
        api.extract(images, "gabor@blocks", out="other")
