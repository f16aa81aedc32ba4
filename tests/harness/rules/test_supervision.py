from random import Random

from twisted.trial.unittest import SynchronousTestCase

from culture.config.daemon import Supervisor
from culture.harness.oversight.supervision import Concern, Response, Watch, parse_verdict

DRIFT = Concern("drifting", "Go back.")


class VerdictTests(SynchronousTestCase):
    def test_verdicts_as_models_write_them(self):
        for text in ("OK", "**OK**", "OK. All is well."):
            self.assertIsNone(parse_verdict(text))
        for text in ("DRIFT: Go back.", "**DRIFTING** - Go\nback."):
            self.assertEqual(parse_verdict(text), DRIFT)

    def test_anything_else_is_no_verdict(self):
        for text in ("", "OKAPI", "DRIFT", "I see no DRIFT: fine"):
            self.assertRaises(ValueError, parse_verdict, text)

    def test_advice_is_always_one_bounded_line(self):
        random = Random(1)
        for _ in range(300):
            noise = "".join(random.choices("ab :\n\r*é\0", k=random.randrange(3000)))
            advice = parse_verdict(f"STALL: x{noise}").advice
            self.assertLessEqual(len(advice), 1000)
            self.assertEqual(len(advice.splitlines()), 1)


class WatchTests(SynchronousTestCase):
    def test_the_model_is_asked_every_few_steps_about_a_bounded_window(self):
        watch = Watch(Supervisor(window_size=3, eval_interval=4))
        watch.turn_began("the task")
        questions = []
        for step in range(8):
            watch.called(f"step{step}", "fine", False)
            questions.append(watch.question())
        self.assertEqual([bool(each) for each in questions], [False, False, False, True] * 2)
        self.assertIn("the task", questions[7])
        self.assertEqual([f"step{n}" in questions[7] for n in (4, 5, 6, 7)], [False, *[True] * 3])

    def test_a_failing_test_between_edits_is_no_spiral(self):
        watch = Watch(Supervisor())
        for _ in range(10):
            self.assertIsNone(watch.called("make test", "1 failed", True))
            self.assertIsNone(watch.called("edit x.py", "", False))

    def test_two_whispers_then_one_escalation(self):
        watch = Watch(Supervisor())
        self.assertEqual(
            [watch.judged(DRIFT).name for _ in range(5)],
            ["WHISPER", "WHISPER", "ESCALATE", "NOTHING", "NOTHING"],
        )

    def test_a_good_verdict_starts_the_count_again(self):
        watch = Watch(Supervisor())
        for concern in (DRIFT, DRIFT, None, DRIFT):
            watch.judged(concern)
        self.assertIs(watch.judged(DRIFT), Response.WHISPER)

    def test_a_good_verdict_does_not_excuse_a_call_that_is_still_failing(self):
        watch = Watch(Supervisor())
        responses = []
        for _ in range(9):
            if concern := watch.called("make", "no", True):
                responses.append(watch.judged(concern).name)
                watch.judged(None)
            self.assertIsNone(watch.question())
        self.assertEqual(responses, ["WHISPER", "WHISPER", "ESCALATE"])
