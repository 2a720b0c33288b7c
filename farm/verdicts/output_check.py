"""Whether a run computed the right thing, with what quantising lost kept apart from what the accelerator did."""

import contextlib
from dataclasses import dataclass, field

from farm.analysis.outputs import Incomparable, Mismatch, Outputs, compare_outputs
from farm.common.words import Check
from farm.jobs.spec import Verify
from farm.results.judgement import Agreement, Finding, OutputReport
from farm.verdicts.evidence import Evidence

# Without a check of the job's, a run this unlike its control is pointed out, but not condemned:
# on made-up inputs, a sound accelerator can stray far too.
SUSPECT_COSINE = 0.9


@dataclass
class Checked:
    check: Check = "not-run"
    report: OutputReport = field(default_factory=OutputReport)
    findings: list[Finding] = field(default_factory=list)


def check_outputs(evidence: Evidence, control: Evidence | None) -> Checked:
    own, reference, verify = evidence.outputs, evidence.reference, evidence.verify
    on_cpu = control.outputs if control else None
    report = OutputReport(against=verify.against if verify else None)
    if own is None:
        return _not_run(evidence, report, evidence.missing_outputs or "This harness returns no outputs.")
    if defect := _defect(own, reference or on_cpu, strict=verify is not None):
        return _failed(report, defect, "Check the inputs' range, and the provider's support for this precision.")
    if own.has_nan:
        remedy = "Give the model realistic `inputs`, and add `verify`."
        return Checked(
            report=report, findings=[Finding(code="nan-output", message="The outputs hold NaN.", remedy=remedy)]
        )
    report.accelerator_error = _agreement(own, on_cpu, verify)
    if verify is None:
        return Checked(report=report, findings=_unlike_its_control(report.accelerator_error))
    if reference is None or reference.has_nan:
        return _not_run(evidence, report, evidence.missing_outputs or "The reference's outputs hold NaN.")
    try:
        report.total = compare_outputs(own, reference, verify.metric, verify.output)
    except Incomparable as why:
        return _not_run(evidence, report, str(why))
    except Mismatch as why:
        return _failed(report, f"Against {verify.against!r}, {why}.", "Check that both are the same network.")
    # On the CPU, all of the difference is the model's own.
    report.quantisation_loss = report.total if evidence.subject.unit == "cpu" else _agreement(on_cpu, reference, verify)
    return (
        Checked("passed", report) if _meets(report.total, verify) else _beyond_the_limit(report, report.total, verify)
    )


def _defect(own: Outputs, expected: Outputs | None, strict: bool) -> str | None:
    if own.has_nan and (strict or (expected and not expected.has_nan)):
        return "The outputs hold NaN or infinity."
    if expected and not expected.has_nan and own.is_constant and not expected.is_constant:
        return f"Every output value is the same ({own.arrays()[0].flat[0]:g}), while the CPU's vary."
    return None


def _agreement(own: Outputs | None, other: Outputs | None, verify: Verify | None) -> Agreement | None:
    if own and other and not (own.has_nan or other.has_nan):
        with contextlib.suppress(Incomparable, Mismatch):
            return compare_outputs(own, other, verify.metric if verify else "cosine", verify.output if verify else None)
    return None


def _meets(agreement: Agreement, verify: Verify) -> bool:
    value: float = getattr(agreement, verify.metric)
    return value <= verify.max if verify.max is not None else value >= (verify.min or 0) - 1e-9


def _beyond_the_limit(report: OutputReport, total: Agreement, verify: Verify) -> Checked:
    def value(agreement: Agreement) -> str:
        return f"{getattr(agreement, verify.metric):.4g}"

    limit = f"at most {verify.max:g}" if verify.max is not None else f"at least {verify.min:g}"
    message = (
        f"Against {verify.against!r}, {verify.metric} is {value(total)} and must be {limit}. "
        f"The worst is sample {total.worst_sample} of the output {total.worst_output!r}."
    )
    loss = report.quantisation_loss
    if loss and _meets(loss, verify):
        message += f" The same model on the CPU reaches {value(loss)}, so the error is the accelerator's."
        return _failed(report, message, "Keep the operators at fault on the CPU, or send the vendor `farm bundle`.")
    if loss:
        message += f" On the CPU it is {value(loss)}, so the loss is in the model itself."
    return _failed(report, message, "Quantise with more representative samples, and verify on real `inputs`.")


def _unlike_its_control(error: Agreement | None) -> list[Finding]:
    if error is None or (error.cosine or 0) >= SUSPECT_COSINE:
        return []
    message = f"The outputs' cosine to the CPU's is {error.cosine:.3f}, on sample {error.worst_sample}."
    return [Finding(code="outputs-differ", message=message, remedy="Add `verify`, with real `inputs`, to settle it.")]


def _failed(report: OutputReport, message: str, remedy: str) -> Checked:
    return Checked("failed", report, [Finding(code="wrong-output", message=message, remedy=remedy)])


def _not_run(evidence: Evidence, report: OutputReport, reason: str) -> Checked:
    report.reason = reason
    remedy = "Verify with the python harness, and with a reference that the board can run."
    finding = Finding(code="not-checked", message=f"The job's output check was not made. {reason}", remedy=remedy)
    return Checked(report=report, findings=[finding] if evidence.verify else [])
