"""What `objdims select` is asked for."""

from typing import Annotated

from pydantic import Field

from objdims.config.base import Block, Words
from objdims.config.settings import Count


class Wanted(Block):
    vary: str
    match: Words
    n: Annotated[int, Field(ge=1, le=5000)]
    tolerance: Annotated[float, Field(ge=0.001)]
    separation: Annotated[float, Field(gt=0)]
    per_object: Count | None
