"""Figures as the bytes of their files."""

import io
import re
import struct
import warnings
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import rc_context, style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from objdims.core.processes import side_by_side
from objdims.figures.layout import arrange
from objdims.figures.style import COLOURS, RC


@dataclass(frozen=True)
class Rendered:
    png: bytes
    pdf: bytes
    preview: bytes  # WEBP, at half the resolution.
    preview_width: int  # Pixels.
    svg: bytes = b""  # Only on request.

    @property
    def files(self) -> dict[str, bytes]:
        return {"png": self.png, "pdf": self.pdf} | ({"svg": self.svg} if self.svg else {})


def _png(image: Image.Image, dpi: float) -> bytes:
    """Pillow always searches for each row's best filter, which slows it down."""
    rows = image.tobytes("raw", "RGB", 3 * image.width + 1)  # A 0 before each row: no filter.
    chunks = (
        b"IHDR" + struct.pack(">2I5B", *image.size, 8, 2, 0, 0, 0),  # 8-bit RGB.
        b"pHYs" + struct.pack(">2IB", *[round(dpi / 0.0254)] * 2, 1),  # Dots per metre.
        b"IDAT" + zlib.compress(b"\0" + rows[:-1], 1),
        b"IEND",
    )
    framed = ((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _svg(figure: Figure) -> bytes:
    """Its text stays text. Other programs do not know our cut-down font."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "objdims"}):
        figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    svg = file.getvalue().replace(b"'objdims', 'DejaVu Sans'", b"'DejaVu Sans', sans-serif")
    return re.sub(rb"[\x00-\x08\x0b-\x1f]", b"", svg)  # XML cannot hold control characters.


def render(draw: Callable[[], Figure], synthetic: bool, with_svg: bool = False) -> Rendered:
    with style.context(["default", RC]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        figure = draw()
        if synthetic:
            figure.text(0.995, 0.995, "SYNTHETIC DATA", ha="right", va="top", c=COLOURS[1], size=6)
        arrange(figure)
        (canvas := FigureCanvasAgg(figure)).draw()
        image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        figure.savefig(pdf := io.BytesIO(), format="pdf", metadata={"CreationDate": None})
        svg = _svg(figure) if with_svg else b""
    (half := image.reduce(2)).save(preview := io.BytesIO(), "WEBP", quality=90, method=0)
    return Rendered(_png(image, figure.dpi), pdf.getvalue(), preview.getvalue(), half.width, svg)


def render_all(
    draws: Sequence[Callable[[], Figure]], synthetic: bool, with_svg: bool
) -> list[Rendered]:
    most = min(8, len(draws) // 3)  # Fewer than 3 figures do not repay a process.
    return side_by_side(render, [(draw, synthetic, with_svg) for draw in draws], most)
