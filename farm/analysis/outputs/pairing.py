"""Finds which outputs and which samples of two runs belong together."""

from dataclasses import dataclass

from farm.analysis.outputs.saved import Array, Outputs, Values
from farm.errors import suggest


class Incomparable(Exception):
    """The comparison, as it was asked for, cannot be made on these outputs."""


@dataclass(frozen=True)
class SamplePair:
    # The sample's place among the inputs.
    number: int
    own: Values
    other: Values
    mask: Array | None


def pair_outputs(own: Outputs, other: Outputs, output: str | None) -> dict[int, int]:
    """For our positions, the reference's: by name where both have it, and else by position."""
    positions = list(range(len(own.names)))
    if output is not None:
        named = next((names.index(output) for names in (own.names, other.names) if output in names), None)
        if named is None and not (output.isdecimal() and int(output) in positions):
            raise Incomparable(f"`verify.output` names no output {output!r}. {suggest(output, own.names)}")
        positions = [int(output) if named is None else named]
    unique = len(set(own.names)) == len(own.names)
    by_name = unique and all(i < len(own.names) and own.names[i] in other.names for i in positions)
    beyond = not by_name and max(positions, default=0) >= min(len(own.names), len(other.names))
    if beyond or (output is None and len(own.names) != len(other.names)):
        raise Incomparable("The two models have different outputs. Name a shared one in `verify.output`.")
    return {i: other.names.index(own.names[i]) if by_name else i for i in positions}


def pair_samples(own: Outputs, other: Outputs) -> list[SamplePair]:
    theirs = dict(zip(other.numbers, other.samples, strict=True))
    places = list(enumerate(own.samples))
    # Where the reference always gives the same, so must we: a unit that errs now and then is wrong.
    if other.manifest.reruns and not other.reruns:
        places += own.reruns
    numbers = own.numbers
    return [
        SamplePair(numbers[place], own.samples[place] | values, theirs[numbers[place]], own.masks[place])
        for place, values in places
        if numbers[place] in theirs
    ]


def pair_reruns(outputs: Outputs) -> list[SamplePair]:
    """Each sample that gave other values when it was run again, against its first values."""
    numbers, samples = outputs.numbers, outputs.samples
    return [
        SamplePair(numbers[place], samples[place] | values, samples[place], outputs.masks[place])
        for place, values in outputs.reruns
    ]
