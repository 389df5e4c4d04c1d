"""A seeded synthetic shop for the demo and tests. `python -m egcf.reviews.sample DIR` writes it as CSV."""

from __future__ import annotations

import sys
from datetime import date, timedelta
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

USERS = 600
# Each category has five products, and the uses that its reviewers mention.
CATEGORIES = {
    "Coffee": ("Grinder, Kettle, Espresso Maker, Milk Frother, French Press", "morning espresso, cold brew"),
    "Camping": ("Tent, Sleeping Bag, Lantern, Camp Stove, Backpack", "mountain hikes, nights by the lake"),
    "Baking": ("Loaf Tin, Rolling Pin, Stand Mixer, Cake Stand, Whisk", "sourdough bread, birthday cakes"),
    "Music": ("Guitar, Amplifier, Microphone, Metronome, Keyboard", "band practice, recording songs"),
    "Garden": ("Pruner, Watering Can, Trowel, Planter, Hose Reel", "growing tomatoes, the rose beds"),
    "Cycling": ("Helmet, Saddle, Bike Light, Tyre Pump, Pannier", "the ride to work, gravel tours"),
}
# Each style has the praise and the complaint that it draws.
STYLES = {
    "Compact": ("light and easy to pack", "too small to be useful"),
    "Classic": ("handsome and timeless", "dated and clumsy"),
    "Pro": ("precise and powerful", "complicated and overpriced"),
    "Everyday": ("simple and good value", "flimsy and cheaply made"),
    "Rugged": ("solid and built to last", "heavy and bulky"),
}
# By stars: headlines, and closing sentences.
VERDICTS = {
    1: ("Avoid|Waste of money|Awful", "I sent it back.|Never again.|I want a refund."),
    2: ("Disappointing|Not for me|Expected more", "I would not buy it again.|It sits in a cupboard."),
    3: ("It is okay|Mixed feelings|Average", "It does the job.|Nothing special.|Fine for now."),
    4: ("Good buy|Pleased with it|Works well", "I would buy it again.|No regrets.|Glad I chose it."),
    5: ("Love it|Excellent|Just perfect", "Highly recommended!|My favourite purchase.|A joy to use."),
}
SENTENCES = [
    "I bought this {thing} for {use}, and it is {opinion}.",
    "After a month of {use}, I find the {thing} {opinion}.",
    "The {thing} is {opinion}, which matters for {use}.",
    "Chosen for {use}, this {thing} turned out {opinion}.",
]


def synthetic_shop(seed: int = 0) -> tuple[pa.Table, pa.Table]:
    """Reviews and items. Each customer favours one or two categories and one style, and rates accordingly."""
    rng = np.random.default_rng(seed)
    catalogue = [
        (category, thing, style)
        for category, (things, _) in CATEGORIES.items()
        for thing, style in product(things.split(", "), STYLES)
    ]
    items = [
        {
            "item_id": f"item-{number:03}",
            "title": f"{style} {thing}",
            "category": category,
            "description": f"This {thing.lower()} is {STYLES[style][0]}. For {CATEGORIES[category][1]}.",
        }
        for number, (category, thing, style) in enumerate(catalogue, 1)
    ]
    categories, _, styles = map(np.array, zip(*catalogue, strict=True))
    popularity, quality = rng.lognormal(0, 0.8, len(items)), rng.normal(0, 0.5, len(items))
    reviews = []
    for user in range(1, USERS + 1):
        hobby = np.isin(categories, rng.choice(list(CATEGORIES), rng.integers(1, 3)))
        taste = styles == rng.choice(list(STYLES))
        appeal = popularity * np.where(hobby, 30, 1) * np.where(taste, 6, 1)
        count = 1 if rng.random() < 0.25 else 2 + rng.negative_binomial(3, 0.28)
        bought = rng.choice(len(items), count, replace=False, p=appeal / appeal.sum())
        for item, day in zip(bought, rng.integers(730, size=count).tolist(), strict=True):
            stars = int(np.clip(round(rng.normal(3.1 + 1.5 * taste[item] + quality[item], 0.9)), 1, 5))
            reviews.append(
                {
                    "user_id": f"customer-{user:03}",
                    "item_id": items[item]["item_id"],
                    "rating": stars,
                    "date": date(2024, 1, 1) + timedelta(day),
                    **_review(rng, stars, *catalogue[item]),
                }
            )
    return pa.Table.from_pylist(reviews).sort_by("date"), pa.Table.from_pylist(items)


def _review(rng: np.random.Generator, stars: int, category: str, thing: str, style: str) -> dict[str, str]:
    def one_of(choices: list[str]) -> str:
        return choices[rng.integers(len(choices))]

    praise, complaint = STYLES[style]
    opinion = praise if stars > 3 else complaint if stars < 3 else f"{praise}, but also {complaint}"
    use = one_of(CATEGORIES[category][1].split(", "))
    headline, closing = (one_of(choices.split("|")) for choices in VERDICTS[stars])
    sentence = one_of(SENTENCES).format(thing=thing.lower(), use=use, opinion=opinion)
    return {"title": headline, "text": f"{sentence} {closing}"}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("Usage: python -m egcf.reviews.sample DIR")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in zip(("reviews.csv", "items.csv"), synthetic_shop(), strict=True):
        pyarrow.csv.write_csv(table, folder / name)
