"""Rules tell agents how to work, and guards enforce them.

A guard is applied by `active.py` before an agent's tool runs, by `diff_check.py` to a change, or by both.
Both ask `matching.py`, so that they agree. `requirements.py` decides whether a required change was made.
The guards that every project has are in `defaults.py`.

To add a kind of guard:

1. Add its field to `Guard`, and its reader to `_GUARD_READERS`, in `rule.py`. A teammate on an older
   version must be told to upgrade: `_UPGRADE_KEY` and `_FIELDS_SINCE_0_3` there do that for version 0.3.
2. Decide what breaks it in `matching.py`, and call that from `active.py` and `diff_check.py`. Handle it in
   `gate/previews.py` too, so that the inbox shows what it would match.
3. Add its argument to `Rules.add`, its option to `cli/rules.py` and `cli/guard_review.py`, and its row
   to `docs/rules.md`.
"""
