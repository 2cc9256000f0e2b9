"""Results from Parquet, a column at a time: Arrow's own rows take ten times as long to make."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, repeat
from typing import Any

from utterly.result_files.records import NOT_RESULTS, StoredResult, StoredUtterance
from utterly_readers.containers.parquet import require_parquet
from utterly_readers.files import Source
from utterly_runtime.errors import InputError
from utterly_runtime.text.fields import fields_in

_ROWS_AT_ONCE = 1024
_OF_BOTH = ("id", "unfamiliar", "model")
_OF_CALLS = ("tokens", "labels", "scores", "utterances")
_OF_UTTERANCES = ("speaker", "text", "labels")
_OF_TICKETS = ("text", "topics", "keywords")
_ZONES = {"date32[day]": "", "timestamp[us]": "", "timestamp[us, tz=UTC]": "+00:00"}


def parquet_results(source: Source, *, transcripts: bool) -> Iterator[StoredResult]:
    require_parquet()
    import pyarrow
    import pyarrow.parquet

    with source.seekable() as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=2**20, pre_buffer=False)
            names = table.schema_arrow.names
            are_calls = set(_OF_CALLS) <= set(names)
            if not (are_calls or set(_OF_TICKETS) <= set(names)):
                raise source.error(NOT_RESULTS)
            ours = (*_OF_BOTH, *(_OF_CALLS if are_calls else _OF_TICKETS))
            fields = [name for name in names if name not in ours]
            wanted = _OF_UTTERANCES if transcripts else ("labels",)
            leaves = [
                column.path
                for column in table.schema
                if not (column.path.startswith("utterances.") and are_calls)
                or column.path.split(".")[3] in wanted
            ]
            for group in range(table.num_row_groups):
                for batch in table.iter_batches(_ROWS_AT_ONCE, [group], leaves, use_threads=False):
                    yield from _results(batch, fields, are_calls, transcripts)
        except InputError:
            raise
        except (pyarrow.ArrowException, OSError):
            raise source.error("the Parquet file is damaged or cut short") from None
        except (AttributeError, LookupError, TypeError, ValueError):  # our names on other types
            raise source.error(NOT_RESULTS) from None


def _results(
    batch: Any, fields: list[str], are_calls: bool, transcripts: bool
) -> Iterator[StoredResult]:
    given, unfamiliar, models = (
        _cells(batch[name]) if name in batch.schema.names else repeat(None) for name in _OF_BOTH
    )
    ids = (None if own is None else str(own) for own in given)
    cells = zip(*(_cells(batch[name]) for name in fields), strict=True) if fields else repeat(())
    own = map(dict, map(zip, repeat(fields), cells))
    if not are_calls:
        topics = batch["topics"]
        firsts = topics.values.take(topics.offsets[:-1])
        labels, scores = zip(_values(firsts.field("label"))), _values(firsts.field("score"))
        rows = (ids, models, labels, scores, unfamiliar, own, _values(batch["text"]))
        return map(StoredResult, repeat("tickets"), *rows)
    said, labels, scores = batch["utterances"], batch["labels"], batch["scores"]
    of_each, starts = said.values.field("labels"), said.offsets.to_numpy()
    heard = _parts(of_each.offsets.to_numpy()[starts], _values(of_each.values))
    return map(
        StoredResult,
        repeat("calls"),
        ids,
        models,
        _parts(labels.offsets.to_numpy(), _values(labels.values)),
        (max(p, default=None) for p in _parts(scores.offsets.to_numpy(), _values(scores.items))),
        unfamiliar,
        own,
        repeat(None),
        _utterances(said) if transcripts else repeat(()),
        map(tuple, map(dict.fromkeys, heard)),
        batch["tokens"].to_pylist(),
    )


def _utterances(lists: Any) -> Iterator[tuple[StoredUtterance, ...]]:
    speakers, texts, labels = map(lists.values.field, _OF_UTTERANCES)
    heard = _parts(labels.offsets.to_numpy(), _values(labels.values))
    said = tuple(map(StoredUtterance, _values(speakers), _values(texts), heard))
    return _parts(lists.offsets.to_numpy(), said)


def _values(array: Any) -> tuple[Any, ...]:
    return tuple(array.to_numpy(zero_copy_only=False).tolist())


def _parts(offsets: Any, values: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """One at a time and as tuples, or the garbage collector takes a third of the time."""
    return (values[start:end] for start, end in pairwise(offsets.tolist()))


def _cells(column: Any) -> Sequence[Any]:
    if (type := str(column.type)) in ("string", "large_string", "bool"):
        return _values(column)
    if (zone := _ZONES.get(type)) is not None:
        return [own and own.isoformat() + zone for own in _values(column)]
    return [fields_in({"": value}).get("") for value in column.to_pylist()]
