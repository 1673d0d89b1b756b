"""The actions behind the app's buttons. Each returns `Done`, or the values for the template of its name.

An action that decides on something requires the `version` or `commit` that its page showed.
"""

from moorline.web.actions import memory, setup, work
from moorline.web.calls import by_name

ACTIONS = by_name(
    *(work.brief, work.start_run, work.plan, work.start_goal, work.follow_up, work.resume),
    *(work.cancel, work.merge, work.discard, work.learn, work.reverify),
    *(memory.approve, memory.guard_preview, memory.reject, memory.approve_many, memory.reject_many),
    *(memory.verify, memory.verify_all, memory.edit, memory.forget, memory.undo),
    *(setup.trust, setup.add_project, setup.remove_project, setup.update_shared),
    *(setup.draft_policy, setup.prune_baseline, setup.revoke_exception),
)
