"""The images and ratings, in figures."""

from collections.abc import Iterator
from functools import partial

import pandas as pd

from objdims.analyses.material import MOST_DRAWN, Material, Plot
from objdims.figures import objects

_PER_PAGE = 22  # Dimensions.
_MOST_PANELS = 4
_RATINGS = ("ratings_used",)


def figures(material: Material) -> Iterator[Plot]:
    for name, pictures in material.pictures.items():
        shown = dict(list(pictures.items())[:120])
        caption = f"The first image of {len(shown)} objects in the image set '{name}'."
        draw = partial(objects.gallery, shown)
        yield Plot(f"images-{name}", caption, draw, tables=("objects_used",))
    for name in dict.fromkeys(material.tables.get("ratings_used", {}).get("test_set", ())):
        table, pictures = material.ratings(name), material.pictures.get(name, {})
        if name == material.main:
            caption = "The objects at either end of each dimension."
            caption += f" Only the first {MOST_DRAWN} are drawn." * (table.shape[1] > MOST_DRAWN)
            table = table.iloc[:, :MOST_DRAWN]
            for page, start in enumerate(range(0, table.shape[1], _PER_PAGE)):
                draw = partial(objects.extremes, table.iloc[:, start : start + _PER_PAGE], pictures)
                file = "dimensions" + f"-{page + 1}" * bool(page)
                yield Plot(file, caption, draw, tables=_RATINGS)
        elif len(table) <= 60:
            titled = {
                str(d): pd.DataFrame({"object": table.index, "value": table[d], "sem": 0}).dropna()
                for d in table.columns[:_MOST_PANELS]
            }
            caption = f"People's values for the new objects of the test set '{name}'."
            draw = partial(objects.ordered_objects, titled, "Value")
            yield Plot(f"ratings-{name}", caption, draw, tables=_RATINGS)
