"""The record of what happened: sessions, failures, imported episodes, and advisory locks."""
