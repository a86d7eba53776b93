"""The operators. `invoke` queues a background job and returns; `execute`, which scripts call, blocks."""

from typing import Callable

from bpy.types import Context, Event, Operator

from . import jobs, results, selection
from .checking import CheckResult
from .export_losses import get_shape_keys
from .finding import CheckError


class JobOperator:
    create_job: Callable[[Context, CheckResult], jobs.Job[str]]
    progress_text: str

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Select a mesh that has shape keys")  # type: ignore[attr-defined]
        return any(get_shape_keys(obj) for obj in context.selected_objects)

    def invoke(self, context: Context, _event: Event) -> set[str]:
        if jobs.is_busy():
            return {"CANCELLED"}
        jobs.submit(_run_and_publish(type(self), context, []))
        jobs.poll()  # while the context is still that of the button
        return {"FINISHED"}

    def execute(self: Operator, context: Context) -> set[str]:
        failures: list[str] = []
        jobs.submit(_run_and_publish(type(self), context, failures))
        jobs.wait_for_all()
        self.report({"ERROR" if failures else "INFO"}, context.window_manager.morphlint.summary)
        return {"CANCELLED" if failures else "FINISHED"}


def _run_and_publish(operator: type[JobOperator], context: Context, failures: list[str]) -> jobs.Job[None]:
    result = CheckResult()
    results.set_summary(operator.progress_text)
    try:
        summary = yield from operator.create_job(context, result)
    except CheckError as error:
        summary = str(error)
        failures.append(summary)
    results.publish(result, summary)


class MORPHLINT_OT_check(JobOperator, Operator):
    """Export the selection to a temporary file with your glTF settings, and check its shape keys"""

    bl_idname = "morphlint.check"
    bl_label = "Check Selection"
    create_job, progress_text = selection.check_selection, "Checking…"


class MORPHLINT_OT_lock(JobOperator, Operator):
    """Record the selection's shape keys and slider ranges as good. Your edits to the contract are kept"""

    bl_idname = "morphlint.lock"
    bl_label = "Lock Contract"
    create_job, progress_text = selection.lock_contract, "Locking…"


class MORPHLINT_OT_report(JobOperator, Operator):
    """Show the last check's findings on the exported model, in your browser"""

    bl_idname = "morphlint.report"
    bl_label = "Open 3D Report"
    create_job, progress_text = selection.open_report, "Writing the report…"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(results.get_last_arguments()) or super().poll(context)


class MORPHLINT_OT_cancel(Operator):
    """Stop the check"""

    bl_idname = "morphlint.cancel"
    bl_label = "Cancel"
    bl_options = {"INTERNAL"}

    def execute(self, _context: Context) -> set[str]:
        jobs.cancel()
        results.publish(CheckResult(), "Cancelled")
        return {"FINISHED"}


class MORPHLINT_OT_wait(Operator):
    """Finish the checks under way. A script calls this after an export, since no timer runs meanwhile"""

    bl_idname = "morphlint.wait"
    bl_label = "Wait for Checks"
    bl_options = {"INTERNAL"}

    def execute(self, _context: Context) -> set[str]:
        jobs.wait_for_all()
        return {"FINISHED"}


OPERATORS = (MORPHLINT_OT_check, MORPHLINT_OT_lock, MORPHLINT_OT_report, MORPHLINT_OT_cancel,
             MORPHLINT_OT_wait)
