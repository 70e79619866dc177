"""One type for all that is noticed about a model. `codes.py` gives each its severity, and `gate.py` the verdict."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from onnxscan.findings.codes import CODES, NOTE


@dataclass(frozen=True, kw_only=True)
class Finding:
    """Codes are stable, and messages are not."""

    code: str
    severity: str = field(init=False, default=NOTE)
    """`error`, `warning` or `note`. It follows from the code."""
    message: str
    nodes: tuple[str, ...] = ()
    node: str | None = field(init=False, default=None)
    """The first of the nodes."""
    fix: str | None = None
    cure: str | None = None
    """The pass with which `onnxscan fix` removes it, if there is one."""

    def __post_init__(self) -> None:
        if self.code not in CODES:
            raise ValueError(f"this release has no finding {self.code}")
        object.__setattr__(self, "severity", CODES[self.code].severity)
        object.__setattr__(self, "node", self.nodes[0] if self.nodes else None)

    @property
    def text(self) -> str:
        """The message, and then the fix."""
        return f"{self.message} {self.fix}" if self.fix else self.message

    def __str__(self) -> str:
        return f"[{self.code}] {self.message}"


def gravity(finding: Finding) -> int:
    """A key that sorts the gravest first."""
    return list(CODES).index(finding.code)


def one_for_each_code(findings: Iterable[Finding]) -> list[Finding]:
    """The first of each code, with the nodes of all and the number of the others."""
    by_code: dict[str, list[Finding]] = {}
    for finding in findings:
        by_code.setdefault(finding.code, []).append(finding)
    merged = []
    for first, *others in by_code.values():
        nodes = tuple(dict.fromkeys(node for finding in (first, *others) for node in finding.nodes))
        message = f"{first.message} And {len(others):,} more." if others else first.message
        merged.append(replace(first, message=message, nodes=nodes))
    return merged
