"""The usual replies of the APIs that take their query in the body: OpenRouter and Cost Explorer."""

from datetime import timedelta

OPUS_SERVICE = "Claude Opus 4.7 (Amazon Bedrock Edition)"
INPUT_METER = "USE1-MP:USE1_input_tokens_standard-Units"


def analytics(rows, truncated=False):
    return {"data": {"data": rows, "metadata": {"row_count": len(rows), "truncated": truncated}}}


OPENROUTER_MODELS = [
    {"id": "meta-llama/llama-4-scout", "canonical_slug": "meta-llama/llama-4-scout-17b-16e-instruct"},
    {"id": "meta-llama/llama-4-scout:free", "canonical_slug": "meta-llama/llama-4-scout-17b-16e-instruct"},
]


def openrouter_reply(request, generations=None):
    """By default one request a day, at midnight."""
    if request.path.endswith("/models"):
        return {"data": OPENROUTER_MODELS}
    start, end = request.span
    usual = {
        "at": start.replace(hour=0, minute=0),
        "generation_id": f"gen-{start.day}",
        "credits_usage": start.day,
    }
    granularity, rows = request.body["granularity"], {}
    for given in generations or [usual]:
        each = {"model": "openai/gpt-5", "api_key_id": "nightly", "session_id": "none", **given}
        if start <= each["at"] < end:
            formats = {"day": "%Y-%m-%d", "hour": "%Y-%m-%d %H:00:00", "minute": "%Y-%m-%d %H:%M:00"}
            labels = {name: each[name] for name in request.body.get("dimensions", [])}
            labels[f"date__{granularity}"] = each["at"].strftime(formats[granularity])
            row = rows.setdefault(str(labels), labels)
            for name, default in {
                "credits_usage": 0,
                "byok_usage": 0,
                "request_count": 1,
                "tokens_prompt": 1000,
            }.items():
                row[name] = row.get(name, 0) + each.get(name, default)
            row["total_usage"] = row["credits_usage"] + row["byok_usage"]
    return analytics(list(rows.values()))


def charge(usd, service=OPUS_SERVICE, usage_type=INPUT_METER, record_type="Usage", quantity=1, task=""):
    labels = {
        "SERVICE": service,
        "USAGE_TYPE": usage_type,
        "RECORD_TYPE": record_type,
        "task_id": f"task_id${task}",
    }
    return labels, usd, quantity


def cost_explorer_reply(request, charges=None):
    start, end = request.span
    days = [start.date() + timedelta(days=offset) for offset in range((end - start).days)]
    results = [
        {
            "TimePeriod": {"Start": str(day), "End": str(day + timedelta(days=1))},
            "Total": {},
            "Groups": groups(request.body, [charge(day.day)] if charges is None else charges),
            "Estimated": day.month == 12,
        }
        for day in days
    ]
    return {"ResultsByTime": results}


def groups(query, charges):
    wanted = [each["Dimensions"] for each in query.get("Filter", {}).get("And", [])]
    totals = {}
    for labels, usd, quantity in charges:
        if all(labels[each["Key"]] in each["Values"] for each in wanted):
            keys = tuple(labels[each["Key"]] for each in query["GroupBy"])
            usd_so_far, quantity_so_far = totals.get(keys, (0, 0))
            totals[keys] = usd_so_far + usd, quantity_so_far + quantity
    return [
        {
            "Keys": list(keys),
            "Metrics": {
                "UnblendedCost": {"Amount": str(usd), "Unit": "USD"},
                "UsageQuantity": {"Amount": str(quantity), "Unit": "Units"},
            },
        }
        for keys, (usd, quantity) in totals.items()
    ]
