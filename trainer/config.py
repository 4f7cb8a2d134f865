"""What a training run is asked to do. The defaults of ``lrt`` and ``svt-*`` are their papers'."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Literal, Self

import pydantic
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from fscil_demo.errors import FscilError
from fscil_demo.model.manifest import EncoderNames
from fscil_demo.model.registry import DEFAULT_METHOD

PRESETS = {
    "default": EncoderNames(),
    "accurate": EncoderNames(vision=("vit_base_patch14_dinov2.lvd142m", "vit_base_patch16_224.augreg_in21k")),
}
Share = Annotated[float, Field(ge=0, le=1)]


class LoopSettings(pydantic.BaseModel, frozen=True, extra="forbid", allow_inf_nan=False):
    """What every method that trains an encoder has. docs/papers.md explains each setting."""

    epochs: NonNegativeInt
    batch_size: Annotated[int, Field(ge=2)] = 128
    image_size: Annotated[int, Field(ge=32, le=1024, multiple_of=16)] | None = None
    min_crop: Annotated[float, Field(gt=0, le=1)] = 0.08
    momentum: Annotated[float, Field(gt=0, lt=1)] = 0.9
    weight_decay: NonNegativeFloat = 5e-4
    clip_norm: PositiveFloat = 5.0
    # These change how a run is computed, and not what.
    micro_batch: PositiveInt | None = None
    precision: Literal["auto", "bf16", "fp16", "fp32"] = "auto"
    compile: bool = False
    checkpoint_seconds: NonNegativeFloat = 300

    @classmethod
    def parse(cls, values: Mapping[str, object]) -> Self:
        """Return the settings, or say which is wrong and what would be right."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            name = first["loc"][0]
            if first["type"] == "extra_forbidden":
                raise FscilError(f"There is no setting {name!r}. Choose from: {', '.join(cls.model_fields)}.") from None
            raise FscilError(f"The setting {name} cannot be {first['input']!r}. {first['msg']}.") from None


class LrtSettings(LoopSettings, frozen=True):
    """LRT's base session and its later sessions."""

    epochs: NonNegativeInt = 100
    rate: PositiveFloat = 0.01
    encoder_rate: NonNegativeFloat = 8e-6
    encoder_optimiser: Literal["adamw", "sgd"] = "adamw"
    tune_prompts: bool = True
    prompt_length: Annotated[int, Field(ge=1, le=8)] = 4
    description_weight: Share = 0.2
    graph: bool = True
    fusion: Literal["scores", "prototypes", "text", "visual"] = "scores"
    tau: PositiveFloat = 6.0
    learn_tau: bool = True
    scale: PositiveFloat = 16.0
    cross_entropy_weight: NonNegativeFloat = 1.0
    margin_weight: NonNegativeFloat = 0.1
    margin: Annotated[float, Field(ge=0, le=1.5)] = 0.4
    margin_scale: PositiveFloat = 1.0
    imagined_weight: NonNegativeFloat = 0.05
    imagined_every: PositiveInt = 1
    session_steps: NonNegativeInt = 20
    session_rate: PositiveFloat = 1e-4
    session_rehearsal: bool = True
    session_loss: Literal["text", "fused"] = "text"


class SvtSettings(LoopSettings, frozen=True):
    """SV-T's base training, and the stage that trains the attention block."""

    epochs: NonNegativeInt = 500
    rate: PositiveFloat = 0.01
    text_weight: NonNegativeFloat = 1.0
    episode_epochs: NonNegativeInt = 100
    episode_rate: PositiveFloat = 2e-4
    halving_epochs: PositiveInt = 100


class CecSettings(SvtSettings, frozen=True):
    """CEC's episodes."""

    episodes: PositiveInt = 50
    episode_ways: PositiveInt = 15
    episode_shots: PositiveInt = 1
    episode_queries: PositiveInt = 15


class LimitSettings(SvtSettings, frozen=True):
    """LIMIT's episodes."""

    phases: PositiveInt = 2
    episode_ways: PositiveInt = 5
    episode_shots: PositiveInt = 5


@dataclass(frozen=True)
class TrainConfig:
    """The settings of the base session."""

    method: str = DEFAULT_METHOD
    encoders: EncoderNames = PRESETS["default"]
    without: tuple[str, ...] = ()  # parts of lrt-fast to switch off
    photos_per_class: int | None = None
    epochs: int = 12  # lrt-fast's passes over its episodes; 0 keeps the starting settings
    seed: int = 0
    fine_grained: bool = False  # BiMC has other constants for CUB-200
    settings: LoopSettings | None = None  # of a method that trains its encoder
