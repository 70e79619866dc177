"""The result of `onnxscan check-deconv` in each format."""

import textwrap
from collections import Counter
from collections.abc import Iterator
from typing import Any

from onnxscan.render.analyses.receptive_field import per_axis
from onnxscan.render.columns import assumption
from onnxscan.render.formats import to_json
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.page import Block, Verbatim, page
from onnxscan.render.text import shape_text

_STATUSES = ("agree", "differ", "refused", "unavailable")
_LISTED = 12
"""Of more cases than this, the table lists only so many of those that fail."""


def render_deconv(result: dict[str, Any], form: str, width: int | None) -> str:
    if form == "json":
        return to_json(result)
    cases = dict(enumerate(result["cases"], 1))
    if form == "csv":
        keys = ("status", "max_abs_error", "tolerance", "reason", "repeat")
        rows = [
            [number, _describe(case["config"]), name, *map(verdict.get, keys)]
            for number, case in cases.items()
            for name, verdict in case["backends"].items()
        ]
        return to_csv(["case", "config", "backend", *keys], rows)
    intro = [*assumption(result["assumed_dims"]), *result["notes"]]
    return page([intro, *(_blocks(result, cases, width) if cases else ())], form, width)


def _blocks(result: dict[str, Any], cases: dict[int, Any], width: int | None) -> Iterator[Block]:
    def fails(case: Any) -> bool:
        found = case["backends"].items()
        return any(
            v["status"] == "differ" or (v["status"] != "agree" and name in result["required"]) for name, v in found
        )

    shown = cases if len(cases) <= _LISTED else dict([item for item in cases.items() if fails(item[1])][:_LISTED])
    names = list(cases[1]["backends"])
    yield [f"Case {number}: {_describe(case['config'])}" for number, case in shown.items()]
    for group in (names[:4], names[4:]):
        cells = [[str(number), *(_cell(case["backends"][name]) for name in group)] for number, case in shown.items()]
        yield Grid(["Case", *group], cells if group else [], len(group) + 1)
    if len(cases) > _LISTED:
        counts = {name: Counter(case["backends"][name]["status"] for case in cases.values()) for name in names}
        yield Grid(["Backend", *_STATUSES], [[name, *(str(counts[name][s]) for s in _STATUSES)] for name in names])
    verdicts = [(name, case["backends"][name]) for name in names for case in cases.values()]
    reasons = Counter((name, v["status"], textwrap.shorten(v["reason"], 200)) for name, v in verdicts if v["reason"])
    lines = [f"{name}, {status} ({count}×): {reason}" for (name, status, reason), count in reasons.most_common()]
    yield lines[:_LISTED] + ["Further reasons are in --format json."] * (len(lines) > _LISTED)
    for name in names:
        if repeats := list(dict.fromkeys(v["repeat"] for other, v in verdicts if other == name and "repeat" in v)):
            yield [f"{name} differs from the float64 reference. The smallest cases that show it:"]
            yield Verbatim(sorted(repeats, key=len)[:3])
    agreeing = sum(verdict["status"] == "agree" for _, verdict in verdicts)
    differing = sum(verdict["status"] == "differ" for _, verdict in verdicts)
    summary = (
        f"{agreeing:,} results agree, {differing:,} differ, and {len(verdicts) - agreeing - differing:,} did not run"
    )
    unmet = "" if result["passed"] or differing else ", some of them in a required backend"
    outcome = "Failed" if not result["passed"] else "Passed" if agreeing else "Nothing was checked"
    yield [f"{outcome}: {summary}{unmet}."]


def _cell(verdict: dict[str, Any]) -> str:
    error = verdict["max_abs_error"]
    return str(verdict["status"]) + ("" if error is None else f" {error:.1e}")


def _describe(config: dict[str, Any]) -> str:
    shape = shape_text((config["batch"], config["in_channels"], *config["size"]))
    parts = [f"{shape} {config['dtype']} to {config['out_channels']} ch.", f"kernel {shape_text(config['kernel'])}"]
    for name, default in (("stride", 1), ("dilation", 1), ("padding", 0), ("output_padding", 0), ("target_shape", 0)):
        if config[name] and set(config[name]) != {default}:
            parts.append(f"{name.replace('_', ' ')} {per_axis(config[name]).replace('x', ',')}")
    parts += [config["auto_pad"]] * (config["auto_pad"] != "NOTSET")
    parts += [f"{config['groups']} groups"] * (config["groups"] > 1) + ["bias"] * config["bias"]
    return ", ".join([config["node"], *parts] if config["node"] else parts)
