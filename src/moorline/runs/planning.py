"""Has an agent draft a goal's plan, in a checkout that is then thrown away."""

import tomlkit

from moorline.base.errors import Broken, Refused
from moorline.base.redaction import redact
from moorline.runs.executors import run_agent
from moorline.runs.plans import EXAMPLE, parse_plan, read_plan
from moorline.runs.process import Reporter
from moorline.runs.records import Goal, first_line
from moorline.runs.settings import agent_named
from moorline.runs.worktrees import clean_checkout
from moorline.services import Services

PLAN_FILE = "moorline-plan.toml"
_PLANNING = f"""\
# How to finish

Do not do the work. Read the code, split the goal into tasks for separate agents, and write the plan to
{PLAN_FILE} in this folder. Each task must pass the project's checks by itself. Tasks whose scopes do not
overlap run at the same time, so keep scopes narrow, and include each task's tests. The format:

{EXAMPLE}"""


def draft_plan(services: Services, goal: Goal, reporter: Reporter) -> str:
    """Return the text of a valid plan for the goal's intent. The planner is told what was wrong with each try."""
    settings = services.settings
    planner = agent_named(settings, goal.planner)
    problem = ""
    with clean_checkout(services.workspace, goal.id, goal.base) as checkout:
        with services.open_checkout(checkout.path, agent=planner.name) as project:
            checks = settings.lookup("run.checks").value
            brief = project.briefing.brief(goal.intent, checks=checks, origin=services.briefing).text
        for _attempt in range(max(1, settings.get("run.attempts"))):
            reporter.say("stage", f"{planner.name} is drafting a plan.")
            sections = [f"# Goal\n\n{goal.intent}", brief, _PLANNING, problem and f"# Fix this\n\n{problem}"]
            prompt = "\n\n".join(filter(None, sections))
            failure, _cost = run_agent(
                planner, checkout.path, prompt, [], settings.get("run.timeout"), reporter
            )
            try:
                text = None if failure else read_plan(checkout.path / PLAN_FILE)
                if text is None:
                    raise Broken(failure.detail if failure else f"It wrote no {PLAN_FILE}.")
                text = _with_defaults(redact(text), goal.intent, planner.name)
                parse_plan(text, PLAN_FILE)
            except Refused as refusal:
                problem = str(refusal)
                reporter.say("check", f"FAILED {first_line(problem)}")
                continue
            return text
    raise Refused(
        f"{planner.name} drafted no usable plan. {first_line(problem)} Try again, or write one yourself."
    )


def _with_defaults(text: str, intent: str, agent: str) -> str:
    """Validate an agent's plan, then set its intent to the user's own words and its default agent."""
    parse_plan(text, PLAN_FILE)
    document = tomlkit.parse(text)
    document.update(intent=intent, agent=agent)
    return tomlkit.dumps(document)
