"""The one list of methods. It names their code without importing it, so that ``--help`` needs no torch."""

from collections.abc import Collection
from dataclasses import dataclass

from fscil_demo.model.lrt_fast.parts import PARTS


@dataclass(frozen=True)
class Entry:
    """Where a method's two halves are, each as ``module:name``."""

    method: str  # its ``Method``, which the app runs
    recipe: str  # its ``Recipe``, by which the trainer makes a base model; the app never opens it
    parts: Collection[str] = ()  # that can be switched off


DEFAULT_METHOD = "lrt-fast"
METHODS = {
    "lrt-fast": Entry("fscil_demo.model.lrt_fast.method:LrtFast", "trainer.lrt_fast.train:RECIPE", PARTS),
    "lrt": Entry("fscil_demo.model.lrt.method:Lrt", "trainer.papers.train:LRT"),
    "svt-cec": Entry("fscil_demo.model.svt.method:Svt", "trainer.papers.train:SVT_CEC"),
    "svt-limit": Entry("fscil_demo.model.svt.method:Svt", "trainer.papers.train:SVT_LIMIT"),
    "means": Entry("fscil_demo.model.baselines:Means", "trainer.baselines:MEANS"),
    "zero-shot": Entry("fscil_demo.model.baselines:ZeroShot", "trainer.baselines:ZERO_SHOT"),
    "bimc": Entry("fscil_demo.model.baselines:Bimc", "trainer.baselines:BIMC"),
}
