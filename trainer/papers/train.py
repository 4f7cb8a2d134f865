"""From class folders to an LRT or SV-T base model."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import torch

from fscil_demo.model.checkpoint import BaseCheckpoint, digest
from fscil_demo.model.encoders.device import choose_device_spec
from fscil_demo.model.encoders.towers import ImageTower
from fscil_demo.model.manifest import EncoderNames
from trainer.config import CecSettings, LimitSettings, LrtSettings, TrainConfig
from trainer.data.classes import Classes, at_most, content_digest
from trainer.data.features import FeatureCache
from trainer.data.statistics import gather, hold_out
from trainer.papers.learner import Learner
from trainer.papers.loop import Loop, start_accelerator
from trainer.papers.lrt import LrtLearner
from trainer.papers.pictures import Pictures, decoded
from trainer.papers.run_folder import RunFolder
from trainer.papers.svt import SvtLearner
from trainer.recipe import BaseSession, Recipe

_SVT_ENCODERS = EncoderNames(vision=("swin_tiny_patch4_window7_224.ms_in1k",))


def _train(session: BaseSession) -> BaseCheckpoint:
    with tempfile.TemporaryDirectory() as scratch:
        return _train_in(session.out or Path(scratch), session.classes, session.described, session.config)


def _train_in(out: Path, classes: Classes, described: list[str], config: TrainConfig) -> BaseCheckpoint:
    """Train the encoder, with checkpoints in ``out``. Under ``torchrun``, all processes but the first exit here."""
    settings = config.settings
    assert settings is not None
    accelerator = start_accelerator()
    classes = at_most(classes, config.photos_per_class)
    with decoded(classes, quiet=not accelerator.is_main_process) as (pixels, rows):
        classes = {name: [file for file in files if file in rows] for name, files in classes.items()}
        members = [
            torch.tensor([rows[f] for f in hold_out(name, files, config.seed)[1]]) for name, files in classes.items()
        ]
        torch.manual_seed(config.seed)
        learner = build_learner(Pictures(pixels, members, settings.min_crop), list(classes), described, config)
        loop, folder = Loop(learner, settings, accelerator, config.seed), RunFolder(out, accelerator.is_main_process)
        words = repr([(name, len(files)) for name, files in classes.items()] + described).encode()
        data = content_digest(words + content_digest(pixels.data)).hex()
        record = {"method": config.method, **asdict(config.encoders), "seed": config.seed, "data": data}
        loop.run(folder, folder.begin(record | settings.model_dump()))
        accelerator.end_training()
        if not accelerator.is_main_process:
            raise SystemExit
        return _base_model(learner, classes, config)


def build_learner(pictures: Pictures, names: Sequence[str], described: Sequence[str], config: TrainConfig) -> Learner:
    """Return the method's network, from pretrained weights."""
    if isinstance(config.settings, LrtSettings):
        return LrtLearner(pictures, names, described, config.encoders, config.settings)
    assert isinstance(config.settings, CecSettings | LimitSettings)
    return SvtLearner(pictures, names, config.encoders, config.settings)


def _base_model(learner: Learner, classes: Classes, config: TrainConfig) -> BaseCheckpoint:
    """The class means and the probes are embedded as the app will embed its photos."""
    own, settings = learner.stored()
    weights = {name: tensor.to("cpu", copy=True) for name, tensor in learner.encoder.state_dict().items()}
    tensors = {name: tensor.detach().cpu() for name, tensor in own.items()}
    tensors |= {f"encoder.{name}": tensor for name, tensor in weights.items()}
    cache = FeatureCache(
        [ImageTower.of(learner.encoder, digest(weights), learner.size, choose_device_spec(), learner.unit_features)]
    )
    cache.fill([file for files in classes.values() for file in files])
    statistics = gather(classes, cache, config.seed)
    return BaseCheckpoint(statistics.manifest(config, settings), tensors | statistics.tensors())


LRT = Recipe(_train, ("epochs", "changes"), EncoderNames("RN50-quickgelu/openai", ()), LrtSettings)
SVT_CEC = Recipe(_train, ("vision", "epochs", "changes"), _SVT_ENCODERS, CecSettings)
SVT_LIMIT = Recipe(_train, ("vision", "epochs", "changes"), _SVT_ENCODERS, LimitSettings)
