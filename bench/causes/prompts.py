"""Short prompts that the tiny models were trained on the like of."""

from random import Random

WORDS = {
    "name": ["Ada", "Ben", "Cleo", "Dev", "Edda", "Finn", "Gus", "Hana"],
    "colour": ["red", "green", "blue", "yellow", "white"],
    "pet": ["cat", "dog", "fox", "owl", "frog", "goat"],
    "place": ["river", "market", "garden", "forest", "bridge"],
}
STORY = "{name} has a {colour} {pet}. On day {day} they met Kai at the {place}. The {pet} was {colour}, and Kai waved to {name} from the"


def draw_prompt(rng: Random) -> str:
    words = STORY.format(
        day=rng.randrange(1, 40), **{kind: rng.choice(options) for kind, options in WORDS.items()}
    ).split()
    return " ".join(words[: rng.randrange(14, len(words) + 1)])
