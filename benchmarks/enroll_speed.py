"""Enrolling five photos, beside the LRT authors' procedure, in one run."""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import click
import open_clip
import torch
import torch.nn.functional as F
from PIL import Image

from fscil_demo import Recognizer
from fscil_demo.command import FOLDER, PlainErrors
from fscil_demo.model.device import choose_device
from fscil_demo.paths import EXAMPLES
from fscil_demo.photos import photo_files

_AUTHORS_STEPS = 20
_TIMED_STEPS = 2
_NAME = "Zorblet"


def seconds(work: Callable[[], object]) -> float:
    """Return how long the work takes."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def authors_procedure(names: list[str], files: list[Path]) -> tuple[float, float]:
    """Return the seconds to embed the photos, and for one step over every class's 77-token prompt in float32."""
    device, architecture = choose_device(), "ViT-B-32-quickgelu"
    clip, _, preprocess = open_clip.create_model_and_transforms(architecture, pretrained="openai", device=device)
    clip.eval().requires_grad_(False)
    tokens = open_clip.get_tokenizer(architecture)([f"x x x x {name} x x x x." for name in names]).to(device)
    ends = tokens.argmax(1)
    places = torch.arange(77, device=device)
    is_prompt = ((places >= 1) & (places < 5)) | ((places >= ends[:, None] - 5) & (places < ends[:, None] - 1))
    prompts = torch.zeros(len(names), 77, clip.token_embedding.embedding_dim, device=device, requires_grad=True)
    optimiser = torch.optim.Adam([prompts], 0.01)

    def embed() -> torch.Tensor:
        return clip.encode_image(torch.stack([preprocess(Image.open(f)) for f in files]).to(device), normalize=True)

    def step() -> float:
        words = torch.where(is_prompt[..., None], prompts, clip.token_embedding(tokens))
        hidden = clip.ln_final(clip.transformer(words + clip.positional_embedding, attn_mask=clip.attn_mask))
        texts = F.normalize(hidden[range(len(names)), ends] @ clip.text_projection, dim=-1)
        loss = -(100 * features @ texts.T).log_softmax(1)[:, -1].mean()
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    features = embed()
    step()  # not timed, as our first enrollment is not
    return seconds(embed), statistics.fmean(seconds(step) for _ in range(_TIMED_STEPS))


@click.command(cls=PlainErrors)
@click.argument("folder", type=FOLDER, default=EXAMPLES / _NAME)
def main(folder: Path) -> None:
    """Enroll the first five photos in FOLDER."""
    files, loaded = photo_files(folder)[:5], Recognizer.load()
    runs = [seconds(lambda: Recognizer(loaded.method).enroll(_NAME, files)) for _ in range(8)]
    ours = statistics.median(runs[1:])
    embedding, step = authors_procedure([*loaded.classes, _NAME], files)
    theirs = embedding + _AUTHORS_STEPS * step
    print(f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.get_num_threads()} threads, on {choose_device()}")
    print(f"Ours:     {ours:.3f} s (median of {len(runs) - 1}, after one to warm up)")
    print(f"Authors': {theirs:.1f} s ({_TIMED_STEPS} steps of {step:.2f} s timed, and scaled to {_AUTHORS_STEPS})")
    print(f"Ratio:    {theirs / ours:.0f} times")


if __name__ == "__main__":
    main()
