"""Rules tell agents how to work, and guards enforce them.

A guard is applied twice: by `active.py` before an agent's tool runs, and by `diff_check.py` to a change.
Both ask `matching.py`, so that they agree. The guards that every project has are in `defaults.py`.

To add a kind of guard:

1. Add its field to `Guard`, and its reader to `_GUARD_READERS`, in `rule.py`. Mark it there as
   needing a new version, so that a teammate on an older one is told to upgrade.
2. Decide what breaks it in `matching.py`, and call that from `active.py` and `diff_check.py`.
3. Add its argument to `Rules.add`, its option to `cli/rules.py` and `cli/guard_review.py`, and its row
   to `docs/rules.md`.
"""
