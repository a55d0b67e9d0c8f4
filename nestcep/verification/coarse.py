"""A coarse evidence, which is enough for a model that turns out to be negligible."""

from nestcep.engines.guided import run_guided
from nestcep.estimators import Estimate, nested
from nestcep.estimators.importance_sampling import mean_weight
from nestcep.model import Model
from nestcep.numerics.weights import PARETO_LIMIT
from nestcep.results.evidence import NEGLIGIBLE, Evidence, Round
from nestcep.verification import plan, rules
from nestcep.verification.settings import Settings
from nestcep.verification.work import History, Work

SAMPLES, DRAWS, WITNESSES = 200, 400, 60
# A coarse run that fails sends its model to be verified, which costs far more than another try at its guide.
TRIES, RETRY_CALLS = 6, 25_000
# A small sample gives a noisy Pareto k, which would pass in some try by chance. So later tries have a lower limit.
RETRY_LIMIT = 0.6
FEWEST_EFFECTIVE = 15
# The engine's run is short: it leaves this share of Z to its last live points.
REMAINDER = 0.7
# The search, each batch of draws and each refit may take this share of the calls that are left at its turn.
STEP_SHARE = 0.5


def survey(model: Model, settings: Settings, history: History) -> Evidence:
    """A quick search, importance draws on a guide that is adapted only if it has to be, and a short engine run."""
    work = Work(model, settings, history, "survey", WITNESSES)
    target, rng = work.target, work.rng
    with target.allowing(plan.SURVEY_SHARE * target.remaining):
        with target.allowing(STEP_SHARE * target.remaining):
            doubts = work.search.survey()
        guide, last_call = work.found_by(0)[0], target.calls + RETRY_CALLS
        for effort in range(1, TRIES + 1):
            draws = guide.draw(target, int(min(DRAWS * effort, STEP_SHARE * target.remaining)), rng, full=True)
            estimate = mean_weight(draws.log_w)
            problems = rules.heavy_tail("reweighted", estimate, PARETO_LIMIT if effort == 1 else RETRY_LIMIT)
            if estimate.diagnostics["effective_draws"] < FEWEST_EFFECTIVE:
                problems.append("too few draws carry the weight")
            if not problems or effort == TRIES or target.calls > last_call or target.remaining < 4 * DRAWS * effort:
                break
            guide = work.adapted([guide], STEP_SHARE * target.remaining, effort=effort, drawn=draws, refits=0)
        run = run_guided(
            target, guide, draws.log_w, rng, engine=settings.engine, n_live=0, full=False, remainder=REMAINDER
        )
    estimates = {"reweighted": estimate} if run is None else {"nested": nested(run), "reweighted": estimate}
    adopted, message = rules.adopt_coarse(estimates), ""
    if problems and model.explorer is not None:
        # The model's own search vouches for the modes, and Z cannot be above the highest likelihood, which is under
        # ndim above the best draw's. So the error is widened to reach that, and a hopeless model still stays coarse.
        error = (draws.log_l.max() + model.ndim - adopted.log_z) / rules.NEGLIGIBLE_ERRORS
        adopted = Estimate(adopted.log_z, float(max(error, adopted.log_z_err)))
        message, problems = f"The error is widened, since {problems[0]}.", []
    work.rounds.append(Round("a coarse run", estimates, problems + rules.unfinished(run) + doubts))
    return work.conclude(adopted, NEGLIGIBLE, message, work.samples(draws, SAMPLES), draws, run)
