"""What a user would pick instead, for things in scenes. OWL-ViT needs ``pip install transformers``."""

from collections.abc import Mapping, Sequence
from typing import Any

import timm
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps
from sklearn.linear_model import LogisticRegression
from torch import Tensor
from torchvision.ops import box_convert, box_iou, nms

from fscil_demo.inputs.boxes import WHOLE, Box
from fscil_demo.recognition.prediction import Detection

Taught = Mapping[str, Sequence[tuple[Image.Image, Box]]]


class OwlVit:
    """OWL-ViT B/32 in float32. A class's query is the mean embedding of the predictions that fit its boxes best."""

    def __init__(self) -> None:
        import transformers

        name = "google/owlvit-base-patch32"
        self._model: Any = transformers.OwlViTForObjectDetection.from_pretrained(name).eval().requires_grad_(False)
        self._processor = transformers.OwlViTProcessor.from_pretrained(name)

    def teach(self, classes: Taught) -> None:
        """Make the queries."""
        self._names = list(classes)
        self._queries = torch.stack([sum(self._query(*each) for each in shown) for shown in classes.values()])  # type: ignore[misc]

    def detect(self, photo: Image.Image) -> list[Detection]:
        """Return the 20 best boxes that do not overlap. The confidence is the logit, for any threshold to cut."""
        features, boxes = self._look(photo)
        logits, columns = self._model.class_predictor(features, self._queries[None])[0][0].max(1)
        kept = nms(boxes, logits, 0.3)[:20]
        return [Detection(self._names[columns[n]], float(logits[n]), Box(*boxes[n].tolist())) for n in kept]

    def _look(self, photo: Image.Image) -> tuple[Tensor, Tensor]:
        grid = self._model.image_embedder(self._processor(images=photo, return_tensors="pt")["pixel_values"])[0]
        features = grid.flatten(1, 2)
        return features, box_convert(self._model.box_predictor(features, grid)[0], "cxcywh", "xyxy")

    def _query(self, photo: Image.Image, box: Box) -> Tensor:
        """As in the paper: of the boxes that fit, the one least like the photo's mean is the object."""
        features, boxes = self._look(photo)
        embeddings, overlaps = self._model.class_predictor(features)[1][0], box_iou(torch.tensor([box]), boxes)[0]
        fitting = embeddings[overlaps >= 0.8 * overlaps.max()]
        return F.normalize(fitting[(fitting @ embeddings.mean(0)).argmin()], dim=0)


class MobileNet:
    """Frozen MobileNetV2 on the photo's middle square, with a trained head, as in Teachable Machine."""

    def __init__(self) -> None:
        self._model = timm.create_model("mobilenetv2_100.ra_in1k", pretrained=True, num_classes=0).eval()
        self._transform = timm.data.create_transform(**timm.data.resolve_model_data_config(self._model))

    def teach(self, classes: Taught) -> None:
        """Train the head. It has no use for the boxes."""
        pairs = [(self._feature(photo), name) for name, shown in classes.items() for photo, _ in shown]
        self._head = LogisticRegression(max_iter=1000).fit(*zip(*pairs, strict=True))

    def detect(self, photo: Image.Image) -> list[Detection]:
        """Return its one answer."""
        return [Detection(str(self._head.predict([self._feature(photo)])[0]), 1, WHOLE)]

    @torch.no_grad()
    def _feature(self, photo: Image.Image) -> list[float]:
        return self._model(self._transform(ImageOps.fit(photo, (256, 256)))[None])[0].tolist()
