"""The one builder of budgeted context, for hooks, lifecycle calls and briefs."""
