"""Gives a copy of a bundle a new profile, without training it again."""

from pathlib import Path
from typing import Any

from utterly.fetching import AnyPath
from utterly.monitoring.profiling import profile_of
from utterly.reading import Data, ReadOptions, Split, checked
from utterly_runtime.bundle import MODEL_CARD, check_writable, write_bundle
from utterly_runtime.calls.model import CallModel
from utterly_runtime.calls.records import as_call
from utterly_runtime.errors import InputError
from utterly_runtime.profile import PROFILE
from utterly_runtime.tickets.model import TicketModel
from utterly_runtime.tickets.records import as_ticket


def add_profile(
    model: CallModel | TicketModel,
    data: Data,
    output: AnyPath,
    *,
    reading: ReadOptions | None = None,
) -> None:
    """`data` are ordinary records that the model was not trained on. They need no labels."""
    if not isinstance(model, CallModel | TicketModel):
        raise InputError("add_profile takes a model: open the bundle with utterly.load")
    bundle, split = model.bundle, Split.of(data)
    check_writable(Path(output), overwrite=False)
    reading = checked(reading, bundle.kind, split)
    if isinstance(model, CallModel):
        reader: Any = reading.call_reader(model.settings.roles.tokens)
        profile = profile_of(model, split.read(reader, as_call))
    else:
        reader = reading.ticket_reader(model.settings, labelled=False)
        tickets = split.read(reader, as_ticket)
        profile = profile_of(model, (own for own in tickets if not model.why_unreadable(own)))
    reader.finish()
    files = {name: bundle.read(name) for name in bundle.files} | {PROFILE: profile.to_bytes()}
    if (card := bundle.path / MODEL_CARD).is_file():
        files[MODEL_CARD] = card.read_bytes()
    write_bundle(Path(output), bundle.kind, bundle.settings(bundle.kind, dict), files)
