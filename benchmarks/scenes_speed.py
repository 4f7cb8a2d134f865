"""How long finding takes, beside OWL-ViT and beside an answer for the whole photo."""

import io
from collections.abc import Mapping, Sequence

from PIL import Image, ImageOps

from benchmarks.peers import OwlVit
from benchmarks.timing import medians, report
from fscil_demo import Recognizer
from fscil_demo.inputs.boxes import Box
from fscil_demo.inputs.photos import load_photo, load_scene
from fscil_demo.model.method import Method
from fscil_demo.recognition.finding.cut_outs import crop
from fscil_demo.recognition.live import LiveView
from trainer.finding.scenes import Scene

_ROUNDS, _FRAMES = 10, 8


def compare(method: Method, owl: OwlVit, taught: Mapping[str, Sequence[Scene]], tried: Sequence[Scene]) -> None:
    """Print three ratios, from JPEG files in memory. The scenes are those with the nearest to three things."""
    recognizer = Recognizer(method)
    recognizer.enroll_many({name: [scene.file for scene in scenes] for name, scenes in taught.items()})
    chosen = sorted(tried, key=lambda scene: abs(len(scene.things) - 3))[: _ROUNDS + 1]
    photos = [ImageOps.contain(load_photo(scene.file, side=1280), (1280, 1280)) for scene in chosen]
    large, rounds = [*map(_jpeg, photos)], len(chosen) - 1

    def peer(jpeg: bytes) -> object:
        return owl.detect(Image.open(io.BytesIO(jpeg)))

    times = medians([lambda n: recognizer.detect(large[n]), lambda n: peer(large[n])], rounds)
    report("detect, a 1280-pixel scene", *times, beside="stock OWL-ViT")

    drifting = [Box(0.01 * step, 0, 0.9 + 0.01 * step, 1) for step in range(_FRAMES)]
    clips = [[_jpeg(ImageOps.contain(crop(photo, box), (640, 640))) for box in drifting] for photo in photos]

    def watch(number: int) -> object:
        view = LiveView()
        return [view.next(recognizer, load_scene(frame)) for frame in clips[number]]

    times = medians([watch, lambda n: [peer(frame) for frame in clips[n]]], min(3, rounds))
    report("A live frame", *(time / _FRAMES for time in times), beside="stock OWL-ViT")

    filled = [_jpeg(crop(photo, scene.things[0][1].widened(0.2))) for photo, scene in zip(photos, chosen, strict=True)]
    works = [
        lambda n: recognizer.predict(filled[n]),
        lambda n: recognizer.predict_features(recognizer.embed(filled[n])),
    ]
    report("predict, a photo that the thing fills", *medians(works, rounds), beside="without finding")


def _jpeg(photo: Image.Image) -> bytes:
    buffer = io.BytesIO()
    photo.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()
