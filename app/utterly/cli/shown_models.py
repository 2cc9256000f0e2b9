"""A served model's versions, as lines for a terminal."""

from utterly.terminal import visible
from utterly_runtime.wire.catalogue import ServedModel, ServedVersion

_MOST_LABELS = 8


def shown_model(model: ServedModel) -> str:
    lines = [f"{model.name}, a model for {model.kind}"]
    for version in reversed(model.versions):
        runs_on = f"{version.backend} back end, {version.engine}"
        lines.append(f"  version {version.version}  {version.model}  {_role(version)}  ({runs_on})")
        for level, names in version.labels.items():
            if names and version.role != "earlier":
                more = f" and {len(names) - _MOST_LABELS:,} more" * (len(names) > _MOST_LABELS)
                listed = ", ".join(names[:_MOST_LABELS])
                lines.append(f"    {level.replace('_', ' ')}: {listed}{more}")
    return "\n".join(map(visible, lines))


def _role(version: ServedVersion) -> str:
    return f"{version.role}, {100 * version.share:g}%" if 0 < version.share < 1 else version.role
