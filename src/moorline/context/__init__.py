"""Builds the context that agents are given, within a budget: for hooks, lifecycle calls and briefs.

`collect` finds what is relevant, `items` words each thing as one line, `render` fits the lines into a
budget, and `session_state` remembers what a session already has. `lifecycle` and `briefing` are the services.
"""
