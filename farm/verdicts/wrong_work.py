"""Signs that a run times other work than the user has in mind."""

import shlex
from collections.abc import Iterator

from farm.common.formatting import plural
from farm.models.dtypes import DEFAULT_TEXT, STRING
from farm.models.info import Input, ModelInfo, as_key
from farm.results.judgement import Finding
from farm.verdicts.subject import Subject

DECIDES = {"branch": "decides which branch runs", "loop": "decides how often a loop runs", "length": "sets a length"}
MOST_NAMED = 8


def wrong_work(subject: Subject) -> Iterator[Finding]:
    model = subject.model
    if model is None:
        return
    if model.unread_layers:
        yield Finding(
            code="unread-layers",
            message=f"The file has {plural(model.unread_layers, 'layer')} more than its header counts. "
            "The runtime reads only those that are counted, so the rest are not timed.",
            remedy="If they belong to the model, correct the counts on the file's second line.",
        )
    # Neither a log nor a user's own command tells us what it chose.
    if not subject.logged_by and subject.harness != "command":
        yield from _signature_not_chosen(model)
        yield from _made_up_values(model, subject.harness == "python")


def _signature_not_chosen(model: ModelInfo) -> Iterator[Finding]:
    others = [name for name in model.signatures if name != model.signature]
    if others and not model.signature_chosen:
        timed = f"the signature {model.signature!r}" if model.signature else "its first graph"
        yield Finding(
            code="signature-not-chosen",
            message=f"The job chooses no signature of the model, so only {timed} is timed, "
            f"and not {', '.join(map(repr, others[:MOST_NAMED]))}{' or others' if others[MOST_NAMED:] else ''}.",
            remedy=f"Name the one to time, as in `signature: {as_key(others[0])}` "
            f"or --signature {shlex.quote(others[0])}.",
        )


def _made_up_values(model: ModelInfo, ours: bool) -> Iterator[Finding]:
    steering = [item for item in model.inputs if item.made_up and (item.steers or item.dtype == STRING)]
    if not steering:
        return
    named = steering[:MOST_NAMED]
    roles = [
        f"{item.name!r} {DECIDES[item.steers] if item.steers else 'is text, whose length may set the work'}, "
        f"and is {_default(item) if ours else 'left to the tool'}"
        for item in named
    ]
    more = f"; and so on for {len(steering) - len(named)} more" if steering[MOST_NAMED:] else ""
    keys = ", ".join(f"{as_key(item.name)}: VALUE" for item in named)
    yield Finding(
        code="input-steers-work",
        message=f"The time may not be that of real use. The input {'; '.join(roles)}{more}.",
        remedy=f"Give real values: `inputs: {{{keys}}}` in a job file, "
        f"--value {shlex.quote(f'{named[0].name}=VALUE')}, or an .npz file.",
    )


def _default(item: Input) -> str:
    if item.dtype == STRING:
        return f"left at {DEFAULT_TEXT!r}"
    low, high = item.default_range
    return f"left at {low}" if low == high else "random"
