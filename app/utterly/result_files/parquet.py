"""Results from Parquet, a column at a time: Arrow's own rows take ten times as long to make."""

from collections.abc import Iterator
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
_OF_UTTERANCES = ("speaker", "text", "labels", "start_ms")
_OF_TICKETS = ("text", "topics", "keywords")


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
    ids, unfamiliar, models = (
        batch[name].to_pylist() if name in batch.schema.names else repeat(None) for name in _OF_BOTH
    )
    ids = (None if own is None else str(own) for own in ids)
    cells = zip(*(_cells(batch[name]) for name in fields), strict=True) if fields else repeat(())
    own = (dict(zip(fields, row, strict=True)) for row in cells)
    if not are_calls:
        topics = batch["topics"]
        scores = _dicts(topics, topics.values.field("label"), topics.values.field("score"))
        firsts = [(next(iter(row)),) for row in scores]
        rows = (ids, models, firsts, scores, unfamiliar, own, _values(batch["text"]))
        return map(StoredResult, repeat("tickets"), *rows)
    said, labels, scores = batch["utterances"], batch["labels"], batch["scores"]
    heard, starts = said.values.field("labels"), said.offsets.to_numpy()
    return map(
        StoredResult,
        repeat("calls"),
        ids,
        models,
        map(tuple, _parts(labels.offsets.to_numpy(), labels.values)),
        _dicts(scores, scores.keys, scores.items),
        unfamiliar,
        own,
        repeat(None),
        _utterances(said) if transcripts else repeat(()),
        (tuple(dict.fromkeys(p)) for p in _parts(heard.offsets.to_numpy()[starts], heard.values)),
        batch["tokens"].to_pylist(),
    )


def _utterances(lists: Any) -> list[list[StoredUtterance]]:
    speakers, texts, labels, starts = map(lists.values.field, _OF_UTTERANCES)
    heard = map(tuple, _parts(labels.offsets.to_numpy(), labels.values))
    said = list(map(StoredUtterance, _values(speakers), _values(texts), heard, starts.to_pylist()))
    return [said[start:end] for start, end in pairwise(lists.offsets.to_pylist())]


def _values(array: Any) -> list[Any]:
    values: list[Any] = array.to_numpy(zero_copy_only=False).tolist()
    return values


def _parts(offsets: Any, array: Any) -> list[list[Any]]:
    values = _values(array)
    return [values[start:end] for start, end in pairwise(offsets.tolist())]


def _dicts(lists: Any, keys: Any, values: Any) -> list[dict[str, float]]:
    offsets = lists.offsets.to_numpy()
    return list(map(dict, map(zip, _parts(offsets, keys), _parts(offsets, values))))


def _cells(column: Any) -> list[Any]:
    if column.type == "string":
        return _values(column)
    return [fields_in({"": value}).get("") for value in column.to_pylist()]
