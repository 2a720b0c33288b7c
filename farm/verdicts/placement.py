"""Where a run really ran. Nothing here ever guesses upward."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from farm.boards.board_type import fill, holds
from farm.common.formatting import plural
from farm.common.words import Verdict
from farm.results.judgement import Finding, Placement
from farm.runtimes.registry import runtimes
from farm.verdicts.evidence import Evidence
from farm.verdicts.witness import Testimony, hear_witnesses

MANY_PARTITIONS = 3
MUCH_CPU_TIME = 0.5
X86 = re.compile("x86|i.86")


@dataclass
class Location:
    verdict: Verdict
    # The name of the rule that settled it.
    rule: str
    placement: Placement
    findings: list[Finding] = field(default_factory=list)


def locate(evidence: Evidence) -> Location:
    testimony = hear_witnesses(evidence)
    if evidence.subject.unit in ("cpu", None):
        location = _asked_for_the_cpu(evidence, testimony)
    else:
        location = _asked_for_an_accelerator(evidence, testimony)
    if signs := _emulation(evidence):
        location.verdict, location.rule, location.placement.observed = "emulated", "emulated", None
        location.placement.evidence.append(signs)
        remedy = "Measure on the board itself. An emulator's time says nothing about the hardware's."
        location.findings.insert(0, Finding(code="emulated", message=signs, remedy=remedy))
    return location


def _asked_for_the_cpu(evidence: Evidence, testimony: Testimony) -> Location:
    subject = evidence.subject
    held = sorted({provider for reading in evidence.readings for provider in reading.providers})
    placement = Placement(evidence=[f"The runtime ran it with {', '.join(held)}."] if held else list(testimony.lines))
    if testimony.active:
        return _beside_an_accelerator(testimony)
    if held:
        settled = all(subject.sole_unit(provider) == "cpu" for provider in held)
    else:
        # The vendor's tool fails outright when it lacks a provider. A user's program has only its CPU time to show.
        by_tool = subject.harness == "native" and subject.sole_unit(subject.provider) == "cpu"
        settled = by_tool or (subject.harness == "command" and _spent_on_cpu(evidence))
        placement.evidence.append(f"The tool ran with {subject.provider}." if by_tool else _cpu_time_line(evidence))
    if not settled or subject.unit is None:
        return Location("unverified", "provider-unknown", placement)
    placement.observed = "cpu"
    runtime = runtimes().get(subject.runtime or "")
    if held and runtime and runtime.lists_its_providers and subject.provider not in held:
        message = f"{subject.provider} was asked for, but the session held only {', '.join(held)}."
        finding = Finding(
            code="provider-missing", message=message, remedy="Install a build of the runtime that has it."
        )
        # The unit is right, but the number is another provider's, and must not be ranked as this one's.
        return Location("fallback", finding.code, placement, [finding])
    return Location("verified", "cpu-provider", placement)


def _beside_an_accelerator(testimony: Testimony) -> Location:
    """While the CPU was at work too, the interrupts may be another program's."""
    placement, unit = Placement(evidence=testimony.lines), max(testimony.active)
    heard = " ".join(testimony.lines)
    remedy = f"Stop whatever else uses the {unit.upper()}, or try another `harness`: some builds always delegate."
    if testimony.cpu_was_idle and len(testimony.active) == 1:
        placement.observed = unit
        message = f"The CPU was asked for, but the {unit.upper()} ran it. {heard}"
        finding = Finding(code="wrong-unit", message=message, remedy=remedy)
        return Location("fallback", finding.code, placement, [finding])
    message = f"The CPU was asked for, but the {unit.upper()} was at work. {heard}"
    finding = Finding(code="accelerator-active", message=message, remedy=remedy)
    return Location("unverified", finding.code, placement, [finding])


def _spent_on_cpu(evidence: Evidence) -> bool:
    spent, took = _cpu_and_wall_seconds(evidence)
    return took > 0 and spent >= took / 2


def _cpu_time_line(evidence: Evidence) -> str:
    spent, took = _cpu_and_wall_seconds(evidence)
    return (
        f"The program used {spent:.2f} s of CPU time in {took:.2f} s." if took else "Nothing says which provider ran."
    )


def _cpu_and_wall_seconds(evidence: Evidence) -> tuple[float, float]:
    return sum(c.own_cpu_seconds or 0 for c in evidence.conditions), sum(c.seconds or 0 for c in evidence.conditions)


def _asked_for_an_accelerator(evidence: Evidence, testimony: Testimony) -> Location:
    subject, delegation = evidence.subject, evidence.delegation
    asked, provider = str(subject.unit).upper(), subject.provider or "No provider"
    placement = Placement(**delegation.model_dump(exclude={"evidence"}), evidence=delegation.evidence + testimony.lines)
    if why := _why_on_the_cpu(evidence):
        placement.observed, placement.offload = "cpu", "none"
        placement.evidence = list(dict.fromkeys([why, *placement.evidence]))
        remedy = f"Check that {provider} is installed, and that it supports the model's operators and precision."
        finding = Finding(
            code="cpu-fallback", message=f"The {asked} was asked for, but the CPU ran it. {why}", remedy=remedy
        )
        return Location("fallback", finding.code, placement, [finding])
    _weigh_leftovers(evidence, placement)
    findings = list(_split_graph(placement))
    only = subject.sole_unit(provider)
    others = testimony.active - {subject.unit} or ({only} - {subject.unit, None})
    if others and subject.unit not in testimony.active:
        placement.observed = other = others.pop()
        cause = " ".join(testimony.lines) if testimony.active else f"{provider} drives only that."
        message = f"The {asked} was asked for, but the {str(other).upper()} ran it. {cause}"
        remedy = "Check that the switch between the units reaches the driver, and that no cached graph is reused."
        return Location(
            "fallback", "wrong-unit", placement, [Finding(code="wrong-unit", message=message, remedy=remedy), *findings]
        )
    if subject.unit in subject.witnesses:
        on_unit = testimony.active == {subject.unit}
    else:
        on_unit = only == subject.unit and testimony.cpu_was_idle
    # Where the runtime gives no account, only an idle CPU shows that none of the work stayed there.
    if not on_unit or (placement.offload is None and not testimony.cpu_was_idle):
        placement.evidence.append(
            "Nothing says how much stayed on the CPU."
            if on_unit
            else f"No witness confirms that the {asked} alone ran."
        )
        return Location("unverified", "no-witness", placement, findings)
    placement.observed = subject.unit
    return Location("partial" if placement.offload == "partial" else "verified", "witnessed", placement, findings)


def _why_on_the_cpu(evidence: Evidence) -> str | None:
    subject, delegation = evidence.subject, evidence.delegation
    for providers in (reading.providers for reading in evidence.readings):
        if providers and all(subject.sole_unit(provider) == "cpu" for provider in providers):
            return f"The runtime held only {', '.join(providers)}, which computes on the CPU."
    if subject.sole_unit(subject.provider) == "cpu":
        return f"{subject.provider} computes on the CPU."
    if delegation.offload == "none":
        return " ".join(delegation.evidence) or "The delegate took no node."
    return None


def _weigh_leftovers(evidence: Evidence, placement: Placement) -> None:
    operators = evidence.operators
    left = [operator for operator in operators if evidence.subject.sole_unit(operator.provider) == "cpu"]
    if len(left) == len(operators):
        return
    by_time = sorted(left, key=lambda operator: -(operator.ms or 0))
    placement.left_on_cpu = list(dict.fromkeys(operator.type for operator in by_time))[:20]
    if total := sum(operator.ms or 0 for operator in operators):
        placement.cpu_time_share = sum(operator.ms or 0 for operator in left) / total


def _split_graph(placement: Placement) -> Iterator[Finding]:
    """By time, not by count: a detector's post-processing on the CPU is no problem."""
    left = f" The CPU keeps {', '.join(placement.left_on_cpu[:5])}." if placement.left_on_cpu else ""
    remedy = "Replace the operators that the accelerator lacks, or move them to the ends of the graph."
    if (placement.partitions or 0) >= MANY_PARTITIONS:
        message = f"The graph is cut into {plural(placement.partitions or 0, 'partition')}, with copies between them."
        yield Finding(code="fragmented-graph", message=message + left, remedy=remedy)
    if (placement.cpu_time_share or 0) >= MUCH_CPU_TIME:
        message = f"{placement.cpu_time_share:.0%} of the time goes to operators on the CPU."
        yield Finding(code="mostly-on-cpu", message=message + left, remedy=remedy)


def _emulation(evidence: Evidence) -> str | None:
    subject, traits = evidence.subject, evidence.subject.traits
    arch = subject.facts.get("arch")
    if subject.tool_arch and arch and bool(X86.match(subject.tool_arch)) != bool(X86.match(arch)):
        return f"The tool is built for {subject.tool_arch}, and the board is {arch}."
    by_rule = (fill(rule.message, traits) for rule in subject.board_type.emulation if holds(rule.when, traits))
    return next((reading.emulation for reading in evidence.readings if reading.emulation), None) or next(by_rule, None)
