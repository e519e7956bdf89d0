"""What can be said of a score, and what it takes to say it."""

PREDICTED, NOT_PREDICTED, NOT_TESTED = "predicted", "not predicted", "not tested"
# Verdicts on brain data, which are tested over conditions and over subjects.
ABOVE_CHANCE = "above chance"
ABOVE_CHANCE_IN_SAMPLE = "above chance in these subjects"
NOT_OVER_SUBJECTS = "not consistent over subjects"
NOT_ABOVE_CHANCE = "not above chance"
PASSING_VERDICTS = (ABOVE_CHANCE, ABOVE_CHANCE_IN_SAMPLE)
NEITHER_ABOVE_CHANCE = "neither beats chance"  # Of a difference between two networks.
MIN_GROUP_SIZE = 5  # With fewer subjects, sign flips cannot reach ALPHA.
ALPHA = 0.05
FEWEST_PERMUTATIONS = 19  # With fewer, p = (C + 1) / (N + 1) cannot reach ALPHA.


def with_interval(value: float, low: float, high: float) -> str:
    """With two decimals, or up to four if it takes more to tell the ends apart."""
    digits = next((n for n in (2, 3) if round(low, n) != round(high, n)), 4)
    return f"{value:.{digits}f} (95% interval {low:.{digits}f} to {high:.{digits}f})"
