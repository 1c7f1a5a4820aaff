"""Names and numbers as plots write them."""

from collections.abc import Iterable

_MAX_LABEL = 40


def plain_text(name: object) -> str:
    """A user's name as a label: matplotlib would read ``$`` as mathematics."""
    return str(name).replace("$", r"\$")


def short(name: object, limit: int = _MAX_LABEL) -> str:
    """A name on one line, without its middle if it is very long."""
    text = " ".join(str(name).split())
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-((limit - 1) // 2) :]}"


def text_inches(names: Iterable[str], size: float = 9) -> float:
    """About how wide the longest line is at this font size."""
    return max((len(line) for name in names for line in name.split("\n")), default=0) * size * 0.6 / 72


def distance_text(distance: int) -> str:
    text = f"{distance:+d} bp" if abs(distance) < 1_000 else f"{distance / 1_000:+.1f} kb"
    return "TSS" if distance == 0 else text.replace("-", "\u2212")


def rule_text(max_fdr: float | None, top: float | None) -> str:
    rules = [] if max_fdr is None else [f"FDR ≤ {max_fdr:g}"]
    return ", ".join(rules if top is None else [*rules, f"top {100 * top:g}% of scores"])
