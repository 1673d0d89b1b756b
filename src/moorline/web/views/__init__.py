"""The pages of the app. A view returns the values for the template of its name.

A page opens quickly at any size. Anything that needs every verdict, the import graph or git's history is a fragment,
which the page then asks for. The browser asks again every few seconds, so a view must change nothing that it shows.
"""

from moorline.project import Project
from moorline.web.calls import Values, by_name
from moorline.web.views import activity, memory, policy, review, work


def _frame_only(project: Project) -> Values:
    return {}


PAGES = by_name(
    *(work.room, work.runs, work.run, work.goal, review.review, review.batch),
    *(memory.memories, memory.memory, memory.graph, memory.usefulness, policy.rules),
    *(activity.activity, activity.sessions, activity.session),
)
PAGES |= dict.fromkeys(("architecture", "projects"), _frame_only)
FRAGMENTS = by_name(
    *(work.log, work.changes, work.file_diff, work.working, work.plans),
    *(review.inbox, review.waiting, review.proposal, review.guard_preview, review.stale_list, review.stale),
    *(memory.graph_drawing, policy.layers),
)
