"""Low-level descriptions of images. Each takes (images, height, width, 3) bytes."""

from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from objdims.core.arrays import Floats, Pixels
from objdims.io.pixels import border_colour

WAVELENGTHS = (4, 8, 16, 32)  # In pixels.
N_ORIENTATIONS, GABOR_GRID, SILHOUETTE_GRID = 8, 8, 32
_SPREAD = 0.56  # A filter's SD over its wavelength: a bandwidth of one octave.
_FIGURE_DISTANCE = 10.0  # In CIELAB. Well above the noise of compression.
# The centres of the bins of L, a and b. Greys lie on a centre, and sRGB inside the outer ones.
COLOUR_BINS = (np.linspace(0, 100, 5), np.linspace(-110, 110, 9), np.linspace(-110, 110, 9))
_RGB_TO_XYZ = np.array(
    [[0.412453, 0.357580, 0.180423], [0.212671, 0.715160, 0.072169], [0.019334, 0.119193, 0.950227]]
)


def to_lab(pixels: Pixels) -> Floats:
    """sRGB to CIELAB, with the screen's white as white."""
    levels = np.arange(256) / 255
    light = np.where(levels > 0.04045, ((levels + 0.055) / 1.055) ** 2.4, levels / 12.92)
    xyz = light[pixels] @ (_RGB_TO_XYZ.T / _RGB_TO_XYZ.sum(1))
    roots = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * (29 / 6) ** 2 / 3 + 4 / 29)
    x, y, z = np.moveaxis(roots, -1, 0)
    return np.stack([116 * y - 16, 500 * (x - y), 200 * (y - z)], axis=-1)


def _cell_means(maps: Floats, grid: int) -> Floats:
    *leading, height, width = maps.shape
    return maps.reshape(*leading, grid, height // grid, grid, width // grid).mean((-3, -1))


@cache
def _gabor_spectra(wavelength: int, side: int) -> tuple[int, NDArray[np.complex64]]:
    """The filters' radius, and (orientations, size, size) for images that are padded by it."""
    from scipy import fft

    spread = _SPREAD * wavelength
    radius = int(3 * spread)
    down, across = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    envelope = np.exp(-(down**2 + across**2) / (2 * spread**2))
    envelope /= envelope.sum()
    angles = np.pi * np.arange(N_ORIENTATIONS)[:, None, None] / N_ORIENTATIONS
    waves = np.exp(2j * np.pi * (across * np.cos(angles) + down * np.sin(angles)) / wavelength)
    waves -= (envelope * waves).sum((1, 2), keepdims=True)  # So an even surface gives nothing.
    size = fft.next_fast_len(side + 2 * radius)
    return radius, fft.fft2(envelope * waves, (size, size)).astype(np.complex64)


def gabor_energy(pixels: Pixels) -> Floats:
    """(images, wavelengths, orientations, rows, columns) from square images: the amplitude of an
    even and an odd filter together, as in V1's complex cells. The first prefers vertical lines."""
    from scipy import fft

    lightness = (to_lab(pixels)[..., 0] / 100).astype(np.float32)
    side, scales = lightness.shape[1], []
    for wavelength in WAVELENGTHS:
        radius, spectra = _gabor_spectra(wavelength, side)
        mirrored = np.pad(lightness, [(0, 0), (radius, radius), (radius, radius)], "symmetric")
        responses = fft.ifft2(fft.fft2(mirrored, spectra.shape[1:])[:, None] * spectra)
        inside = slice(2 * radius, 2 * radius + side)
        scales.append(_cell_means(np.abs(responses[..., inside, inside]), GABOR_GRID))
    return np.stack(scales, axis=1)


def silhouette(pixels: Pixels) -> Floats:
    """(images, rows, columns): the share of each cell that differs from the border's colour."""
    ground = to_lab(np.stack([border_colour(image) for image in pixels]))
    distances = np.linalg.norm(to_lab(pixels) - ground[:, None, None], axis=-1)
    return _cell_means((distances > _FIGURE_DISTANCE).astype(np.float32), SILHOUETTE_GRID)


def colour_histogram(pixels: Pixels) -> Floats:
    """(images, L, a, b): the root of each bin's share of the pixels, so that the background does
    not outweigh all else. A pixel is split between the bins around it."""
    shape = np.array([len(centres) for centres in COLOUR_BINS])
    low, high = np.array([centres[[0, -1]] for centres in COLOUR_BINS]).T
    places = (to_lab(pixels).reshape(len(pixels), -1, 3) - low) / (high - low) * (shape - 1)
    below = np.clip(places.astype(int), 0, shape - 2)
    beyond = np.clip(places - below, 0, 1)
    counts, images = np.zeros((len(pixels), *shape)), np.arange(len(pixels))[:, None]
    for corner in product((0, 1), repeat=3):
        shares = np.where(corner, beyond, 1 - beyond).prod(-1)
        np.add.at(counts, (images, *np.moveaxis(below + corner, -1, 0)), shares)
    return np.sqrt(counts / places.shape[1]).astype(np.float32)
