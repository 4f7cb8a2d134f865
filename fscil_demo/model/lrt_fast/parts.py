"""The parts of ``lrt-fast`` that an ablation can switch off, by holding their settings at zero."""

from collections.abc import Iterable
from typing import NamedTuple


class Part(NamedTuple):
    """A part with no title is not offered on the page."""

    title: str
    settings: tuple[str, ...]


_GRAPH = ("side_graph", "taught_graph", "words_graph")
_PROMPTS = ("prompt_text", "side_prompt", "reach_prompt")
_FUSION = ("base_text", "side_text", "side_trusted", "taught_text", "taught_text_few", "reach_text")

PARTS = {
    "text": Part("Words", _FUSION + _GRAPH + _PROMPTS),
    "fusion": Part("", _FUSION),
    "graph": Part("Text graph", _GRAPH),
    "prompts": Part("Prompt tuning", _PROMPTS),
    "descriptions": Part("Descriptions", ("description_weight",)),
}


def switched_off(parts: Iterable[str]) -> dict[str, float]:
    """Return these parts' settings, each at zero."""
    return {name: 0.0 for part in parts for name in PARTS[part].settings}
