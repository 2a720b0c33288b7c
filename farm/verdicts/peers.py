"""What shows only when a run is held against others of the same model on the same board."""

from collections.abc import Iterator, Sequence

from farm.documents import Finding
from farm.formatting import figure
from farm.verdicts.evidence import Evidence
from farm.verdicts.placement import Location

SLOWER = 1.05
ALIKE_MS = 0.01
ALIKE_SHARE = 0.01
Peer = tuple[Evidence, Location | None]


def control_of(evidence: Evidence, peers: Sequence[Peer]) -> Evidence | None:
    """The fastest run of the same work that is known to have been on the CPU."""
    if evidence.subject.unit in ("cpu", None):
        return None
    on_cpu = [
        peer
        for peer, location in peers
        if location and location.verdict == "verified" and peer.subject.unit == "cpu" and peer.subject.instances == 1
    ]
    return min(on_cpu, key=lambda peer: peer.numbers.typical_ms or float("inf"), default=None)


def against_peers(evidence: Evidence, location: Location, peers: Sequence[Peer]) -> Iterator[Finding]:
    own, unit = evidence.numbers.typical_ms, evidence.subject.unit
    if own is None or unit in ("cpu", None) or evidence.subject.instances > 1 or location.verdict == "emulated":
        return
    control = control_of(evidence, peers)
    if location.placement.observed != "cpu" and control and (cpu := control.numbers.typical_ms) and own > SLOWER * cpu:
        yield Finding(
            code="slower-than-cpu",
            message=f"It takes {figure(own)} ms, and {figure(cpu)} ms on the board's CPU: {own / cpu:.1f}x as long.",
            remedy="Use the CPU, or make the model fit the accelerator: quantised, with supported operators only.",
        )
    for peer, theirs in peers:
        other = peer.numbers.typical_ms
        if not (theirs and other and peer.subject.unit not in ("cpu", None, unit) and peer.subject.instances == 1):
            continue
        seen = (location.placement.observed, theirs.placement.observed)
        # Two units that the witnesses tell apart may be equally fast, and two CPU fallbacks say so themselves.
        told_apart = None not in seen and seen[0] != seen[1]
        if abs(own - other) <= max(ALIKE_MS, ALIKE_SHARE * own) + 1e-9 and not told_apart and "cpu" not in seen:
            witness = (
                f"The interrupts show that the {seen[0].upper()} ran." if seen[0] else "No witness says which ran."
            )
            yield Finding(
                code="same-unit-suspected",
                message=f"The {str(unit).upper()} run takes {own:.3f} ms and the {str(peer.subject.unit).upper()} run "
                f"{other:.3f} ms, so one unit probably ran both. {witness}",
                remedy="Set the switch for each process before it starts, and give each unit its own graph cache.",
            )


def crash_findings(evidence: Evidence, peers: Sequence[Peer]) -> Iterator[Finding]:
    error, subject = evidence.error, evidence.subject
    if not (error and (error.signal or error.phase == "board")):
        return
    passed = " The same model ran on the board's CPU." if control_of(evidence, peers) else ""
    alone = [
        peer for peer, _ in peers if peer.subject.provider == subject.provider and not peer.subject.shares_a_session
    ]
    # Before the first inference there is only one thread, and a run that also crashes alone has another problem.
    if subject.shares_a_session and error.phase not in ("import", "inputs", "load") and not any(p.error for p in alone):
        yield Finding(
            code="crash-under-concurrency",
            message=f"{subject.provider} died of {error.signal or 'a board failure'} with {subject.instances} threads "
            f"calling one session.{' It ran without them.' if alone else ''}",
            remedy="Use `concurrency: processes`, or the default CPU provider.",
        )
    remedy = "Try another version of the runtime, or send the vendor the output of `farm bundle`."
    yield Finding(code="crash", message=error.message + passed, remedy=remedy)
