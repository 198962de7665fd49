"""Fills the templates."""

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
from evalcluster.scoring import wording
from evalcluster.scoring.bounds import resampled, rows
from evalcluster.stats import bootstrap
from evalcluster.workflows.drift.history import Series
from evalcluster.workflows.report.findings import examples
from evalcluster.workflows.report.findings.costs import growth
from evalcluster.workflows.report.findings.judges import Judges, from_checks, judges
from evalcluster.workflows.report.findings.provenance import provenance
from evalcluster.workflows.report.findings.ranking import ScoredStudy, about_judges, answer
from evalcluster.workflows.report.findings.slices import slices
from evalcluster.workflows.report.page import charts
from evalcluster.workflows.report.page.plot import shortened

_EXAMPLES_BYTES = 7_000_000
_IN_HEAT_MAP = 100


def study_page(found: ScoredStudy, history: list[Series], concerns: list[str], text: bool) -> str:
    board, shown = found.board, _that_fit(examples.examples(found, text))
    return _render(
        "study.html",
        found.judge_grades,
        history,
        concerns,
        text,
        board=board,
        swaps=_swaps(found),
        trade_offs=charts.trade_offs(board, found.judge_grades.workspace.settings.prefer),
        by_tag=slices(found, text),
        steps=growth(found),
        judges=judges(found, history),
        examples=shown,
        answered=len(found.pool.answered),
        depth_shown=examples.depth_shown(found),
        longest_text=examples.LONGEST_TEXT,
        provenance=provenance(found.judge_grades, text),
    )


def drift_page(
    judge_grades: JudgeGrades, history: list[Series], seed: int, text: bool
) -> tuple[str, list[str]]:
    """Also returns its concerns."""
    if not history:
        raise SetupError(
            f"The study {judge_grades.workspace.name} has no drift check. Run `evalcluster drift`."
        )
    try:
        found = judges(answer(judge_grades, seed, text), history)
    except SetupError:  # the checks stand even where the pool cannot be had
        note = "Only the drift checks are shown. `evalcluster compare` says why."
        found = Judges(agreements=from_checks(history), notes=[note])
    concerns = about_judges(judge_grades, [own for own in history if own.is_current])
    return _render("drift.html", judge_grades, history, concerns, text, judges=found), concerns


def _swaps(found: ScoredStudy) -> list[list[float]]:
    """For the best systems in order: how often the lower of two comes out above the higher."""
    best = rows(found.bounds, found.order[:_IN_HEAT_MAP])
    upper = np.triu(bootstrap.standings(*best, *resampled(best, found.board.seed)).swaps, 1)
    swaps: list[list[float]] = (upper + upper.T).tolist()
    return swaps


def _that_fit(candidates: list[examples.Example]) -> list[Markup]:
    """Each as JSON, for as long as there is room."""
    kept: list[Markup] = []
    room = _EXAMPLES_BYTES
    for example in candidates:
        fields = vars(example) | {
            "name": _readable(example.name),
            "query": _readable(example.query),
            "documents": [list(map(_readable, document)) for document in example.documents],
        }
        packed = htmlsafe_json_dumps(fields, ensure_ascii=False, separators=(",", ":"))
        room -= len(packed.encode())
        if room < 0 and kept:
            break
        kept.append(packed)
    return kept


def _readable(value: Any) -> Any:
    """HTML escaping leaves control characters and direction marks as they are."""
    is_plain = isinstance(value, str) and not isinstance(value, Markup)
    return escape_controls(value.replace("\t", " ")) if is_plain else value


def _prose(sentence: str) -> Markup:
    """Messages put commands in backticks."""
    pieces = enumerate(re.split(r"`([a-z][a-z -]*)`", _readable(sentence)))
    return Markup().join(Markup("<code>{}</code>").format(p) if n % 2 else p for n, p in pieces)


def _render(
    template: str,
    judge_grades: JudgeGrades,
    history: list[Series],
    concerns: list[str],
    text: bool,
    **content: Any,
) -> str:
    script, style = (
        files(__package__).joinpath(name).read_text("utf-8") for name in ("page.js", "page.css")
    )
    return (
        _environment()
        .get_template(template)
        .render(
            study=judge_grades.workspace.name,
            settings=judge_grades.workspace.settings,
            judge=judge_grades.judge,
            identity=judge_grades.identity,
            is_labels=judge_grades.is_labels,
            history=history,
            concerns=concerns,
            has_text=text,
            written=datetime.now(UTC).strftime("%Y-%m-%d %H:%M UTC"),
            version=version("evalcluster"),
            style=Markup(style),
            script=Markup(script),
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
