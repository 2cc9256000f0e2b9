"""One colour for each label, the same all over a page."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping

_CLASSES = [f"c{number}" for number in range(10)]  # of style.css

Colours = Mapping[Hashable, str]  # each label's class


def colours_for(records: Iterable[Iterable[Hashable]]) -> Colours:
    """From each record's labels. Where colours run out, labels that seldom meet share one."""
    places: dict[Hashable, set[int]] = defaultdict(set)
    for place, labels in enumerate(records):
        for label in labels:
            places[label].add(place)
    used_in: dict[str, set[int]] = {name: set() for name in _CLASSES}
    colours = {}
    for label, own in sorted(places.items(), key=lambda item: -len(item[1])):
        colour = min(_CLASSES, key=lambda name: (len(used_in[name] & own), len(used_in[name])))
        used_in[colour] |= own
        colours[label] = colour
    return colours
