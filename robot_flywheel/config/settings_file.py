"""A new `flywheel.yaml`: what differs from the defaults, and what most people change."""

from typing import Any

import yaml

from robot_flywheel.config.settings import Settings
from robot_flywheel.schema import Frozen

_HEAD = """\
# A setting that is not here has its default. To list them all:
#   python -m robot_flywheel.config.reference
"""
_ALWAYS = (
    "format_version",
    "store",
    "seed",
    "taxonomy.failure_modes",
    "collect.min_episodes",
    "triage.label_budget",
    "triage.correction_budget",
    "labels.experts",
    "finetune.steps",
    "finetune.real_fraction",
    "evaluation.max_trial_pairs",
    "evaluation.canary_share",
    "evaluation.require_approval",
)


def settings_text(settings: Settings) -> str:
    return _HEAD + "\n".join(_lines(settings)) + "\n"


def _lines(section: Frozen, path: tuple[str, ...] = ()) -> list[str]:
    """Each setting has its description beside it."""
    lines, plain, indent = [], section.model_dump(mode="json"), "  " * len(path)
    for key, field in type(section).model_fields.items():
        value, name = getattr(section, key), ".".join((*path, key))
        is_common = any(f"{one}.".startswith(f"{name}.") for one in _ALWAYS)
        if not is_common and value == field.get_default(call_default_factory=True):
            continue
        if isinstance(value, Frozen):
            below = _lines(value, (*path, key))
            first = f"{key}:" if below else f"{key}: {{}}"
        else:
            text = yaml.dump({key: plain[key]}, Dumper=_Dumper, sort_keys=False, width=float("inf"))
            first, *rest = text.rstrip("\n").split("\n")
            below = [indent + line for line in rest]
        comment = f"  # {field.description}" if field.description else ""
        lines += [""] if below and not path else []
        lines += [indent + first + comment, *below]
    return lines


class _Dumper(yaml.SafeDumper):
    """Lists of values and texts stay on one line, so that a comment can follow them."""

    def represent_sequence(self, tag: str, sequence: Any, flow_style: bool | None = None) -> Any:
        is_flat = not any(isinstance(one, dict) for one in sequence)
        return super().represent_sequence(tag, sequence, flow_style=is_flat)

    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> Any:
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')
