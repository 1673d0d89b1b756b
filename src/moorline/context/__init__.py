"""Builds the context that agents are given, within a budget: for hooks, lifecycle calls and briefs.

- `lifecycle` and `briefing` are the services, and `event_handler` answers one event.
- `collect` finds what is relevant: `by_name` for a prompt, and `by_place` for the `lines` of a file.
- `items` words each thing as one line, and `render` fits the lines into a budget.
- `turn_end` decides whether an agent may stop, from its `evidence` and the requests in `reminder`.
- `session_state` remembers what a session already has.
"""
