"""What every fuzz target has."""

from contextlib import contextmanager

from twisted.logger import LogLevel, formatEvent, globalLogPublisher

from tests.fuzz.mutations import change_words


@contextmanager
def no_logged_faults():
    """A fault that the product catches and logs is a finding too."""
    logged = []
    globalLogPublisher.addObserver(logged.append)
    try:
        yield
    finally:
        globalLogPublisher.removeObserver(logged.append)
    for event in logged:
        if "log_failure" in event:
            event["log_failure"].raiseException()
        assert event["log_level"] < LogLevel.error, formatEvent(event)


class Target:
    """Mixed into a test case, which is its fixture. ``feed`` raises if the property is broken."""

    mutate = staticmethod(change_words)
    # A fixture that keeps state is made anew after this many inputs, before it grows slow.
    lifetime = 10**9

    def seeds(self):
        """Inputs, as text."""
        raise NotImplementedError

    def feed(self, data):
        raise NotImplementedError

    def check(self, data):
        with no_logged_faults():
            self.feed(data)

    def test_its_seeds_keep_the_property(self):
        seeds = self.seeds()
        self.assertTrue(seeds)
        for seed in seeds:
            self.check(seed.encode())


def text_of(data):
    return data.decode(errors="replace")
