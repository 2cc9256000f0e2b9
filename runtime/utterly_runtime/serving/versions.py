"""The versions that one front answers with, and which of them takes a request."""

import random
from contextlib import suppress
from typing import Any

from utterly_runtime.calls.scores import CallPredictions
from utterly_runtime.errors import BundleError
from utterly_runtime.kinds import kind_of
from utterly_runtime.serving import locks
from utterly_runtime.serving.catalogue import describe
from utterly_runtime.serving.drift import DriftSeries
from utterly_runtime.serving.handlers import Handler
from utterly_runtime.serving.layout import Version, versions_in
from utterly_runtime.serving.metrics import Metrics
from utterly_runtime.serving.receiving import Request
from utterly_runtime.serving.remote import NetworkError, remote_model
from utterly_runtime.tickets.records import TicketResult
from utterly_runtime.wire import NotServedError
from utterly_runtime.wire.catalogue import ServedModel

SomeHandler = Handler[Any, Any, Any]


class Opened:
    """One version, ready to answer once its network has loaded."""

    def __init__(self, public_name: str, version: Version, handler: type[SomeHandler]) -> None:
        self.version, self.limits = version, version.deployment.limits
        self._use = locks.use(version.network)
        self.metrics = Metrics(public_name, str(version.deployment.version))
        self.drift = DriftSeries(self.metrics.labels, version.bundle)
        try:
            model = remote_model(kind_of(version.bundle), version.deployment, self.metrics)
        except Exception:
            self.close()
            raise
        self.handler = handler(model)

    def count(self, answer: object, tokens: int) -> None:
        """A live update is no whole call, so it does not count towards drift."""
        if isinstance(answer, CallPredictions):
            self.drift.add_call(answer)
        elif isinstance(answer, TicketResult):
            self.drift.add_ticket(answer, tokens)

    def close(self) -> None:
        self.drift.close()
        self.metrics.close()
        if self._use:
            self._use.close()


class Versions:
    """The server loads a front's newest version. That one opens any other that it needs."""

    def __init__(self, public_name: str, newest: Version, handler: type[SomeHandler]) -> None:
        self._name, self._handler = public_name, handler
        self.newest = Opened(public_name, newest, handler)
        self._opened = {newest.path: self.newest}
        self._share, self._previous = 1.0, None
        if rollout := newest.rollout:
            previous = Version(newest.path.with_name(str(rollout.previous)))
            # Once a version is promoted, it can do without the one before.
            with suppress(*() if newest.is_on_trial else (BundleError,)):
                self._share, self._previous = rollout.share, self._open(previous)
        self.live = self._previous if self._previous and newest.is_on_trial else self.newest
        self._described = describe(self._earlier())

    def choose(self, request: Request) -> Opened:
        options = request.options
        if request.tensors.keys() != self._handler.inputs:
            kind, inputs = self._described.kind, ", ".join(sorted(self._handler.inputs))
            raise NotServedError(f"it is a model for {kind}, and its inputs are {inputs}")
        if options.version is not None:
            return self._named(str(options.version))
        if self._previous is None:
            return self.newest
        # The two may be one bundle on two engines, which only a state can tell apart.
        pair = (self._previous, self.newest) if self._share else (self._previous,)
        for opened in pair:
            try:
                if opened.handler.has_begun(request.tensors):
                    return opened
            except NetworkError:
                if opened is self.newest or opened is self.live:
                    raise
                self._previous = None  # it only had live calls to finish
                return self.newest
        for opened in pair:
            if options.prefer == opened.version.bundle.id:
                return opened
        return self.newest if random.random() < self._share else self._previous

    def describe(self) -> ServedModel:
        """Its folder may have lost versions since, or gained one that has not taken over."""
        folder = self.newest.version.path.parent
        kept = (
            own
            for own in self._described.versions
            if (path := folder / str(own.version)) in self._opened or path.exists()
        )
        return ServedModel(self._described.name, self._described.kind, tuple(kept))

    def close(self) -> None:
        for opened in self._opened.values():
            opened.close()

    def _earlier(self) -> list[Version]:
        """One that is damaged, or is being deleted, must not keep the newest from loading."""
        newest, found = self.newest.version, []
        for own in versions_in(newest.path.parent):
            with suppress(BundleError, OSError):
                if own.deployment.version < newest.deployment.version and own.bundle:
                    found.append(own)
        return [*found, newest]

    def _named(self, name: str) -> Opened:
        """By its number, or by its bundle's id."""
        for opened in (self.live, *self._opened.values()):
            if name in (opened.version.path.name, opened.version.bundle.id):
                return opened
        for own in reversed(self.describe().versions):
            if name in (str(own.version), own.model):
                return self._open(Version(self.newest.version.path.with_name(str(own.version))))
        raise NotServedError(
            "the version that this client keeps to was rolled back or deleted, or was never here"
        )

    def _open(self, version: Version) -> Opened:
        self._opened[version.path] = Opened(self._name, version, self._handler)
        return self._opened[version.path]
