"""The runs of a conversation, as one thread."""

from toolreel.errors import ToolreelError
from toolreel_analysis.browse import runs
from toolreel_analysis.browse.reading import read_runs
from toolreel_dashboard.site import Site
from toolreel_dashboard.ui import url
from toolreel_dashboard.ui.html import show


def draw(site: Site) -> None:
    conversation_id = url.get("id") or ""
    listing = runs.conversation_runs(site.traces, conversation_id, page=url.number("page") or 1)
    if not listing.rows:
        raise ToolreelError(f"There is no conversation {conversation_id!r} in this store. It may have been pruned.")
    readings = read_runs(site.traces, [run["run_id"] for run in listing.rows])
    show("conversation", conversation_id=conversation_id, listing=listing, readings=readings)
