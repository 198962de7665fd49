"""Fills the HTML templates with a study's findings."""

import base64
import hashlib
import re
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from jinja2.utils import htmlsafe_json_dumps
from markupsafe import Markup

from evalcluster.display.text import dollars, escape_controls
from evalcluster.errors import SetupError, counted
from evalcluster.grading.judge_grades import JudgeGrades
from evalcluster.grading.label_grades import LabelGrades
from evalcluster.scoring import wording
from evalcluster.scoring.bounds import resampled, rows
from evalcluster.stats import bootstrap
from evalcluster.workflows.drift.history import CheckSeries
from evalcluster.workflows.report.findings.costs import pool_growth
from evalcluster.workflows.report.findings.examples import (
    LONGEST_TEXT,
    ExampleQuery,
    depth_shown,
    example_queries,
)
from evalcluster.workflows.report.findings.judges import (
    JudgeFindings,
    agreements_from_checks,
    judge_findings,
)
from evalcluster.workflows.report.findings.provenance import provenance
from evalcluster.workflows.report.findings.scored_study import ScoredStudy, score_study
from evalcluster.workflows.report.findings.slices import slices
from evalcluster.workflows.report.page import charts
from evalcluster.workflows.report.page.plot import shortened

_MOST_BYTES_OF_EXAMPLES = 7_000_000
_MOST_SYSTEMS_IN_TIES_MAP = 100


def study_page(
    study: ScoredStudy, history: list[CheckSeries], concerns: list[str], *, text: bool
) -> str:
    """Returns the HTML of a study's whole report."""
    return _render(
        "study.html",
        study.grades,
        history=history,
        concerns=concerns,
        has_text=text,
        board=study.board,
        examples=_examples_as_json(example_queries(study, text=text)),
        swaps=_swap_probabilities(study),
        trade_offs=charts.trade_offs(study.board, study.grades.workspace.settings.prefer),
        by_tag=slices(study, text=text),
        steps=pool_growth(study),
        judges=judge_findings(study, history),
        answered=len(study.pool.answered_queries),
        depth_shown=depth_shown(study),
        longest_text=LONGEST_TEXT,
        provenance=provenance(study.grades, text=text),
    )


def drift_page(
    grades: JudgeGrades, history: list[CheckSeries], concerns: list[str], seed: int, *, text: bool
) -> str:
    """Returns the HTML of a report on the judges alone."""
    if not history:
        raise SetupError(
            f"The study {grades.workspace.name} has no drift check. Run `evalcluster drift`."
        )
    try:
        judges = judge_findings(score_study(grades, seed, text=text), history)
    except SetupError:  # the checks can be shown even if the pool cannot be read
        note = "Only the drift checks are shown. `evalcluster compare` says why."
        judges = JudgeFindings(agreements=agreements_from_checks(history), notes=[note])
    return _render(
        "drift.html", grades, history=history, concerns=concerns, has_text=text, judges=judges
    )


def _swap_probabilities(study: ScoredStudy) -> list[list[float]]:
    """Returns, for each two of the best systems, how often the lower comes out above the higher."""
    best = rows(study.bounds, study.order[:_MOST_SYSTEMS_IN_TIES_MAP])
    upper = np.triu(bootstrap.compare_resampled(*best, *resampled(best, study.board.seed)).swaps, 1)
    symmetric: list[list[float]] = (upper + upper.T).tolist()
    return symmetric


def _examples_as_json(examples: list[ExampleQuery]) -> list[Markup]:
    """Returns as many examples as there is room for, and at least one, for the page's script."""
    kept: list[Markup] = []
    total_bytes = 0
    for example in examples:
        fields = {
            "name": _readable(example.name),
            "query": _readable(example.query),
            "documents": [list(map(_readable, document)) for document in example.documents],
            "rankings": example.rankings,
            "scores": example.scores,
        }
        as_json = htmlsafe_json_dumps(fields, ensure_ascii=False, separators=(",", ":"))
        total_bytes += len(as_json.encode())
        if total_bytes > _MOST_BYTES_OF_EXAMPLES and kept:
            break
        kept.append(as_json)
    return kept


def _readable(value: Any) -> Any:
    """Spells out a string's control characters and direction marks, which HTML escaping leaves."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return escape_controls(value.replace("\t", " "))
    return value


def _prose(sentence: str) -> Markup:
    """Returns a message as HTML, with each command in backticks set as code."""
    pieces = re.split(r"`([a-z][a-z -]*)`", _readable(sentence))  # commands are at odd positions
    return Markup().join(
        Markup("<code>{}</code>").format(piece) if position % 2 else piece
        for position, piece in enumerate(pieces)
    )


def _render(template: str, grades: JudgeGrades, **content: Any) -> str:
    """Fills a template with `content`, and with what every page has."""
    script = files(__package__).joinpath("page.js").read_text("utf-8")
    style = files(__package__).joinpath("page.css").read_text("utf-8")
    return (
        _environment()
        .get_template(template)
        .render(
            study=grades.workspace.name,
            settings=grades.workspace.settings,
            judge=grades.judge,
            identity=grades.identity,
            is_labels=isinstance(grades, LabelGrades),
            written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            version=version("evalcluster"),
            style=Markup(style),
            script=Markup(script),
            # The page's content security policy allows only the script with this hash.
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            **content,
        )
    )


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_readable,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(wording=wording, charts=charts, counted=counted, bootstrap=bootstrap)
    environment.filters.update(
        count="{:,}".format,
        dollars=lambda amount: "Unknown" if amount is None else dollars(amount),
        figure=lambda value: "–" if value is None else f"{value:.3f}",
        interval=lambda ends: "[{:.3f}, {:.3f}]".format(*ends) if ends else "",
        share=lambda value: "–" if value is None else f"{value:.1%}",
        grade="{:g}".format,
        prose=_prose,
        shortened=shortened,
    )
    return environment
