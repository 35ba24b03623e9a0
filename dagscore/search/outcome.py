"""The result type that all searches share."""

from dataclasses import dataclass

from dagscore.graphs.dags import Dag
from dagscore.search.ranking import Ranking


@dataclass(frozen=True, eq=False)
class SearchResult:
    """The best DAG found, and how the search ran.

    Attributes
    ----------
    ranking
        Every allowed DAG; "enumerate" only.
    restarts, last_gain
        The restarts completed, and the last one that raised the score (0 for none); "order" only.
    is_known_order
        The constraints fixed the order, so each variable's parents were selected independently.
    was_cut_short
        The timeout expired before the first local optimum.
    is_screened
        The search ran on surrogate scores, and its result was then refined.
    """

    dag: Dag
    method: str
    ranking: Ranking | None = None
    restarts: int = 0
    last_gain: int = 0
    is_known_order: bool = False
    was_cut_short: bool = False
    is_screened: bool = False
