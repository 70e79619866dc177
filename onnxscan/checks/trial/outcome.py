"""What a trial showed."""

from dataclasses import dataclass, field

from onnxscan.backends.backend import Refusal
from onnxscan.findings import Finding
from onnxscan.runtime.provider import CPU, ProviderKind


@dataclass
class TrialOutcome:
    provider: ProviderKind = CPU
    loads: bool | None = None
    """None if the runtime was not asked, or gave no answer."""
    refusal: Refusal | None = None
    """Why it does not load."""
    failures: list[Refusal] = field(default_factory=list)
    """The failures of runs for which the model is to blame."""
    ran: list[dict[str, int]] = field(default_factory=list)
    """The sizes of each run that came to its end."""
    ran_as_asked: bool = False
    """Whether one of them was at the very sizes of the case."""
    findings: list[Finding] = field(default_factory=list)
    """What was left untried, and why."""
    was_stopped: bool = False
    """Whether the child gave no answer, which may not happen again."""
    lacked_memory: bool = False
    lacked_time: bool = False
    has_weights: bool = True
    """False if zeros stood in for the weights."""

    def note_untried(self, message: str, fix: str | None = None) -> None:
        self.findings.append(Finding(code="not_run", message=message, fix=fix))
