"""What a training run is asked to do."""

from dataclasses import dataclass

from fscil_demo.manifest import EncoderNames

PRESETS = {
    "default": EncoderNames(),
    "accurate": EncoderNames(vision=("vit_base_patch14_dinov2.lvd142m", "vit_base_patch16_224.augreg_in21k")),
}
METHOD_NAMES = ("lrt-fast", "means", "zero-shot", "bimc")
PART_NAMES = ("text", "fusion", "graph", "prompts", "descriptions")


@dataclass(frozen=True)
class TrainConfig:
    """The settings of the base session."""

    method: str = "lrt-fast"
    encoders: EncoderNames = PRESETS["default"]
    without: tuple[str, ...] = ()  # parts of lrt-fast to switch off
    photos_per_class: int | None = None
    epochs: int = 12  # passes over the pretend sessions; 0 keeps the starting settings
    seed: int = 0
    fine_grained: bool = False  # BiMC has other constants for CUB-200

    @property
    def used_encoders(self) -> EncoderNames:
        """Zero-shot and BiMC are defined on CLIP alone."""
        return EncoderNames(self.encoders.clip, ()) if self.method in ("zero-shot", "bimc") else self.encoders
