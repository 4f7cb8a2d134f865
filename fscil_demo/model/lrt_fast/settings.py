"""The numbers that weigh one kind of evidence against another in ``lrt-fast``."""

from dataclasses import dataclass

from torch import Tensor

Number = float | Tensor  # a tensor while the trainer learns it


@dataclass(frozen=True)
class Settings:
    """The trainer starts from these values and learns its own. docs/method.md has the formulas."""

    description_weight: Number = 0.4  # beside the name's 1
    description_particular: Number = 5.0  # raises that weight for a proper name, which says little of looks
    prompt_text: Number = 0.1  # how much of tuning's change to the text is kept

    # The logit of the trust in a name
    trust_bias: Number = -4.0
    trust_fit: Number = 1.5
    trust_distinct: Number = 10.0
    trust_particular: Number = 1.0

    # Among base classes
    base_scale: Number = 28.0
    base_text: Number = 0.8

    # Taught classes against base classes
    side_scale: Number = 20.0
    side_text: Number = 0.5
    side_prompt: Number = 0.4
    side_graph: Number = 1.3  # how many photos the prior of a trusted name counts for
    side_few: Number = 0.3  # makes up for the lower cosines of a prototype made from few photos
    side_bias: Number = 1.0
    side_trusted: Number = 0.5  # a class with a good name needs less of that bias
    side_reach: Number = 0.3

    # Among taught classes
    taught_scale: Number = 14.0
    taught_crowding: Number = 1.5  # sharpens the contest when the classes all look alike
    taught_doubt: Number = 1.0  # less so when they have few photos
    taught_text: Number = 2.5
    taught_text_few: Number = 1.0
    taught_graph: Number = 2.9
    taught_few: Number = 0.05
    taught_few_bias: Number = 0.05
    taught_centring: Number = 0.75
    taught_reach: Number = 0.15

    # Classes known by their words against classes with photos
    words_scale: Number = 90.0
    words_bias: Number = 0.0
    words_graph: Number = 7.5
    words_reach: Number = 0.3
    words_stand_in: Number = 0.05

    # How far a class reaches before the answer is "none of these"
    reach_scale: Number = 20.0
    reach_floor: Number = 0.0
    reach_share: Number = 0.45
    reach_tight: Number = 0.2
    reach_base_share: Number = 0.68
    reach_text: Number = 0.005
    reach_prompt: Number = 0.3
    reach_base_floor: Number = -0.01
    reach_tightness: Number = 0.27  # assumed of a kind of thing seen in one photo
    reach_words_scale: Number = 2.2
    reach_words_floor: Number = 2.2
