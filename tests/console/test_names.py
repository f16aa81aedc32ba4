"""The page and the Python call tags and states by the same names."""

import re

from twisted.trial.unittest import SynchronousTestCase

from culture.console.resources import PAGE
from culture.protocol import extensions, steps, tasks, threads, work

TAGS = vars(extensions) | {"THREAD": threads.THREAD, "THREAD_CLOSED": threads.CLOSED}
STATES = {
    "RequestKind": work.Kind,
    "RequestState": work.State,
    "Reason": work.Reason,
    "Verdict": work.Verdict,
    "Activity": work.Activity,
    "StepKind": steps.StepKind,
    "StepState": steps.StepState,
    "Progress": steps.Progress,
    "TaskState": tasks.TaskState,
    "Cause": tasks.Cause,
    "CheckOutcome": tasks.CheckOutcome,
}


class NameTests(SynchronousTestCase):
    def test_each_tag_has_the_value_that_python_gives_it(self):
        source = (PAGE / "irc/tags.js").read_text()
        tags = dict(re.findall(r'^export const (\w+) = "(.+)";$', source, re.MULTILINE))
        self.assertEqual(len(tags), source.count("export "))
        self.assertEqual(tags, {name: TAGS.get(name) for name in tags})

    def test_no_other_module_spells_out_a_tag_of_ours(self):
        ours = re.compile(r"""["'`]\+?(culture\.dev|agentirc\.io)/""")
        spelling = [path.name for path in PAGE.rglob("*.js") if ours.search(path.read_text())]
        self.assertEqual(spelling, ["tags.js"])

    def test_each_type_of_state_has_all_of_pythons_words_and_no_other(self):
        types = re.findall(r"@typedef \{(.+?)\} (\w+)", (PAGE / "model/names.js").read_text(), re.S)
        self.assertEqual(
            {name: set(re.findall(r'"(\w+)"', union)) for union, name in types},
            {name: {word.value for word in words} for name, words in STATES.items()},
        )

    def test_the_same_requests_are_open(self):
        [listed] = re.findall(r"const isOpen = .*\[(.+)\]", (PAGE / "model/rows.js").read_text())
        self.assertEqual(re.findall(r'"(\w+)"', listed), list(work.OPEN_STATES))
