"""The advice of `tieout route`, as a lever."""

from tieout.pipelines.savings.levers import LEAST_SHARE, Amount, Lever
from tieout.pipelines.savings.routing import Advice, describe
from tieout.schemas.wording import dollars, percent, plural


def routing_lever(advice: Advice) -> Lever | None:
    """None where too few tasks ran under several variants."""
    if not (advice.advised and advice.saving):
        return None
    ladder, saving = advice.advised, advice.saving
    details = {
        "ladder": ladder.ladder,
        "usual": saving.usual,
        "extrapolated_tasks": saving.extrapolated_tasks,
    }
    if not advice.is_recommended or saving.usual_saving_usd < float(saving.usual_usd) * LEAST_SHARE:
        reason = (
            f"The best ladder costs no less than {describe(saving.usual)}."
            if advice.is_recommended
            else advice.reason
        )
        return Lever(
            "routing", Amount(0, 0, 0), 0, False, reason, "`tieout route` shows every ladder.", details
        )
    evidence = (
        f"Replayed on {plural(advice.tasks, 'task')}, the ladder is accepted {percent(ladder.accepted_rate)} of the "
        f"time, at {dollars(ladder.cost_per_accepted)} each. {advice.reason} The saving is against the "
        f"{dollars(saving.usual_usd)} that {plural(saving.tasks, 'task')} cost under {describe(saving.usual)}."
    )
    if saving.extrapolated_tasks:
        evidence += (
            f" Of those, {saving.extrapolated_tasks:,} ran under one, and are taken to be like the rest."
        )
    if (comparing := saving.spent_usd - saving.usual_usd) > 0:
        evidence += (
            f" Another {dollars(comparing)} went on comparing variants, which is not counted as a saving."
        )
    ends = (saving.saving_usd, saving.low_usd or comparing, saving.high_usd)
    return Lever(
        "routing",
        Amount(*(float(end - comparing) for end in ends)),
        accepted_lost=max(0, saving.usual_accepted_lost),
        is_recommended=True,
        evidence=evidence,
        action=f"Try {describe(ladder.ladder)}. `tieout route --json` gives a scheduler the ladder.",
        details=details,
    )
