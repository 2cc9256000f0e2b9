"""Builds HTML in which every string is text, unless `tag` made it."""

from collections.abc import Iterable, Iterator
from html import escape
from importlib.resources import files
from typing import TypeAlias

from utterly.terminal import visible

_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
_LONGEST_EXCERPT = 400


class Html(str):
    __slots__ = ()


Content: TypeAlias = "str | int | Iterable[Content] | None"


def tag(name: str, *content: Content, **attributes: str | None) -> Html:
    """`name` may have classes, as in 'td.number'."""
    name, *classes = name.split(".")
    given = {"class": " ".join(classes) or None, **attributes}
    pairs = "".join(
        f' {key.replace("_", "-")}="{_text(value)}"' for key, value in given.items() if value
    )
    return Html(f"<{name}{pairs}>{''.join(_flat(content))}</{name}>")


def own_text(*content: Content) -> Html:
    """A user's text, whose direction must not spill into what is around it."""
    return tag("bdi", content)


def excerpt(text: str) -> str:
    return text if len(text) <= _LONGEST_EXCERPT else f"{text[:_LONGEST_EXCERPT]}\u2026"


def table(headers: Iterable[Content], rows: Iterable[Content]) -> Html:
    """A header that is no cell yet becomes one. A wide table scrolls inside its own box."""
    cells = (own if isinstance(own, Html) else tag("th", own) for own in headers)
    return tag("div.scroll", tag("table", tag("thead", tag("tr", cells)), tag("tbody", rows)))


def bar(share: float) -> Html:
    return tag("span.bar", tag("span", style=f"width:{100 * share:.1f}%"))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def page(title: str, summary: Content, *sections: Content, style: str = "") -> str:
    """`style` is added to that of every page."""
    style = files(__package__).joinpath("style.css").read_text() + style
    body = tag("body", tag("header", tag("h1", title), tag("p", summary)), tag("main", sections))
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{tag('title', title)}<style>{style}</style></head>{body}</html>\n"
    )


def _flat(content: Content) -> Iterator[str]:
    if isinstance(content, Html):
        yield content
    elif isinstance(content, str | int):
        yield _text(str(content))
    elif content is not None:
        for part in content:
            yield from _flat(part)


def _text(text: str) -> str:
    return escape("\n".join(map(visible, text.replace("\t", " ").replace("\r", "").split("\n"))))


def unfamiliar_mark(unfamiliar: bool | None) -> Html | None:
    meaning = "This is like nothing that the model learnt from, so do not trust its labels."
    return tag("span.chip.unfamiliar", "unfamiliar", title=meaning) if unfamiliar else None
