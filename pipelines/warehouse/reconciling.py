"""The stages that split the bills, where they take more than a list of SQL files."""

import json
from itertools import starmap

import polars as pl

from tieout.pipelines.database import view_parquet
from tieout.pipelines.warehouse.hidden_rates import MOST_TASKS, hidden_rates
from tieout.pipelines.warehouse.routing import Directory, Payer, owner_labels, tagged_task
from tieout.pipelines.warehouse.stage import Work
from tieout.schemas.bills import Usage

MOST_OFFERS = 4  # in a round: what a full charge turns down is offered again to the others
FITTING_ROUNDS = 8  # more fit the noise


def name_payers(work: Work, table: str, file: str) -> None:
    """Make a table of the payers that a file lists, each with the task of its tag and the labels of its owner."""
    config = work.inputs.config
    payers = list(starmap(Payer, work.fetch(file))) if config.tags or config.owners else []
    tags, owners = Directory(config.tags), Directory(config.owners)
    rows = (
        payer._asdict()
        | {
            "task_id": tagged_task(tags, payer),
            "owner_labels": json.dumps(labels)
            if (labels := owner_labels(owners, work.inputs.sheets, payer))
            else None,
        }
        for payer in payers
    )
    work.load(table, dict.fromkeys([*Payer._fields, "task_id", "owner_labels"], pl.String), rows)


def cut_charges(work: Work) -> None:
    name_payers(work, "tagged_payers", "payers")
    work.make("counts", "line_counts")
    if work.add("compared_lines"):
        work.make("unmet_lines")
        columns = {"provider": pl.String, "day": pl.Date, "model_key": pl.String, "component": pl.String}
        rates = hidden_rates(work.fetch("unmet_tasks", most_tasks=MOST_TASKS))
        work.load("hidden_rates", columns | {"rate": pl.Float64}, rates)
        work.make("implied_rates")
    work.make("charges", "unlisted_names")


def find_named_calls(work: Work) -> None:
    work.make("requested_calls")
    work.view("unnamed_calls", "open_activity", "unnamed_groups")


def correct_calls(work: Work) -> None:
    work.add("twins")
    work.make("copies", "corrected_calls", "repeated_usage")
    work.view("open_calls", "open_groups")


def match_claims(work: Work) -> None:
    work.make("idle_charges", "likely_keys", "overfull_models", "charge_lookups", "claim_lookups")
    take_charges(work, is_first_pass=True)
    work.make("spilt_days")
    if work.has_rows("spilt_days"):
        work.make("key_traffic", "used_keys", "spilt_shares")
    take_charges(work, is_first_pass=False)
    work.make("matches", "matched_charges", "matched_claims")


def take_charges(work: Work, is_first_pass: bool) -> None:
    work.add("candidates", is_first_pass=is_first_pass)
    spilt = [(None,)] if work.has_rows("spilt_shares where is_first") else []
    for (number,) in spilt + work.fetch("rounds", is_first_pass=is_first_pass):
        for _ in range(MOST_OFFERS):
            if not work.add("takes", round=number):
                break


def place_by_usage(work: Work) -> None:
    work.make("claim_amounts")
    work.view("usage_allocations")


def place_by_time(work: Work) -> None:
    for (day,) in work.fetch("step_days"):
        work.make("logged_steps", day=day)
        if not work.has_rows("logged_steps"):
            continue
        view_parquet(work.connection, "stored_minutes", work.inputs.bill_files("minutes", {day}), Usage)
        work.make("day_charges", "meters", "readings", "metered_channels", "billed_slots", day=day)
        work.make("zone", "steps", day=day)
        if not work.has_rows("steps"):
            continue
        work.make("clock", "open_slots", "channels", "buckets", "step_terms", "timed_steps", day=day)
        work.make("possible_channels", "key_verdicts", "step_channels", "step_slots", day=day)
        work.make("background", "links", "option_weights", "linked_usd", "model_options", day=day)
        work.keep("scales", "first_scales")
        work.make(*["scales"] * FITTING_ROUNDS, "fitted_costs", "unproven_steps")
        for table in ("timestamp_allocations", "timestamp_ranges", "step_results"):
            work.add(table, day=day)


def gather_allocations(work: Work) -> None:
    work.view("placed", "named_charges")
    work.make("allocations")
    if work.has_rows("merged_charges"):
        work.add("allocations", "merged_allocations")


def estimate(work: Work) -> None:
    work.make("billed_rates", "judged_claims")
    name_payers(work, "logged_payers", "logged_payers")
    work.make("estimates")


def find_doubts(work: Work) -> None:
    work.make("changing_rates", "doubted_charges", "doubted_claims")
    work.make("tag_rests", "doubted_tags", "rounded_rests")
    work.view("spare_charges")
    work.make("doubted_calls", "doubted_lines", "task_doubts")
