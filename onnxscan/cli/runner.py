"""The one runner. A command's own code only gets its result: the format, the output and the exit code are set here."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from functools import wraps
from pathlib import Path
from typing import Any, NamedTuple

import click

from onnxscan.cli.options import FILE
from onnxscan.errors import UsageError
from onnxscan.findings import Finding
from onnxscan.render.formats import Formats
from onnxscan.render.text import safe, terminal_width
from onnxscan.report.serial import Judged, Result
from onnxscan.support.files import abandon_stdout, write_atomically
from onnxscan.support.outputs import reserving

_OF_ALL = "table", "json", "csv", "markdown"
_EXTENSIONS = {".txt": "table", ".json": "json", ".csv": "csv", ".md": "markdown", ".markdown": "markdown"}
_EXTENSIONS |= {".html": "html", ".htm": "html", ".tex": "latex"}


class Answer(NamedTuple):
    result: Result
    formats: Formats[Any]
    failure: str | None = None
    """Why the command exits 1. A result with a verdict needs none: it exits 1 exactly if it has not passed."""


def failed_run(findings: Iterable[Finding]) -> str | None:
    """A command that only reports figures fails if a run that it was asked for did."""
    return next((f"Error: {each.message}" for each in findings if each.code in ("run_failed", "measure_failed")), None)


def runs(
    *further_formats: str, about: str = "Write to this file instead of stdout.", own_extensions: Sequence[str] = ()
) -> Callable[[Callable[..., Answer]], Callable[..., None]]:
    """Adds --format and -o to a command. An -o with one of its `own_extensions` is handed to it as `write`."""
    offered = (*_OF_ALL, *further_formats)
    choice = click.Choice(offered, case_sensitive=False)

    def decorate(get_answer: Callable[..., Answer]) -> Callable[..., None]:
        @wraps(get_answer)
        def run(form: str | None, output: Path | None, **options: Any) -> None:
            path = None if output is None or str(output) == "-" else output.expanduser()
            if path and path.suffix.lower() in own_extensions:
                options["write"], path = path, None
            with reserving(f"-o {output}", path, may_be_a_stream=True) if path else nullcontext():
                form = _format_for(path, form, offered)
                _deliver(get_answer(**options), form, path)

        run = click.option("-o", "--output", type=FILE, metavar="FILE", help=about)(run)
        about_the_format = "The default is a table, or what -o's extension says."
        return click.option("--format", "form", type=choice, help=about_the_format)(run)

    return decorate


def _format_for(path: Path | None, form: str | None, offered: Sequence[str]) -> str:
    extension = path.suffix.lower() if path else ""
    if extension == ".onnx":
        raise UsageError(f"-o {path} would overwrite a model, or be taken for one. Name a new file")
    if form or not extension:
        return form or "table"
    if _EXTENSIONS.get(extension) not in offered:
        raise UsageError(f"no format is known for {path}. Add --format with one of: {', '.join(offered)}")
    return _EXTENSIONS[extension]


def _deliver(answer: Answer, form: str, path: Path | None) -> None:
    result, formats, failure = answer
    text = formats.render(result, form, None if path else terminal_width())
    if path:
        write_atomically(path, text)
    else:
        _print(text)
    if form == "csv":
        for line in formats.caveats(result):
            tell(line)
    if failure:
        tell(failure)
    elif isinstance(result, Judged) and result.failures and (path or form not in ("table", "markdown")):
        tell(str(result.failures[0]))
    if failure or (isinstance(result, Judged) and not result.passed):
        raise click.exceptions.Exit(1)


def tell(line: str) -> None:
    click.echo(safe(line), err=True)


def _print(text: str) -> None:
    try:
        click.echo(text, nl=False)
    except OSError as error:
        abandon_stdout()
        if not isinstance(error, BrokenPipeError):  # `| head` has what it wanted.
            raise UsageError(f"cannot write to stdout: {error.strerror}") from None
