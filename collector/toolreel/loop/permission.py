"""The approval guard."""

from collections.abc import Callable

from toolreel.loop.approval import ApprovalRequest, Approver, decide
from toolreel.loop.body import Job, for_model
from toolreel.loop.call import with_named
from toolreel.loop.steps import Outside, Steps, TimedOut, work
from toolreel.tools.errors import ToolError, explain
from toolreel.values.codec import JsonObject


def request_for(job: Job, preview: str | None = None) -> ApprovalRequest:
    use = job.use
    return ApprovalRequest(
        tool=use.name,
        arguments=dict(job.arguments.values),
        side_effect=job.tool.contract.side_effect,
        call_id=use.id,
        run_id=use.run.id,
        preview=preview,
    )


def is_approved(job: Job, approver: Approver | None) -> Steps[bool]:
    """Ask, and record the decision. A call that is not approved is ended."""
    use, preview = job.use, None
    if (dry_run := job.tool.contract.preview) is not None:
        shown = yield Outside("toolreel.preview", lambda: _preview(job, dry_run), use.id)
        if "error" in shown:
            use.fail("rejected", ToolError(shown["error"], **shown["fields"]))
            return False
        preview = shown["preview"]
    request = request_for(job, preview)
    decision = yield Outside("toolreel.approval", lambda: decide(approver, request), use.id)
    if decision is None:
        use.span.approval, use.pending = "pending", request
        hint = "Do not call it again. Tell the user that it is waiting for approval."
        use.reject("needs_approval", f"{use.name} needs approval, and has not run.", hint)
        return False
    note_decision(job, decision)
    if not decision["approved"]:
        message = f"The approver refused this call. {decision['reason'] or ''}".strip()
        use.reject("denied", message, "Do not call it again, or work around it. Tell the user.")
    return bool(decision["approved"])


def note_decision(job: Job, decision: JsonObject) -> None:
    job.use.span.approval = "approved" if decision["approved"] else "denied"
    if details := {name: decision[name] for name in ("by", "reason") if decision[name]}:
        job.use.notes["approval"] = details


def _preview(job: Job, dry_run: Callable[..., object]) -> Steps[JsonObject]:
    """A call whose dry run fails is not put to the approver, who would be deciding blind."""
    try:
        return {"preview": for_model((yield from work(with_named(dry_run, job.arguments.values), job.timeout)))[0]}
    except Exception as cause:
        error = ToolError("It timed out.", code="timeout") if isinstance(cause, TimedOut) else explain(cause)
        fields = {"code": error.code, "hint": error.hint, "retryable": error.retryable}
        return {"error": f"The dry run failed, so the call has not run. {error}", "fields": fields}
