"""The result of `onnxscan tune` in each format."""

from dataclasses import astuple, fields

from onnxscan.render.columns import assumption
from onnxscan.render.formats import Block, Formats, Verbatim
from onnxscan.render.grid import Grid, to_csv
from onnxscan.render.text import byte_size
from onnxscan.report.tuning import Trial, Tuning


def _csv(tuning: Tuning) -> str:
    return to_csv([item.name for item in fields(Trial)], map(astuple, tuning.settings))


def _blocks(tuning: Tuning) -> list[Block]:
    defaults = tuning.settings[0]
    names = [trial.name for trial in tuning.settings]
    rows = [
        [str(number), _label(trial.name, names), *_figures(trial, defaults)]
        for number, trial in enumerate(tuning.settings, 1)
    ]
    return [
        [f"{tuning.model or 'ModelProto'} on {tuning.device}", *assumption(tuning.assumed_dims), *tuning.notes],
        Grid(["Row", "Settings", "Peak", "Change", "Latency ms", "Outputs"], rows, 2),
        [f"With {trial.name}, {trial.error}." for trial in tuning.settings if trial.error],
        [_verdict(tuning)],
        Verbatim(tuning.python),
    ]


def _label(name: str, names: list[str]) -> str:
    """A combination is an earlier row with one more setting."""
    earlier, _, last = name.rpartition(" + ")
    return f"row {names.index(earlier) + 1} + {last}" if earlier else name


def _figures(trial: Trial, defaults: Trial) -> list[str]:
    if trial.latency_ms is None:
        return ["-", "-", "-", "failed"]
    peak, change = "unknown", "-"
    if trial.peak_bytes and defaults.peak_bytes:
        peak, change = byte_size(trial.peak_bytes), f"{trial.peak_bytes / defaults.peak_bytes - 1:+.0%}"
    return [peak, change, f"{trial.latency_ms:,.2f}", "agree" if trial.agrees else "differ"]


def _verdict(tuning: Tuning) -> str:
    defaults, best = tuning.settings[0], next(trial for trial in tuning.settings if trial.name == tuning.best)
    if tuning.goal == "speed":
        if best is defaults:
            return "The defaults are the best: no setting was faster by more than the noise and gave the same outputs."
        return f"The best is {best.name}. In runs that took turns, it was {best.speedup:.2f} times as fast:"
    if best is defaults or not (best.peak_bytes and defaults.peak_bytes and best.latency_ms and defaults.latency_ms):
        return "No setting was seen to save memory and give the same outputs. The defaults are:"
    saved, time = 1 - best.peak_bytes / defaults.peak_bytes, best.latency_ms / defaults.latency_ms
    return f"The best is {best.name}. It saves {saved:.0%} of the memory, and takes {time:.2f}× the time:"


TUNING_FORMATS = Formats(blocks=_blocks, csv=_csv)
