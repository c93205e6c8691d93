"""The ways in which Matchday says no. Each has a stable code and a sentence naming the cause."""


class MatchdayError(Exception):
    """An expected failure. The CLI prints `detail`; the API renders a problem with `status`."""

    status = 500

    def __init__(self, code: str, detail: str) -> None:
        super().__init__(code, detail)
        self.code = code
        self.detail = detail

    def __str__(self) -> str:
        return self.detail


class Malformed(MatchdayError):
    """The request could not be read."""

    status = 400


class Unauthenticated(MatchdayError):
    """The caller has not shown who they are."""

    status = 401


class Forbidden(MatchdayError):
    """The caller is known, and may not do this."""

    status = 403


class NotFound(MatchdayError):
    """The thing named does not exist, or is not the caller's to see."""

    status = 404


class Conflict(MatchdayError):
    """The request makes sense, but the present state rules it out."""

    status = 409


class TooLarge(MatchdayError):
    """The input is past a stated limit."""

    status = 413


class Invalid(MatchdayError):
    """The input breaks a rule, whatever the state."""

    status = 422


class Throttled(MatchdayError):
    """This caller is asking too often, and may try again shortly."""

    status = 429


class Unavailable(MatchdayError):
    """A passing failure. The same request, with the same key, is safe to send again."""

    status = 503


class Breach(MatchdayError):
    """Stored data contradicts a promise. Work stops until a person has looked."""
