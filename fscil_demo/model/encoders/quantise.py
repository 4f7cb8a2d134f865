"""Converts an image encoder to int8 ONNX: ``python -m fscil_demo.model.encoders.quantise KIND NAME BITS FILE``.

It runs in a process of its own, which takes the conversion's memory with it when it ends.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from PIL import Image

from fscil_demo.errors import FscilError
from fscil_demo.model.encoders import networks
from fscil_demo.model.encoders.int8 import STAGE_DONE
from fscil_demo.model.encoders.towers import to_pixels
from fscil_demo.paths import EXAMPLES, writing

_CALIBRATION_PHOTOS = "*/*[12].jpg"  # square, and scaled here to the size at which the app reads them


def convert(kind: str, name: str, bits: int, target: Path) -> None:
    """Write the encoder for one photo at a time, so that no photo's scales depend on another's."""
    encoder = networks.image_encoder(kind, name)
    _drop_idle_work(encoder)
    pixels = to_pixels(
        [Image.open(file).resize((256, 256)) for file in sorted(EXAMPLES.glob(_CALIBRATION_PHOTOS))], encoder.size
    ).contiguous()
    print(STAGE_DONE, flush=True)
    with tempfile.TemporaryDirectory() as folder:
        model = _exported(encoder, pixels[:1], Path(folder))
    del encoder
    print(STAGE_DONE, flush=True)
    _smooth(model, _largest_inputs(model, pixels.numpy()))
    print(STAGE_DONE, flush=True)
    mlp_layers = [node.name for node, weight in _linear_layers(model) if max(weight.dims) == 4 * min(weight.dims)]
    if kind == "clip":  # inside its MLPs a few tokens dwarf the others, so each block of a token gets its own scale
        model = _blockwise(model, mlp_layers[1::2])
    # In DINOv2's first MLP, 8 bits would lose the faint marks on a flat background, such as handwriting.
    in_floats = mlp_layers[:2] if kind == "timm" else []
    with writing(target) as partial:
        quantize_dynamic(
            model,
            partial,
            op_types_to_quantize=["MatMul"],
            nodes_to_exclude=in_floats,
            per_channel=True,
            reduce_range=bits < 8,
            weight_type=QuantType.QInt8,
            extra_options={"MatMulConstBOnly": True, "DefaultTensorType": onnx.TensorProto.FLOAT},
        )
    print(STAGE_DONE, flush=True)


@torch.no_grad()
def _drop_idle_work(encoder: torch.nn.Module) -> None:
    """If only the first token is read at the end, the last MLP skips the rest. Fixed scales join the weights."""
    blocks: list[Any] = [module for module in encoder.modules() if hasattr(module, "mlp")]
    if not isinstance(encoder.network, networks.WithPatches):
        blocks[-1].mlp.register_forward_pre_hook(lambda _, inputs: inputs[0][:, :1])
    for block in (block for block in blocks if hasattr(block, "ls1")):
        for name, linear in (("ls1", block.attn.proj), ("ls2", block.mlp.fc2)):
            scale = getattr(block, name).gamma
            linear.weight *= scale[:, None]
            linear.bias *= scale
            setattr(block, name, torch.nn.Identity())


def _exported(encoder: torch.nn.Module, example: torch.Tensor, folder: Path) -> onnx.ModelProto:
    """Constants are folded first, or the attention's weights would not be seen as weights."""
    any_size = isinstance(encoder.network, networks.WithPatches)
    torch.onnx.export(
        encoder.eval(),
        (example,),
        folder / "plain.onnx",
        input_names=["pixels"],
        dynamic_shapes=[dict.fromkeys((2, 3), torch.export.Dim.DYNAMIC)] if any_size else None,
        external_data=False,
        verbose=False,
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(folder / "folded.onnx")
    onnxruntime.InferenceSession(folder / "plain.onnx", options, disabled_optimizers=["MatMulAddFusion"])
    model = onnx.load(folder / "folded.onnx")
    del model.graph.value_info[:]
    helper.set_model_props(model, {"size": str(example.shape[-1])})
    return model


def _linear_layers(model: onnx.ModelProto) -> list[tuple[onnx.NodeProto, onnx.TensorProto]]:
    weights = {tensor.name: tensor for tensor in model.graph.initializer}
    return [(n, weights[n.input[1]]) for n in model.graph.node if n.op_type == "MatMul" and n.input[1] in weights]


def _largest_inputs(model: onnx.ModelProto, pixels: np.ndarray) -> dict[str, np.ndarray]:
    """Return, for each linear layer's input, the largest magnitude in each channel."""
    inputs = sorted({node.input[0] for node, _ in _linear_layers(model)})
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in inputs)
    session = onnxruntime.InferenceSession(model.SerializeToString())
    del model.graph.output[1:]
    runs = [[abs(v).reshape(-1, v.shape[-1]).max(0) for v in session.run(inputs, {"pixels": p[None]})] for p in pixels]
    return {name: np.max(each, axis=0) for name, *each in zip(inputs, *runs, strict=True)}


def _smooth(model: onnx.ModelProto, largest: dict[str, np.ndarray]) -> None:
    """A few channels are far larger than the rest, whatever the photo. Move half of that excess into the weights."""
    scales = {name: np.sqrt(np.maximum(each / np.median(each), 1)) for name, each in largest.items()}
    for node, weight in _linear_layers(model):
        source = node.input[0]
        weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight) * scales[source][:, None], weight.name))
        node.input[0] = f"{source}.smooth"
    for source, scale in scales.items():
        model.graph.initializer.append(numpy_helper.from_array(1 / scale, f"{source}.scale"))
        after = next(place for place, node in enumerate(model.graph.node) if source in node.output)
        model.graph.node.insert(after + 1, helper.make_node("Mul", [source, f"{source}.scale"], [f"{source}.smooth"]))


def _blockwise(model: onnx.ModelProto, layers: list[str]) -> onnx.ModelProto:
    others = [node.name for node, _ in _linear_layers(model) if node.name not in layers]
    quantiser = MatMulNBitsQuantizer(model, 8, 128, is_symmetric=True, accuracy_level=4, nodes_to_exclude=others)
    quantiser.process()
    return quantiser.model.model


if __name__ == "__main__":
    try:
        convert(sys.argv[1], sys.argv[2], int(sys.argv[3]), Path(sys.argv[4]))
    except FscilError as error:
        sys.exit(str(error))
