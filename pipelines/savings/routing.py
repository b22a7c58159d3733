"""Which variant to try first, and when to escalate."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from duckdb import DuckDBPyConnection

from tieout.pipelines.reports.selection import Selection, suggest
from tieout.pipelines.savings.ladders import Contest, Ladder, Replays, Score
from tieout.pipelines.savings.trials import (
    FEWEST_TASKS,
    Cohort,
    count_cut_off,
    differ,
    fair_sample,
    keep_known,
    load_cohorts,
    size,
    tally,
)
from tieout.schemas.errors import ConfigError
from tieout.schemas.wording import plural

RESAMPLES = 200
LEAST_SAVING = Decimal("0.02")  # of the cost per accepted task
TRIAL_TASKS = 200


@dataclass(frozen=True)
class Figures:
    """A ladder on the replayed tasks. A cost is None with none accepted, and so is a high end with no bound."""

    ladder: Ladder
    cost_per_accepted: Decimal | None
    accepted_rate: float
    accepted: int
    total_usd: Decimal
    # 90% ranges over resampled tasks, widened by the doubt in their costs.
    cost_per_accepted_low: Decimal | None
    cost_per_accepted_high: Decimal | None
    accepted_rate_low: float
    accepted_rate_high: float


@dataclass(frozen=True)
class Saving:
    """A ladder against what the selected tasks really cost, and how many of them were really accepted."""

    tasks: int
    extrapolated_tasks: int  # those that ran under one variant, and are taken to be like the replayed ones
    spent_usd: Decimal
    saving_usd: Decimal
    low_usd: Decimal | None
    high_usd: Decimal
    accepted_lost: int  # negative for a gain
    # Comparing variants is paid for once, so what can be banked is the gain over the usual way of working.
    usual: Ladder  # the variant or ladder in use, or on a suite the baseline
    usual_usd: Decimal
    usual_saving_usd: Decimal
    usual_accepted_lost: int


@dataclass(frozen=True)
class Advice:
    """With too few paired tasks it has only a reason, notes and a trial to run."""

    by: str
    reason: str
    tasks: int = 0  # how many were replayed
    is_recommended: bool = False
    advised: Figures | None = None  # cross-validated, if the ladder is recommended and was not given
    replayed: Figures | None = None  # the same ladder, simply replayed
    baseline: Figures | None = None  # the single variant that is accepted most often
    frontier: Sequence[Figures] = ()  # cheapest first: each ladder that no cheaper one matches for acceptance
    standard: Ladder = ()  # whose acceptance a ladder must keep
    saving: Saving | None = None
    trial: str | None = None
    notes: Sequence[str] = ()


def advise(
    warehouse: DuckDBPyConnection,
    selection: Selection,
    by: str = "variant",
    ladder: Ladder = (),
    verify_usd: Decimal = Decimal(0),
) -> Advice:
    """The best ladder for the selected tasks, or a verdict on a given one. Each attempt costs `verify_usd` more."""
    advice = advise_on(load_cohorts(warehouse, selection, by, verify_usd), by, ladder)
    if not (count := count_cut_off(warehouse, selection, by)):
        return advice
    note = (
        f"Left out {plural(count, 'task')} that began by {selection.last} and went on after it. Tasks that escalate "
        "end later, so the first rung may look better than it is. End the period later to include them."
    )
    return replace(advice, notes=[*advice.notes, note])


def advise_on(cohorts: Sequence[Cohort], by: str = "variant", given: Ladder = ()) -> Advice:
    known, unusable = keep_known(cohorts)
    check_ladder(given, list(tally(cohorts)[0]), unusable, by)
    tried, paired = tally(known)[0], tally([cohort for cohort in known if len(cohort.trials) > 1])[0]
    names = sorted(paired.keys() - set(unusable), key=lambda name: (-paired[name], -tried[name], name))
    sample = fair_sample(known, names, given)
    replays = Replays(sample)
    if given and (name := replays.unseen_rung(given) if sample else given[0]):
        raise ConfigError(
            f"That ladder cannot be replayed: {name!r} was not tried on the tasks that would reach it, or only on "
            f"some that were picked by their outcomes. {describe_trial(given)}"
        )

    ladders = replays.candidates({*names, *given} & tally(sample)[0].keys())
    notes = describe_left_out(cohorts, known, sample, unusable)
    if not given and (size(sample) < FEWEST_TASKS or len(ladders) < 2):
        count = size([cohort for cohort in known if len(cohort.trials.keys() - set(unusable)) > 1])
        reason = (
            f"No advice: {plural(count, 'task')} had an outcome under more than one {by}, and it takes {FEWEST_TASKS}."
            if count < FEWEST_TASKS
            else f"No advice: too few tasks had the same values of {by}, other than tasks picked by their outcomes. "
            "If some are a suite, select those with --where."
        )
        usual = names if names[1:] else [name for name, _ in tally(cohorts)[0].most_common()]
        trial = describe_trial(usual[:3] if usual[1:] else (), by)
        return Advice(by, reason, trial=trial, notes=notes)

    advice = judge(replays, list(dict.fromkeys([*ladders, *filter(None, [given, given[:1]])])), given, by)
    assert advice.advised
    if unseen := replays.score(advice.advised.ladder).unseen:
        notes.append(
            f"{plural(unseen, 'task')} reached a rung that was never tried, and gained nothing there."
        )
    saving = estimate_saving(advice.advised, replays, known, advice.standard)
    return replace(advice, notes=notes, saving=saving)


def check_ladder(ladder: Ladder, names: list[str], unusable: Sequence[str], by: str) -> None:
    for name in ladder:
        if name not in names:
            raise ConfigError(f"No selected task has the {by} {name!r}. {suggest(name, names, by)}")
        if name in unusable:
            raise ConfigError(f"Too many trials of {name!r} have no outcome of their own, or no known cost.")
        if ladder.count(name) > 1:
            raise ConfigError(f"The ladder names {name!r} twice. A trial already holds all its attempts.")


def judge(replays: Replays, ladders: Sequence[Ladder], given: Ladder, by: str) -> Advice:
    scores = {ladder: replays.score(ladder) for ladder in ladders}
    ranked = sorted(
        scores, key=lambda ladder: (-scores[ladder].accepted, scores[ladder].usd, len(ladder), ladder)
    )
    baseline = next(ladder for ladder in ranked if len(ladder) == 1)
    # Where tasks already escalate, the acceptance to keep is that of the ladder in use.
    second_only = {name for ladder in ladders for name in ladder if (name,) not in scores}
    standard = next(ladder for ladder in ranked if ladder == baseline or second_only.intersection(ladder))
    contest = Contest(replays, ladders, standard)
    ladder = given or contest.winner()

    blocks = replays.blocks(ladder) if given else contest.held_out()
    pairs = zip(resample(blocks), resample(replays.blocks(standard)), strict=True)
    is_cheaper = sum(own.price < (1 - LEAST_SAVING) * kept.price for own, kept in pairs) >= 0.95 * RESAMPLES
    holds_up, tasks = contest.holds_up(ladder), scores[ladder].tasks
    is_recommended = ladder != standard and is_cheaper and holds_up and tasks >= FEWEST_TASKS
    if is_recommended:
        reason = f"It costs less per accepted task than {describe(standard)}, and its acceptance holds up."
    elif given == standard:
        reason = "Its acceptance is the one that other ladders must keep."
    elif not given:
        ladder, blocks = standard, replays.blocks(standard)
        reason = f"No ladder is surely cheaper than {describe(standard)} and accepted as often."
    elif tasks < FEWEST_TASKS:
        reason = f"It takes {FEWEST_TASKS} tasks to recommend a ladder."
    elif holds_up:
        reason = f"It is not surely cheaper per accepted task than {describe(standard)}."
    else:
        reason = f"It may be accepted less often than {describe(standard)}."

    replayed = figures(ladder, replays.blocks(ladder))
    return Advice(
        by,
        reason,
        tasks,
        is_recommended,
        advised=no_better_than(figures(ladder, blocks), replayed),
        replayed=replayed,
        baseline=figures(baseline, replays.blocks(baseline)),
        frontier=[figures(ladder, replays.blocks(ladder)) for ladder in frontier(scores)],
        standard=standard,
        trial=describe_trial([*baseline, *sorted(second_only)]) if second_only else None,
    )


def frontier(scores: Mapping[Ladder, Score]) -> list[Ladder]:
    best: list[Ladder] = []
    for ladder in sorted(scores, key=lambda one: (scores[one].usd, -scores[one].accepted, len(one), one)):
        if scores[ladder].accepted > (scores[best[-1]].accepted if best else 0):
            best.append(ladder)
    return best


def resample(blocks: Sequence[Score]) -> list[Score]:
    """The draws are the same every time, so two ladders' resamples pair up."""
    draw, filled = random.Random(0), [block for block in blocks if block.tasks]
    return [Score.total(draw.choices(filled, k=len(filled))) for _ in range(RESAMPLES)]


def figures(ladder: Ladder, blocks: Sequence[Score]) -> Figures:
    score, draws, tail = Score.total(blocks), resample(blocks), RESAMPLES // 20
    rates = sorted(draw.accepted / draw.tasks for draw in draws)
    return Figures(
        ladder,
        if_finite(score.price),
        score.accepted / score.tasks,
        score.accepted,
        score.usd,
        if_finite(sorted(draw._replace(usd=draw.low_usd).price for draw in draws)[tail]),
        if_finite(sorted(draw._replace(usd=draw.high_usd).price for draw in draws)[-1 - tail]),
        rates[tail],
        rates[-1 - tail],
    )


def no_better_than(held_out: Figures, replayed: Figures) -> Figures:
    """Some folds choose another ladder, and the advised one gets no credit for what that one does better."""
    dearer = max(held_out, replayed, key=lambda one: one.cost_per_accepted or 0)
    weaker = min(held_out, replayed, key=lambda one: one.accepted)
    return replace(
        weaker,
        total_usd=max(held_out.total_usd, replayed.total_usd),
        **{name: value for name, value in vars(dearer).items() if name.startswith("cost_")},
    )


def if_finite(usd: Decimal) -> Decimal | None:
    return round(usd, 12) if usd.is_finite() else None


def estimate_saving(advised: Figures, replays: Replays, known: Sequence[Cohort], standard: Ladder) -> Saving:
    """On the replayed tasks, and on those that ran under just one variant, if it fares on them as it does there."""
    covered, scale, accepted = list(replays.sample), Decimal(1), float(advised.accepted)
    inside, in_use = set(covered), dict[Ladder, int]()
    lone = [cohort for cohort in known if len(cohort.trials) == 1 and cohort not in inside]
    for name in sorted(tally(lone)[0]):
        tasks, alone = [cohort for cohort in lone if name in cohort.trials], replays.score((name,))
        if alone.usd and not alone.unseen and not differ(tasks, replays.sample):
            covered += tasks
            in_use[(name,)] = size(tasks)
            scale += sum(cohort.trials[name].usd for cohort in tasks) / alone.usd
            accepted += (
                tally(tasks)[1][name] + size(tasks) * (advised.accepted - alone.accepted) / alone.tasks
            )
    usual = max(in_use, key=in_use.__getitem__, default=standard)
    (spent, passed), (lone_usd, lone_passed) = as_run(covered), as_run(covered[len(replays.sample) :])
    as_usual = replays.score(usual)
    usd, price = advised.total_usd * scale, advised.cost_per_accepted
    low, high = advised.cost_per_accepted_low, advised.cost_per_accepted_high
    return Saving(
        size(covered),
        size(covered) - size(replays.sample),
        spent,
        round(spent - usd, 12),
        round(spent - usd * high / price, 12) if price and high else None,
        round(spent - usd * low / price, 12) if price and low else spent,
        round(passed - accepted),
        usual,
        lone_usd + as_usual.usd,
        round(lone_usd + as_usual.usd - usd, 12),
        round(lone_passed + as_usual.accepted - accepted),
    )


def as_run(cohorts: Sequence[Cohort]) -> tuple[Decimal, int]:
    """What all their trials cost, and how many of the tasks any variant got accepted."""
    spent = sum((trial.usd for cohort in cohorts for trial in cohort.trials.values()), Decimal(0))
    return spent, size([one for one in cohorts if any(trial.is_accepted for trial in one.trials.values())])


def describe(ladder: Sequence[str]) -> str:
    return ", then ".join(ladder) if ladder[1:] else f"{ladder[0]} alone"


def describe_trial(names: Sequence[str], by: str = "variant") -> str:
    each = f"each of {', '.join(map(repr, names))}" if names else f"a cheap {by} and your usual one"
    return (
        f"Pick {TRIAL_TASKS} tasks at random, and run every one under {each}, whether or not another passed. "
        "Keep each task's id, give each try its own attempt number, and log an outcome for each. "
        "Log them all with one run_id, and pass it in --where."
    )


def describe_left_out(
    cohorts: Sequence[Cohort], known: Sequence[Cohort], sample: Sequence[Cohort], unusable: Sequence[str]
) -> list[str]:
    notes = [
        f"Left out {name}: too many of its trials have no outcome of their own, or no known cost."
        for name in unusable
    ]
    if count := size(cohorts) - size(known):
        notes.append(f"Left out {plural(count, 'task')} with a trial that has no outcome or no known cost.")
    if size(known) < size(cohorts) or unusable:
        notes[-1] += " A task that is run again needs a new run_id, or neither run has an outcome of its own."
    if count := size(known) - size(sample):
        notes.append(f"Did not replay {plural(count, 'task')} that lacked some of the trials.")
    if count := sum(trial.reruns for cohort in sample for trial in cohort.trials.values()):
        notes.append(
            f"For {plural(count, 'trial')} that ran in several runs or releases, only the last that was judged counts."
        )
    if count := sum(trial.maybe_reruns for cohort in sample for trial in cohort.trials.values()):
        notes.append(
            f"{plural(count, 'trial')} went on after a verdict, which may be a retry or a rerun. The figures count "
            "all that work, and the ranges go down to the last run. Log a new attempt or run_id to settle it."
        )
    if any(trial.low_usd != trial.high_usd for cohort in sample for trial in cohort.trials.values()):
        notes.append(
            "Some costs are not exact. The advice takes them as shown, and the ranges hold their doubt."
        )
    return notes
