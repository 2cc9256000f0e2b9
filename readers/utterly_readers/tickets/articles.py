"""A table of help articles: the columns topic, title and url, and a row for each article."""

from collections.abc import Sequence
from pathlib import Path

from utterly_readers.containers.rows import every_row
from utterly_readers.containers.table import usual_columns
from utterly_readers.files import place
from utterly_readers.reader import Notes
from utterly_runtime.errors import InputError
from utterly_runtime.tickets.records import Article

_COLUMNS = (("topic", "label"), ("title",), ("url", "link"))


def read_articles(path: Path, topics: Sequence[str] | None) -> dict[str, tuple[Article, ...]]:
    """Each topic's articles. Given the model's `topics`, a row must name one of them."""
    spellings = {topic.casefold(): topic for topic in topics or ()}
    articles: dict[str, list[Article]] = {}
    for row in every_row(path, [name for names in _COLUMNS for name in names], Notes(None)):
        topic, title, url = (
            str(next(filter(None, map(row.cells.get, usual_columns(names, row.cells))), ""))
            for names in _COLUMNS
        )
        if not (topic and title and url):
            raise InputError(f"{row.place}: an article needs a topic, a title and a url")
        if topics and topic.casefold() not in spellings:
            raise InputError(f"{row.place}: the model has no such topic: mend or remove the row")
        articles.setdefault(spellings.get(topic.casefold(), topic), []).append(Article(title, url))
    if not articles:
        raise InputError(f"{place(path)} has no articles")
    return {topic: tuple(found) for topic, found in articles.items()}
