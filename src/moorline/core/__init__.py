"""Holds what every operation needs: the workspace, settings, the actor, the audit log and plugins."""
