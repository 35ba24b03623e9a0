"""The results of `check_prior`."""

from dataclasses import asdict, dataclass
from textwrap import fill
from typing import Any, Literal

LINE_WIDTH = 100


@dataclass(frozen=True)
class CheckResult:
    """One check. The `detail` of a failure has the observed values, and `fix` the remedy."""

    name: str
    status: Literal["passed", "failed", "skipped"]
    detail: str
    fix: str = ""


@dataclass(frozen=True, repr=False)
class CheckReport:
    """Truthy if no check failed, so `assert check_prior(prior)` is a complete test.

    Attributes
    ----------
    prior
        The prior's name and changed options.
    families_per_second
        Called from Python on `rows` rows; None where the prior could not score.
    """

    prior: str
    checks: tuple[CheckResult, ...]
    rows: int
    families_per_second: float | None

    @property
    def failures(self) -> tuple[CheckResult, ...]:
        return tuple(check for check in self.checks if check.status == "failed")

    @property
    def passed(self) -> bool:
        return not self.failures

    def __bool__(self) -> bool:
        return self.passed

    def assert_passed(self) -> None:
        """Raise an `AssertionError` that holds the whole report, unless every check passed."""
        if not self.passed:
            raise AssertionError(f"\n{self}")

    def to_dict(self) -> dict[str, Any]:
        """Return the report as JSON-serializable data."""
        return {"passed": self.passed, **asdict(self), "checks": list(map(asdict, self.checks))}

    def __repr__(self) -> str:
        failed = ", ".join(check.name for check in self.failures)
        lines = [f"{self.prior} fails: {failed}." if failed else f"{self.prior} passes.", ""]
        indent = max(len(check.name) for check in self.checks) + 11
        for check in self.checks:
            status = check.status.upper() if check.status == "failed" else check.status
            lines.append(_format_row(f"{status:9}{check.name}", check.detail, indent))
            if check.fix:
                lines.append(_format_row("", f"Fix: {check.fix}", indent))
        if (speed := self.families_per_second) is not None:
            rate = f"{speed:,.0f}" if speed >= 10 else f"{speed:.2g}"
            lines += ["", f"Speed: {rate} families a second from Python, on {self.rows:,} rows."]
        return "\n".join(lines)


def _format_row(label: str, text: str, indent: int) -> str:
    return fill(
        text, LINE_WIDTH, initial_indent=label.ljust(indent), subsequent_indent=" " * indent
    )
