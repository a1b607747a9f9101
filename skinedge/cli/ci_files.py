"""Verdicts for a team's CI: as JUnit XML, and as Markdown for a pull request."""

import re
from collections import Counter
from xml.etree import ElementTree

from skinedge.bench.verdicts import Benchmark, BundleVerdict
from skinedge.cli.bench_view import explanations
from skinedge.cli.tables import describe_data, percent, printable
from skinedge.metrics.parity import Comparison

_HEADLINES = {0: "passed", 1: "FAILED", 3: "is not proven"}


def junit(result: Benchmark) -> str:
    """A suite for each bundle, with a case for its verdict and for each of its figures."""
    suites = ElementTree.Element("testsuites", name="skinedge parity")
    context = [f"On {describe_data(result.data)}.", *_caveats(result)]
    for verdict in result.bundles:
        name = printable(verdict.bundle)
        suite = ElementTree.SubElement(suites, "testsuite", name=name)
        cases = {
            "verdict": (
                _outcome(verdict, result.exit_code),
                " ".join([_summary(verdict), *context]),
            )
        }
        for figure in verdict.parity.figures if verdict.parity else ():
            cases[figure.name] = _figure_outcome(figure), _figure_summary(figure)
        for title, (outcome, message) in cases.items():
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=printable(title))
            if outcome:
                ElementTree.SubElement(case, outcome, message=printable(message))
            else:
                ElementTree.SubElement(case, "system-out").text = printable(message)
    for element in (*suites, suites):
        counts = Counter(each.tag for each in element.iter())
        tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        element.attrib.update({key: str(counts[tag]) for key, tag in tags.items()})
    ElementTree.indent(suites)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(suites, "unicode")}\n'


def markdown(result: Benchmark) -> str:
    lines = [
        f"### Parity {_HEADLINES.get(result.exit_code, 'could not be judged in full')}",
        "",
        f"On {_code(describe_data(result.data))}, measured on {_code(str(result.device))}.",
        *(f"**{caveat}**" for caveat in _caveats(result)),
        "",
        "| Model | Verdict | Agreement % | Closest figure | Drop | Bound | Margin | Model ms |",
        "|---|---|--:|---|--:|--:|--:|--:|",
        *map(_markdown_row, result.bundles),
        "",
    ]
    for verdict in result.bundles:
        reasons = filter(None, [verdict.reason, *explanations(verdict)])
        lines += [f"- {_code(f'{verdict.bundle}: {reason}')}" for reason in reasons]
    for kept in (*result.other_devices, *result.other_data):
        data = describe_data(kept.data) if kept.data else "other data"
        lines.append(
            f"- {kept.verdict}, earlier: {_code(f'{kept.bundle} on {kept.hardware}, {data}')}"
        )
    footnote = "Drops, their 95% bounds and margins are in percentage points."
    return "\n".join([*lines, "", f"{footnote} {result.notice}", ""])


def _caveats(result: Benchmark) -> list[str]:
    margins = None if result.own_margins else "The margins are not the run's own."
    return list(filter(None, [result.chance_warning, margins]))


def _outcome(verdict: BundleVerdict, exit_code: int) -> str:
    """Doubt must not show green. A target that is merely absent is skipped, as bench skips it."""
    if verdict.verdict == "NOT RUN":
        return "error" if verdict.broke_down or not verdict.command or exit_code == 3 else "skipped"
    return "" if verdict.verdict == "PASS" else "failure"


def _figure_outcome(figure: Comparison) -> str:
    if figure.verdict == "INCONCLUSIVE" and not figure.gated:
        return "skipped"
    return "" if figure.verdict == "PASS" else "failure"


def _summary(verdict: BundleVerdict) -> str:
    return " ".join(filter(None, [f"{verdict.verdict}.", verdict.reason, *explanations(verdict)]))


def _figure_summary(figure: Comparison) -> str:
    if figure.drop is None:
        return f"{figure.verdict}: there is no image to measure it on"
    return (
        f"{figure.verdict}: from {percent(figure.reference)}% to {percent(figure.value)}%, with a "
        f"bound of {percent(figure.bound)} points on the drop, "
        f"and a margin of {percent(figure.margin)}"
    )


def _markdown_row(verdict: BundleVerdict) -> str:
    figures = ["", "", "", "", ""]
    if parity := verdict.parity:
        deciding = (each for each in parity.figures if each.gated or each.verdict == "FAIL")
        worst = max(deciding, key=lambda f: (f.verdict == "FAIL", (f.bound or 1) / f.margin))
        shares = worst.drop, worst.bound, worst.margin
        figures = [percent(parity.agreement), _code(worst.name), *map(percent, shares)]
    speed = f"{verdict.performance.model_ms.p50:.2f}" if verdict.performance else ""
    cells = [_code(verdict.bundle), f"**{verdict.verdict}**", *figures, speed]
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _code(text: str) -> str:
    """In a code span, a name cannot become a link, a mention, a picture or HTML."""
    text = printable(text)
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence, space = "`" * (longest + 1), " " * bool(longest)
    return f"{fence}{space}{text}{space}{fence}"
