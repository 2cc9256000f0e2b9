"""Label customer calls and route support tickets.

Each name is imported when it is first used, so that `import utterly` takes no time and no torch.
`__init__.pyi` lists the same names for type checkers.
"""

from importlib import import_module

import utterly_runtime  # noqa: F401  (which turns off the telemetry of our libraries)

_NAMES = {
    "utterly.loading": "load",
    "utterly.reading": "ReadOptions read_calls read_tickets",
    "utterly.checking.files": "check",
    "utterly.batch.jobs": "analyze_files route_files",
    "utterly.training.options": "CallTraining TicketTraining",
    "utterly.training.bundles": "train train_bundle",
    "utterly.evaluation.any_kind": "evaluate",
    "utterly.evaluation.calls": "CallEvaluation",
    "utterly.evaluation.tickets": "TicketEvaluation compare",
    "utterly.streaming.events": "stream",
    "utterly.comparison.models": "compare_models",
    "utterly.monitoring.drift": "drift",
    "utterly.discovery.teacher": "TeacherOptions",
    "utterly.discovery.topics": "discover",
    "utterly.suggestion.picking": "suggest",
    "utterly.overviews.writing": "overview",
    "utterly.monitoring.copies": "add_profile",
    "utterly.monitoring.shifts": "Drift",
    "utterly.comparison.results": "Comparison",
    "utterly.overviews.summary": "Overview",
    "utterly.redaction": "redact",
    "utterly.exporting": "build_plans export",
    "utterly.rollouts": "models promote remove rollback withdraw",
    "utterly.server.options": "Ports ServerOptions ServerTls",
    "utterly.server.serving": "serve",
    "utterly.verification.gate": "verify",
    "utterly.verification.agreement": "MismatchError",
    "utterly_client": "AsyncClient Client Tls "
    "AuthError ConnectError DeadlineError ServerError UnavailableError",
    "utterly_runtime.calls.model": "CallModel",
    "utterly_runtime.calls.records": "Call CallResult Utterance UtteranceResult",
    "utterly_runtime.live.call": "LiveCall",
    "utterly_runtime.live.records": "LabelChange",
    "utterly_runtime.tickets.model": "TicketModel",
    "utterly_runtime.tickets.records": "Article Ticket TicketResult Topic",
    "utterly_runtime.evidence": "CallEvidence CallSpan ExplainedCall ExplainedTicket TicketSpan",
    "utterly_runtime.errors": "BundleError InputError SetupError UtterlyError",
}
_MODULES = {name: module for module, names in _NAMES.items() for name in names.split()}

__all__ = sorted(_MODULES)


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'utterly' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
