: "${TRIES:=3}"
retry() { seq "$TRIES"; }
