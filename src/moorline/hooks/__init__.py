"""`moorline-hook`, the program that agent clients run at each event.

`main`, `handover` and `protocol` are the thin client, and import next to nothing. `listener` is the server's
side, `in_process` is the fallback, and both call `answering`.
"""
