"""Reference words: a yardstick for how well a name fits, and examples of names for one particular thing."""

import torch
from torch import Tensor

from fscil_demo.model.encoders.text import TextTower
from fscil_demo.model.encoders.words import encode_names

# None of these is a class that arrives late in one of the benchmarks.
KINDS = (
    "kettle, hammer, pillow, doorway, candlestick, notebook, toothbrush, bracelet, ladder, shovel, mailbox, canoe, "
    "windmill, glacier, waterfall, orchard, harbour, airport, kitchen, staircase, pancakes, noodles, walnuts, "
    "broccoli, cheese, espresso, sushi, horse, goat, donkey, piglet, hyena, salmon, toad, moth, beagle, dachshund, "
    "labrador, siamese cat, puppy, parakeet, fern, cactus, lavender, carnation, moss, scarf, mittens, helmet, denim "
    "jacket, rusty, furry, wrinkled, spotted, tartan, velvet, granite, watercolour, cubism, graffiti, art deco, "
    "x-ray, barcode, circuit board, chess piece, thumbs up, running, wedding, sunset, red, scratch, shiny, grainy, "
    "lumpy, muddy, wavy, sweatshirt, polo, tuxedo, heron, lemur, yak, minivan, pizza cutter, salt shaker, tennis "
    "racket, symbol03, item12, class 1, class 12, type b, category 7, group a, label 4, good, defective, other"
).split(", ")
PARTICULARS = (
    "Fido, Buddy, Spot, Rover, Rocky, Molly, Lucy, Sadie, Lola, Teddy, Simba, Felix, Whiskers, Fluffy, Tigger, "
    "Smokey, Shadow, Bailey, Cooper, Duke, Zeus, Loki, Oliver, Emma, Sophie, Jack, Henry, George, Anna, Maria, "
    "Carlos, Yuki, Priya, Ahmed, Hans, Pierre, Bob, Steve, Mr Snuggles, Captain Fuzz, Sparky, Bubbles, Pickles, "
    "Zorp, Blinky, Wobbles, Grandma, Dad, my kettle, my hammer, my pillow, my horse, my puppy, my scarf, my notebook, "
    "my cactus, my helmet, my bracelet, my canoe, my old boots, my blue mittens, my favourite pen, my keys, "
    "our kitchen, our goat, our parakeet, Anna's scarf, Tom's ladder, dad's shovel, mum's fern, grandpa's toothbrush"
).split(", ")
_RIDGE = 0.03


def encode_vocabulary(tower: TextTower, base_names: Tensor) -> dict[str, Tensor]:
    """Return the base model's ``reference_texts`` (words, dim) and ``particular_probe`` (dim + 1,).

    Args:
        base_names: (base, dim) text features, which count as names of kinds.
    """
    kinds, particulars = torch.cat([base_names, encode_names(tower, KINDS)]), encode_names(tower, PARTICULARS)
    texts = torch.cat([kinds, particulars])
    sides = torch.cat([-torch.ones(len(kinds)), torch.ones(len(particulars))])
    centred = texts - texts.mean(0)
    weights = centred.T @ torch.linalg.solve(centred @ centred.T + _RIDGE * torch.eye(len(texts)), sides)
    bias = sides.mean() - weights @ texts.mean(0)
    return {"reference_texts": kinds, "particular_probe": torch.cat([weights, bias[None]])}


def particularity(names: Tensor, probe: Tensor) -> Tensor:
    """Return (names,) in [0, 1]: high for "Rex" and "my mug", low for "beagle" and "mug"."""
    return torch.sigmoid(6 * (names @ probe[:-1] + probe[-1]))
