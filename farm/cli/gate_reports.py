"""A gate's result for a CI system and for a pull request."""

import re
from xml.etree import ElementTree

from farm.common.formatting import UNKNOWN, figure, interval, percent
from farm.common.words import Json

NO_CELLS = "No run matches the gate's sides."
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
MARKDOWN = re.compile(r"[\\`*_\[\]<>|~&@#$:]")
SYMBOLS = {"pass": "✅", "regression": "❌", "inconclusive": "⚠️"}


def junit_xml(result: Json) -> str:
    """An inconclusive cell is an error, not a skip: CI systems count a skip as passed."""
    cells = list(result["cells"])
    if result["outcome"] != "pass" and all(cell["outcome"] == "pass" for cell in cells):
        cells.append(
            {"name": "gate", "outcome": "inconclusive", "reason": "The job was cancelled." if cells else NO_CELLS}
        )
    outcomes = [cell["outcome"] for cell in cells]
    counts = {"tests": len(cells), "failures": outcomes.count("regression"), "errors": outcomes.count("inconclusive")}
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", {k: str(n) for k, n in counts.items()}, name=result["job"]["name"]
    )
    for cell in cells:
        case = ElementTree.SubElement(suite, "testcase", classname="inferfarm.gate", name=cell["name"])
        tag = {"pass": "system-out", "regression": "failure", "inconclusive": "error"}[cell["outcome"]]
        attributes = {} if cell["outcome"] == "pass" else {"message": cell["reason"], "type": cell["outcome"]}
        ElementTree.SubElement(case, tag, attributes).text = cell["reason"]
    return NOT_XML.sub("", ElementTree.tostring(suites, encoding="unicode", xml_declaration=False)) + "\n"


def markdown_summary(result: Json, farm_url: str) -> str:
    job = result["job"]
    rows = [
        [
            _text(cell["name"]),
            *(_time(cell[side]) for side in ("baseline", "candidate")),
            percent(cell["change"]),
            interval(cell["interval"]),
            f"{SYMBOLS[cell['outcome']]} {cell['outcome']}",
        ]
        for cell in result["cells"]
    ]
    table = [["Cell", "Baseline", "Candidate", "Change", "Interval", "Outcome"], ["---", *["---:"] * 4, "---"], *rows]
    reasons = [
        f"- **{_text(c['name'])}**: {_text(c['reason'])}"
        for c in result["cells"]
        if c["outcome"] != "pass" or c["confounded"]
    ]
    parts = [
        f"### {SYMBOLS[result['outcome']]} {_text(job['name'])}: {result['outcome']}",
        "\n".join(f"| {' | '.join(row)} |" for row in table) if rows else NO_CELLS,
        "\n".join(reasons),
        f"[Job {job['id']}]({farm_url}/jobs/{job['id']})",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def _time(run: Json | None) -> str:
    if run is None:
        return UNKNOWN
    return f"{figure(run['typical_ms'])} ms, {run['verdict']}" if run["verdict"] else str(run["state"])


def _text(words: str) -> str:
    return MARKDOWN.sub(lambda found: f"&#{ord(found[0])};", " ".join(words.split()))
