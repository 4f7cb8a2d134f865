"""An annotated collection as scenes, and the draw of photos to teach from."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from fscil_demo.errors import FscilError
from fscil_demo.inputs.boxes import Box
from fscil_demo.inputs.collection.collection import Collection
from fscil_demo.inputs.files import File


@dataclass(frozen=True, eq=False)
class Scene:
    """A photo with all the labelled things in it."""

    file: File
    split: str | None
    things: list[tuple[str, Box]]

    @property
    def names(self) -> set[str]:
        """Which things it shows."""
        return {name for name, _ in self.things}

    def box_of(self, name: str) -> Box:
        """Return the largest box of that name."""
        return max((box for label, box in self.things if label == name), key=lambda box: box.area)


def scenes_of(collection: Collection) -> list[Scene]:
    """Return the photos that have boxes, in the order of their names."""
    scenes: dict[File, Scene] = {}
    for photo in collection.photos:
        scene = scenes.setdefault(photo.file, Scene(photo.file, photo.split, []))
        scene.things.extend((photo.label, box) for box in photo.boxes)
    if not (boxed := [scene for scene in scenes.values() if scene.things]):
        raise FscilError(f"{collection.name} has no boxes. Give a set with YOLO, Pascal VOC or COCO annotations.")
    return sorted(boxed, key=lambda scene: scene.file.name)


def draw(scenes: Sequence[Scene], shots: int, seed: int) -> tuple[dict[str, list[Scene]], list[Scene]]:
    """Return each class's photos to teach from, and the other photos. A teacher shows a thing alone, if they can."""
    shuffled = random.Random(seed).sample(list(scenes), len(scenes))
    offered = sorted(shuffled, key=lambda scene: (scene.split == "test", len(scene.things)))
    names = sorted({name for scene in scenes for name in scene.names})
    taught = {name: [scene for scene in offered if name in scene.names][:shots] for name in names}
    used = {scene for each in taught.values() for scene in each}
    return taught, [scene for scene in shuffled if scene not in used]
