from shop.limits import MAX_TRIES


def post(event):
    return event.url.startswith("https")


def deliver(event):
    for attempt in range(MAX_TRIES):
        if post(event):
            return attempt
    return None


def sign(payload):
    return hash(payload)
