"""The names of a table's columns, which are also the names of a ticket's features."""

from collections.abc import Iterable

_CLASH = "input_"


def column_name(name: str) -> str:
    """One spelling for 'Account Age', 'account-age' and 'account_age'."""
    return "_".join(name.casefold().replace("-", " ").replace("_", " ").split())


def headers_for(fields: Iterable[str], own: Iterable[str]) -> dict[str, str]:
    """A field that is named as another column, in any case, becomes `input_NAME`."""
    fields, taken = list(fields), {name.casefold() for name in own}
    given = {name.casefold() for name in fields}
    headers = {}
    for name in fields:
        header = name
        while header.casefold() in taken or (header != name and header.casefold() in given):
            header = _CLASH + header
        taken.add(header.casefold())
        headers[name] = header
    return headers
