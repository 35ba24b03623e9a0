"""Run an experiment, and write its results."""

import base64
import json
import platform
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

from dagscore.experiments.document import Document, read_document
from dagscore.experiments.experiment import Experiment, check_experiment
from dagscore.experiments.journal import Journal, open_journal
from dagscore.experiments.stored import RESULTS_FILE, RESULTS_FORMAT, ExperimentResults, load
from dagscore.experiments.study import Study
from dagscore.experiments.tasks import build_full_record
from dagscore.experiments.workers import run_pending
from dagscore.io.output import format_csv
from dagscore.report.analysis import Analysis, deserialize_table, encode_png, serialize_table
from dagscore.report.page import render_page
from dagscore.results.base import Result

REPORT_FILE = "report.html"
_PACKAGES = ("dagscore", "numba", "numpy", "pandas", "pgmpy", "scipy")
_STUDY_METHOD = (
    " Each cell was run on its own simulated data sets, drawn with the same random numbers as "
    "the other cells'. A figure after ± is a Monte Carlo standard error; bands and bars span two."
)


def run(
    experiment: str | PathLike[str] | Mapping[str, Any],
    out: str | PathLike[str] | None = None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
) -> ExperimentResults:
    """Validate an experiment, run its pending replicates, and write tables, plots and a report.

    Parameters
    ----------
    experiment
        A YAML file, or a mapping with the same content.
    out
        The output directory; by default results/<the file's name>. The same call resumes there.
        A directory with results for other settings or data, or with an edited output, is refused.
    workers
        The number of cores to use; by default, all.
    scheduler
        The address of a Dask scheduler, to run on its workers.
    """
    document = (
        Document(experiment) if isinstance(experiment, Mapping) else read_document(Path(experiment))
    )
    validated = check_experiment(document)
    output_directory = Path(out or Path("results", Path(document.source).stem or validated.kind))
    with _open_output(validated, output_directory) as journal:
        run_pending(validated, journal, workers, scheduler)
    return load(output_directory)


def run_single_analysis(
    content: Mapping[str, Any], out: Path | None, threads: int | None
) -> Result:
    """Run a one-cell experiment on observed data, and store it unless `out` is None."""
    experiment = check_experiment(Document(content))
    (cell,) = experiment.cells
    if out is None:
        return cell.run_method(cell.data, cell.seed, threads)
    with _open_output(experiment, out) as journal:
        result = cell.run_method(cell.data, cell.seed, threads)
        journal.save_records(0, [(0, build_full_record(cell, result, None))])
    return result


@contextmanager
def _open_output(experiment: Experiment, output_directory: Path) -> Iterator[Journal]:
    with open_journal(output_directory, experiment.compute_fingerprint()) as journal:
        for name in (RESULTS_FILE, REPORT_FILE):
            journal.check_replaceable(name)
        yield journal
        _write_outputs(experiment, journal)


def _write_outputs(experiment: Experiment, journal: Journal) -> None:
    study = Study(experiment, journal)
    if experiment.is_study:
        journal.write_output("replicates.csv", study.stream_replicates_csv())
        analyses = {"": _build_study_analysis(experiment, study)}
    else:
        analyses = {
            experiment.format_caption(index): record["analysis"]
            for index in range(len(experiment.cells))
            for _, record in journal.read_records(index, 1)
            if "error" not in record
        }
        journal.write_output("summary.csv", study.stream_replicates_csv())
    verdicts = [
        f"{label}: {analysis['verdict']}".removeprefix(": ") for label, analysis in analyses.items()
    ]
    if study.failed_count:
        verdicts[:0] = [
            f"{study.failed_count:,} of the runs failed and are left out.",
            *study.format_failures(),
        ]
    priors = [prior for cell in experiment.cells for prior in cell.list_priors()]
    citations = [citation for analysis in analyses.values() for citation in analysis["citations"]]
    citations += [citation for prior in priors for citation in prior.citations]
    content = {
        "format": RESULTS_FORMAT,
        "title": experiment.title,
        "kind": experiment.kind,
        "verdict": "\n".join(verdicts),
        "failed": study.failed_count,
        "methods": _describe_methods(experiment),
        "citations": list(dict.fromkeys(citations)),
        "seed": experiment.cells[0].seed,
        "versions": {"python": platform.python_version(), **{p: version(p) for p in _PACKAGES}},
        "experiment": json.loads(json.dumps(experiment.content, default=_describe_object)),
        "settings": [
            {"cell": labels, **cell.model_dump(mode="json")}
            for labels, cell in zip(experiment.labels, experiment.cells, strict=True)
        ],
    }
    journal.write_output(REPORT_FILE, render_page(content, analyses))
    stored = [
        _write_analysis(journal, label, analysis, number if len(analyses) > 1 else None)
        for number, (label, analysis) in enumerate(analyses.items(), 1)
    ]
    # Embedded, so that the results file is complete on its own.
    images = {
        entry["plots"][name]: image
        for entry, analysis in zip(stored, analyses.values(), strict=True)
        for name, image in analysis["plots"].items()
    }
    # Written last, so that every file that it names exists.
    content |= {"analyses": stored, "images": images}
    journal.write_output(RESULTS_FILE, json.dumps(content, indent=1, allow_nan=False))


def _build_study_analysis(experiment: Experiment, study: Study) -> Analysis:
    run_count = sum(cell.replicates for cell in experiment.cells)
    cells = f" in {len(experiment.cells):,} cells" if len(experiment.cells) > 1 else ""
    return {
        "verdict": study.format_verdict(),
        "basis": f"{run_count:,} runs{cells}. A figure after ± is a Monte Carlo standard error.",
        "notes": [],
        "citations": [],
        "facts": {},
        "headline": serialize_table(study.get_main_table()),
        "tables": {name: serialize_table(table) for name, table in study.tables.items()},
        "plots": {name: encode_png(figure) for name, figure in study.draw_plots().items()},
        "exports": {},
    }


def _write_analysis(
    journal: Journal, label: str, analysis: Analysis, number: int | None
) -> dict[str, Any]:
    slug = "-".join(re.findall(r"[a-z0-9]+", label.removeprefix("With ").lower()))[:40]
    prefix = "" if number is None else f"{number}-{slug}-"
    for name, table in analysis["tables"].items():
        journal.write_output(f"{prefix}{name}.csv", format_csv(deserialize_table(table)))
    for name, image in analysis["plots"].items():
        journal.write_output(f"{prefix}{name}.png", base64.b64decode(image))
    plots = {name: f"{prefix}{name}.png" for name in analysis["plots"]}
    for name, text in analysis["exports"].items():
        journal.write_output(prefix + name, text)
    exports = [prefix + name for name in analysis["exports"]]
    return {"label": label, **analysis, "plots": plots, "exports": exports}


def _describe_object(value: object) -> str:
    """Return the placeholder that is stored for a setting that JSON cannot represent."""
    return str(value) if isinstance(value, PathLike) else f"<{type(value).__name__}>"


def _describe_methods(experiment: Experiment) -> str:
    priors = dict.fromkeys(prior.label for cell in experiment.cells for prior in cell.list_priors())
    prior_text = f" The prior{'s were' if len(priors) > 1 else ' was'} {'; '.join(priors)}."
    return (
        experiment.cells[0].method_text
        + prior_text * bool(priors)
        + _STUDY_METHOD * experiment.is_study
    )
