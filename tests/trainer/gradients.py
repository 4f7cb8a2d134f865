"""Saves each stage's first gradients, alone or under torchrun. Its arguments are two encoders and a file."""

import sys

import numpy as np
import torch

from fscil_demo.model.manifest import EncoderNames
from tests.helpers import PAPERS
from trainer.config import TrainConfig
from trainer.papers.loop import Loop, start_accelerator
from trainer.papers.pictures import Pictures
from trainer.papers.train import build_learner


def main(clip, vision, file, **changes):
    pixels = np.random.default_rng(0).integers(0, 256, (150, 32, 32, 3), np.uint8)
    pictures, accelerator, found = Pictures(pixels, torch.arange(150).split(25), 1), start_accelerator(), {}
    for method, paper in PAPERS.items():
        torch.manual_seed(0)
        config = TrainConfig(
            method, EncoderNames(clip, (vision,)), settings=paper.settings(precision="fp32", **changes)
        )
        learner = build_learner(pictures, list("abcdef"), ["", "A thing."] * 3, config)
        # As if the second GPU computed other class means than the first.
        learner.class_means = lambda means=learner.class_means: means() + accelerator.process_index
        loop = Loop(learner, config.settings, accelerator, seed=0)
        for stage in learner.stages():
            loop.begin_epoch(stage, 0)
            losses = loop.gradients(next(stage.draw(torch.Generator().manual_seed(0))))
            gradients = {name: each.grad for name, each in learner.named_parameters() if each.grad is not None}
            found |= {
                f"{method} {stage.name} {name}": torch.as_tensor(each) for name, each in (gradients | losses).items()
            }
            learner.zero_grad()
    if accelerator.is_main_process:
        torch.save(found, file)
    accelerator.end_training()


if __name__ == "__main__":
    main(*sys.argv[1:4], **dict(change.split("=") for change in sys.argv[4:]))
