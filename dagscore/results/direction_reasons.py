"""Render the orientation rule's reason codes as sentences."""

from collections.abc import Sequence

from dagscore.diagnostics.orientation import ArcDecision, ReasonCode
from dagscore.graphs.dags import format_arc
from dagscore.names import Name
from dagscore.priors.interface import Evidence

REASON_TEMPLATES: dict[ReasonCode, str] = {
    "no_edge": "There is no clear evidence of an edge at all: the log Bayes factor of {edge} over "
    "no edge is {edge_factor}.",
    "prior": "The prior {prior_name!r} treats the two directions as equivalent. Use one that reads "
    "the shape of the errors, such as the default, or interventions.",
    "weak": "{comparison}, and an arrow at {confidence:g}% confidence needs "
    "{decision.required_factor:.1f}.",
    "scales": "{comparison}, but Gaussian variables on stretched scales, such as one that levels "
    "off or grows by percentages, fit at least as well, and they have no direction.",
    "misfit": "The residuals of {edge}, which has more evidence, still depend on its causes. A "
    "hidden common cause, or a form that the model lacks, would do that.",
}
COARSE_TEMPLATE = (
    "There are too few ordered values in {coarse_names}: on so coarse a scale, a lead can come "
    "from the rounding or the coding alone."
)
SAMPLING_TEMPLATE = (
    " The lead would vary by about {decision.sampling_sd:.1f} from one sample of rows to another."
)
SELECTION_TEMPLATE = (
    " The rows with missing values differ from the others, and leaving them out could cause a lead "
    "of {decision.selection_bias:,.0f}."
)


def format_reasons(decision: ArcDecision, names: Sequence[Name], prior_name: str) -> dict[str, str]:
    """Map each reason code of `decision` to a sentence."""
    edge, factor = format_arc(decision.arc, names), format_evidence(decision.direction_factor)
    templates = dict(REASON_TEMPLATES)
    if decision.coarse_nodes:
        templates["scales"] = COARSE_TEMPLATE
    elif "weak" in decision.reason_codes:  # That sentence already has the comparison.
        templates["scales"] = templates["scales"].removeprefix("{comparison}, but ")
    if decision.sampling_sd:
        templates["weak"] += SAMPLING_TEMPLATE
    if decision.selection_bias:
        templates["weak"] += SELECTION_TEMPLATE
    values = {
        "decision": decision,
        "edge": edge,
        "edge_factor": format_evidence(decision.edge_factor),
        "confidence": 100 * decision.confidence,
        "prior_name": prior_name,
        "coarse_names": " and ".join(repr(str(names[node])) for node in decision.coarse_nodes),
        "comparison": f"{edge} leads by a log Bayes factor of {factor}",
    }
    return {code: templates[code].format_map(values) for code in decision.reason_codes}


def format_evidence(evidence: Evidence) -> str:
    """Format an estimate with as many decimals as its standard error justifies."""
    if not evidence.se:
        return f"{evidence.log:.1f}"
    decimals = 1 if evidence.se >= 0.1 else 2
    return f"{evidence.log:.{decimals}f} ± {max(evidence.se, 0.01):.{decimals}f}"
