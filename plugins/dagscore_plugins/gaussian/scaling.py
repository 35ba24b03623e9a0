"""The option that sets the width of a Gaussian prior on the slopes."""

from collections.abc import Mapping
from typing import Self

from pydantic import PositiveFloat

from dagscore.plugin import Prior


class ScalablePrior(Prior):
    """A prior whose slopes have a variance proportional to 1 / `strength`."""

    strength: PositiveFloat = 1.0
    """Multiplies the weight of the prior on the slopes: 4 halves their sd."""

    def with_scale(self, factor: float) -> Self:
        """Return a copy with the prior sd of the slopes multiplied by `factor`."""
        return self.model_copy(update={"strength": self.strength / factor**2})

    def variants(self) -> Mapping[str, Prior]:
        return {"narrower slopes": self.with_scale(0.5), "wider slopes": self.with_scale(2)}
