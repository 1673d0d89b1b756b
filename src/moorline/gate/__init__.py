"""The check of a change, and the decision made before an agent's tool runs."""
