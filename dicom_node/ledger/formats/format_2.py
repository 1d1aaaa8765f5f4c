"""The part of the step to format 2 that SQL can't do: orders, outcomes and the history."""

import json
import secrets
import sqlite3
from typing import Any

REVIEW = "its route holds every result for review"


def upgrade(ledger: sqlite3.Connection) -> None:
    """Runs after `2.sql`, in its transaction. It writes plain JSON, as later formats may differ."""
    for (job_id,) in ledger.execute("SELECT job_id FROM work").fetchall():
        job = ledger.execute(
            "SELECT * FROM jobs JOIN work ON job_id = id WHERE id = ?", (job_id,)
        ).fetchone()
        order, outcome = (json.loads(job[column] or "null") for column in ("spec", "outcome"))
        if outcome and outcome["files"]:
            _keep_result(ledger, job, order, outcome)
        else:  # it is planned anew before it runs
            ledger.execute(
                "UPDATE work SET spec = NULL, outcome = NULL WHERE job_id = ?", (job_id,)
            )
        if job["state"] == "discarded" and (outcome is None or outcome["files"]):
            _remember(ledger, job, "discarded", job["job_key"])
    ledger.execute("ALTER TABLE deliveries DROP COLUMN offered")


def _keep_result(ledger: sqlite3.Connection, job: sqlite3.Row, order: Any, old: Any) -> None:
    key, stack, hold = f"format 1, job {job['id']}", job["job_key"], old["hold"]
    code = "incomplete" if hold and ("incomplete" in hold or "missing" in hold) else "doubtful"
    holds = [{"code": code, "message": hold}] if hold and hold != REVIEW else []
    outcome = {
        name: old[name] for name in ("doubtful", "files", "measurements", "frames", "timings")
    }
    outcome |= {"format": 2, "key": key, "holds": holds, "inputs": {"image": stack}}
    ledger.execute(
        "UPDATE work SET spec = ?, outcome = ? WHERE job_id = ?",
        (order and json.dumps(_spec(order, stack)), json.dumps(outcome), job["id"]),
    )
    use = {"key": stack, "series_uid": job["series_uid"], "label": "its series", "input": "image"}
    ledger.execute(
        "UPDATE jobs SET result = ?, review = ?, series = ? WHERE id = ?",
        (key, hold == REVIEW, json.dumps([use]), job["id"]),
    )
    events = ledger.execute("SELECT action FROM events WHERE job_id = ?", (job["id"],)).fetchall()
    if any(event["action"] == "released" for event in events):
        _remember(ledger, job, "released", key, detail=[each["code"] for each in holds])
    segs = [file["sop_instance_uid"] for file in old["files"] if file["kind"] == "seg"]
    sql = "SELECT * FROM deliveries WHERE job_id = ? AND offered"
    for delivery in ledger.execute(sql, (job["id"],)).fetchall():
        _remember(ledger, job, "offered", key, delivery["peer"], segs)
        if delivery["state"] == "delivered":
            _remember(ledger, job, "stored", key, delivery["peer"], segs)


def _spec(order: Any, stack: str) -> dict[str, Any]:
    source = {"key": stack, "images": stack, "label": "its series", "frames": order["frames"]}
    outputs = {name: order["outputs"][name] for name in ("seg_type", "report", "overlay")}
    kept = {name: order[name] for name in ("model", "digest", "supersedes")}
    return {"format": 2, "sources": [source], "outputs": outputs, **kept}


def _remember(
    ledger: sqlite3.Connection,
    job: sqlite3.Row,
    action: str,
    key: str,
    peer: str = "",
    detail: list[str] | None = None,
) -> None:
    ledger.execute(
        "INSERT INTO history (token, action, job_id, key, peer, detail) VALUES (?, ?, ?, ?, ?, ?)",
        (secrets.token_hex(8), action, job["id"], key, peer, json.dumps(detail or [])),
    )
