"""The names of a table's columns, which are also the names of a ticket's features."""


def column_name(name: str) -> str:
    """One spelling for 'Account Age', 'account-age' and 'account_age'."""
    return "_".join(name.casefold().replace("-", " ").replace("_", " ").split())
