"""The examples behind a number, in a panel that its link opens. That takes no script."""

from utterly.overviews.counts import Counts, Subject
from utterly.overviews.examples import Example, Examples
from utterly.overviews.wording import label_name, percent
from utterly.reports.markup import Content, Html, count, own_text, tag


class Panels:
    def __init__(self, examples: Examples, noun: str) -> None:
        self.made: list[Html] = []
        self._examples, self._noun = examples, noun
        self._links: dict[tuple[int, Subject], str] = {}

    def quotes(self, counts: Counts, label: Subject) -> list[Example]:
        return [self._examples.quote(place, label) for place in counts.examples.get(label, ())]

    def link(self, counts: Counts, label: Subject, where: Content = None) -> str | None:
        """None for a count of 0."""
        key = id(counts), label
        if counts.subjects[label] and key not in self._links:
            self.made.append(self._panel(counts, label, where, name := f"e{len(self.made)}"))
            self._links[key] = f"#{name}"
        return self._links.get(key)

    def _panel(self, counts: Counts, label: Subject, where: Content, name: str) -> Html:
        number, total = counts.subjects[label], count(counts.out_of(label), self._noun)
        return tag(
            "aside",
            tag("a.close", "Close", href="#closed"),  # no such place, so the page stays where it is
            tag("h3", label_name(label), where and tag("small", where)),
            tag(
                "p.faint", f"{number:,} of {total}, or {percent(counts.share(label))}. For example:"
            ),
            (
                tag("blockquote", own_text(own.text), tag("cite", own_text(own.name)))
                for own in self.quotes(counts, label)
            ),
            id=name,
        )
