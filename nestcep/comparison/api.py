"""The calls that users make."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from nestcep.comparison.campaign import Campaign
from nestcep.comparison.result import EvidenceComparison
from nestcep.comparison.session import Session, run_session
from nestcep.estimators import information_criteria
from nestcep.model import Model
from nestcep.results import Evidence
from nestcep.verification.settings import Settings


def compare(
    models: Iterable[Model], *, model_priors: Mapping[str, float] | None = None, grid: bool = False, **options: Any
) -> EvidenceComparison:
    """Checked evidences of the models, their probabilities, and averages over them.

    Parameters
    ----------
    model_priors
        A relative prior probability for each model name; equal by default.
    grid
        For many similar models, such as a range of orders: those that hold under 0.1% together stay coarse.
    seed
        The same seed gives the same result, on any number of processes. By default one is drawn, and recorded.
    engine
        "dynesty" or "ultranest".
    target_error
        The largest error of ln Z that counts as verified; 0.05 by default.
    max_calls
        The most likelihood calls for each model. One whose search it cuts short is `provisional` at best.
    max_seconds
        A limit on the time. The run then ends with each model's latest checked answer, as it does on Ctrl-C.
    emulate
        Whether to go by stages on an emulator, which gives a first checked answer from about 1,500 calls: True, False,
        or the names of the models. By default it is on if a call takes a millisecond, or `max_calls` is 30,000 or less.
    stages
        For each model's name, the stage at which to stop. A stopped run stores it, so its settings repeat its result.
    checks
        More estimators and scores, or "all": "truncated", "geometric", "laplace", "thermodynamic",
        "stepping_stone", "savage_dickey", "criteria", "loo", and (only by name, being slow) "refit_loo" and
        "plain", which is the engine's own run from the prior.
    jobs
        The number of local processes; 1 by default.
    spread
        What processes or ranks share out: "models" (the default), or the "points" of one model at a time.
    comm
        Under mpiexec, the communicator to use; by default all ranks.
    checkpoint
        A folder in which work is kept as it is done. The same call then resumes it. The seed defaults to 0.
    progress
        Whether to show the progress on standard error. By default only a slow likelihood's is shown.
    """

    models = list(models)

    def work(session: Session) -> EvidenceComparison:
        campaign = Campaign(session, grid=grid, emulating=True)
        campaign.add(models, model_priors)
        return campaign.finish()

    return run_session(work, models, **options)


def evidence(model: Model, **options: Any) -> Evidence:
    """One model's checked evidence and posterior. The options are those of `compare`."""
    return compare([model], **options)[model.name]


def rank(models: Sequence[Model], *, seed: int | None = None) -> Any:
    """The quick mode: an astropy table of AIC, AICc and BIC, the best by BIC (or else AIC) first.

    It only maximises each likelihood, so it gives no evidence, posterior or verdict.
    """
    from astropy.table import Table

    settings, rows = Settings.of(seed=seed), []
    for model in models:
        scores = information_criteria(model, seed=settings.rng(model.name))
        values = {name: score.value for name, score in scores.items()}
        rows.append({"model": model.name, **model.labels, **scores["aic"].diagnostics, **values})
    criterion = "bic" if all("bic" in row for row in rows) else "aic"
    return Table(sorted(rows, key=lambda row: row[criterion]))
