"""A task on its way from the backlog to the branch."""

from dataclasses import replace

from culture.protocol.extensions import JOB
from culture.protocol.steps import StepKind
from culture.protocol.tasks import Cause, Check, CheckOutcome, Evidence, JobKind, TaskState
from culture.protocol.work import Reason, Spending, State, StepReport
from culture.server.core.tasks import MAX_TRIES
from culture.server.tasks.dispatch import REASON_SECONDS, REST_SECONDS, UNHEARD_SECONDS
from culture.server.tasks.workforce import ABSENCE_SECONDS
from tests.server.tasks.case import CHANNEL, REPOSITORY, WORKPLACE, TasksCase
from tests.server.work.case import STATUS, rows_in

WORK, REVIEW, LAND, WITHDRAW, ACCEPT, CANCEL = JobKind


class DispatchTests(TasksCase):
    def test_a_task_goes_to_a_free_agent_and_ends_accepted(self):
        self.ada.take()
        self.add()
        [heard] = [each for each in self.ada.take() if JOB in each.tags]
        self.assertEqual(heard.params[1], "[thread:task-1] spark-ada works on task 1: Fix the cart")
        msgid = self.job(WORK, agent="spark-ada", repository=REPOSITORY, owner="spark-ori")
        self.progress(msgid, spent=Spending(1, 10))
        self.outcome(msgid, 1, TaskState.CHECKING)
        self.assertTask(1, "checking", attempts=1, agent="spark-ada")
        self.assertEqual(self.task()["spent"]["input_tokens"], 10)
        self.land(has_diff=True)
        self.assertTask(1, "ready", diff={"agent": "spark-ada", "msgid": msgid})
        self.assertEqual(self.act("accept")[0]["pending"], "accept")
        self.outcome(self.job(ACCEPT), 1, TaskState.ACCEPTED)
        self.assertTask(1, "accepted", pending=None, may=[])

    def test_an_agent_holds_no_more_than_its_parallel_tasks(self):
        self.report(replace(WORKPLACE, parallel_tasks=2))
        for _ in range(3):
            self.add()
        self.assertTask(3, "queued")
        self.land(2)
        self.job(WORK, 3)

    def test_it_goes_only_to_an_agent_of_its_repository_and_its_owner(self):
        self.hire(repository="/src/other")
        self.report(replace(WORKPLACE, parallel_tasks=0))
        self.add()
        self.report(replace(STATUS, owners=("spark-bob",)))
        self.report(WORKPLACE)
        self.assertEqual(self.lines_with_jobs(), [])
        self.assertIn("has spark-ori as an owner", self.task()["detail"])

    def test_a_task_that_waits_says_why(self):
        self.ada.send("QUIT")
        self.add()
        self.assertTask(1, "queued", cause="no_agent", detail="No agent of /src/shop is online.")
        self.add(to="ada", repository=None)
        self.assertTask(2, "queued", repository=REPOSITORY, detail="spark-ada is offline.")

    def test_failed_checks_use_up_its_attempts_and_retry_renews_them(self):
        self.hire()
        self.add()
        for attempt in (1, 2, 3):
            msgid = self.job(WORK, attempt=attempt, agent="spark-ada")
            for _ in "twice":
                self.outcome(msgid, 1, TaskState.QUEUED, Cause.CHECK_FAILED)
        self.assertTask(1, "failed", cause="check_failed", attempts=3)
        self.act("retry", 1)
        self.job(WORK, attempt=1, previous=msgid, cause="check_failed")

    def test_the_reason_for_which_a_request_ends_decides_the_cost(self):
        self.add()
        self.progress(self.job(), State.INTERRUPTED, reason=Reason.CRASHED)
        self.progress(self.job(attempt=2), State.INTERRUPTED, reason=Reason.AGENT_STOPPED)
        self.network.advance(REASON_SECONDS)
        self.progress(self.job(attempt=2), State.REFUSED, reason=Reason.BUDGET)
        self.network.advance(REST_SECONDS - 1)
        self.assertTask(1, "queued")
        self.network.advance(1)
        self.progress(self.job(attempt=2), State.CANCELLED, reason=Reason.STOPPED)
        self.assertTask(1, "failed", cause="stopped")

    def test_a_job_that_was_never_heard_is_given_again(self):
        self.add()
        first = self.job()
        self.network.advance(UNHEARD_SECONDS)
        self.assertEqual(self.claim(first), "WITHDRAWN")
        self.assertEqual(self.claim(self.job(attempt=2)), "CLAIMED")

    def test_a_crash_after_the_grant_is_followed_by_no_model(self):
        self.add()
        self.claim(self.job(), "LAND")
        self.progress(self.job(), State.INTERRUPTED, reason=Reason.CRASHED)
        self.network.advance(10)
        self.land(kind=LAND)
        self.assertTask(1, "ready", attempts=1)

    def test_another_agent_cannot_claim_or_report_a_job(self):
        self.add()
        lin = self.hire()
        self.assertEqual(self.claim(self.job(), agent=lin), "WITHDRAWN")
        self.outcome(self.job(), 1, TaskState.READY, agent=lin)
        self.assertTask(1, "working")
        self.assertEqual(self.claim(self.say(self.ori, "#general"), "LAND"), "WITHDRAWN")

    def test_a_job_outlasts_a_restart(self):
        self.add()
        self.add()
        msgid = self.job()
        self.restart()
        self.ori, self.ada = self.person("ori"), self.hire("ada")
        self.assertEqual(self.land(), msgid)
        self.job(WORK, 2)

    def test_a_job_and_its_line_are_stored_together_or_not_at_all(self):
        self.add()
        self.add()
        self.chat.database.query(
            "CREATE TRIGGER full BEFORE INSERT ON jobs BEGIN SELECT raise(ABORT, 'full'); END"
        )
        self.land()
        self.job(WORK, 1)
        self.assertTask(2, "queued")
        self.chat.database.query("DROP TRIGGER full")
        self.network.advance(5)
        self.job(WORK, 2)

    def test_subscribers_who_are_owners_get_each_row(self):
        for client in self.bob, self.ori:
            client.ask("SUBSCRIBE WORK")
        self.add()
        self.ori.take()
        self.outcome(self.job(), 1, TaskState.BLOCKED, Cause.QUESTION, detail="Which cart?")
        self.assertEqual(rows_in(self.ori.take(), "TASK")[-1]["detail"], "Which cart?")
        self.assertEqual(rows_in(self.bob.take(), "TASK"), [])


class HandOverTests(TasksCase):
    def test_a_held_job_goes_to_a_free_agent_and_can_no_longer_land(self):
        self.add()
        first = self.job()
        self.report(StepReport(first, 1, 1, StepKind.REMARK, text="Half done"))
        self.progress(first, State.WAITING, reason=Reason.USAGE_LIMIT)
        self.assertEqual(self.job(), first)
        lin = self.hire()
        self.job(agent="spark-lin", cause="handed_over", previous=first, attempt=1)
        self.assertEqual(self.lines_with_jobs()[-2][1].cancels, first)
        self.assertEqual(self.claim(first, "LAND"), "WITHDRAWN")
        steps = f"STEPS agent=ada msgid={first}"
        self.assertEqual(self.rows(lin, steps)[0]["text"], "Half done")
        self.add()
        self.assertTask(2, "queued")
        self.land(agent=lin)
        self.assertTask(1, "ready", agents=["spark-ada", "spark-lin"])
        self.assertAnswer(lin, steps, "FAIL", "STEPS", "NO_RECORD")

    def test_an_agent_that_slept_gets_work_as_soon_as_it_is_woken(self):
        self.add()
        self.report(replace(WORKPLACE, parallel_tasks=0))
        self.progress(self.job(), State.QUEUED, reason=Reason.ASLEEP)
        self.hire()
        self.job(agent="spark-lin")
        self.add()
        self.report(WORKPLACE)
        self.job(WORK, 2, agent="spark-ada")

    def hand_over_at_a_limit(self, seconds, status_shows_it):
        """Task 2 then waits, since the other agent has task 1."""
        self.add()
        first, until = self.job(), self.network.clock.seconds() + seconds
        if status_shows_it:
            self.report(replace(STATUS, reason=Reason.USAGE_LIMIT, until=until))
        self.progress(first, State.WAITING, reason=Reason.USAGE_LIMIT, held_until=until)
        lin = self.hire()
        self.progress(self.job(agent="spark-lin"), agent=lin)
        self.progress(first, State.CANCELLED, reason=Reason.WITHDRAWN)
        self.report(STATUS)
        self.add()

    def check_it_rests_until_its_limit_ends(self, status_shows_it):
        self.hand_over_at_a_limit(2 * REST_SECONDS, status_shows_it)
        for _ in range(2 * REST_SECONDS // 20):
            self.assertTask(2, "queued")
            self.ada.ask("PING here")
            self.network.advance(20)
        self.job(WORK, 2, agent="spark-ada")

    def test_a_limit_outlasts_the_job_that_met_it(self):
        self.check_it_rests_until_its_limit_ends(status_shows_it=True)

    def test_a_limit_counts_even_if_no_status_has_shown_it(self):
        self.check_it_rests_until_its_limit_ends(status_shows_it=False)

    def test_an_agent_that_offers_itself_again_is_tried_before_its_limit_ends(self):
        self.hand_over_at_a_limit(3600, status_shows_it=True)
        self.assertTask(2, "queued")
        self.report(WORKPLACE)
        self.job(WORK, 2, agent="spark-ada")

    def test_an_absent_agent_keeps_its_job_for_a_minute(self):
        self.add()
        self.hire()
        self.ada.send("QUIT")
        self.network.advance(ABSENCE_SECONDS - 1)
        self.job(agent="spark-ada")
        self.network.advance(1)
        self.job(agent="spark-lin")

    def test_a_task_for_one_agent_stays_with_it(self):
        self.add(to="ada")
        self.hire()
        self.ada.send("QUIT")
        self.network.advance(10 * ABSENCE_SECONDS)
        self.job(agent="spark-ada")


class ReviewTests(TasksCase):
    def setUp(self):
        super().setUp()
        self.report(replace(WORKPLACE, reviewer="lin"))
        self.add()
        self.outcome(self.job(), 1, TaskState.IN_REVIEW)

    def test_it_lands_only_after_the_reviewer_accepts(self):
        self.assertIn("spark-lin is unknown", self.task()["detail"])
        lin = self.hire(repository="", parallel_tasks=0)
        review = self.job(REVIEW, agent="spark-lin")
        self.assertEqual(self.claim(review, "LAND", lin), "WITHDRAWN")
        self.outcome(review, 1, TaskState.QUEUED, Cause.CHANGES_ASKED, lin, detail="No tests")
        self.assertEqual(self.task()["review"]["comment"], "No tests")
        self.outcome(self.job(WORK, attempt=2), 1, TaskState.IN_REVIEW)
        self.outcome(self.job(REVIEW), 1, TaskState.CHECKING, agent=lin, detail="Good")
        self.land(kind=LAND)
        review = {"by": "spark-lin", "verdict": "accepted", "comment": "Good"}
        self.assertTask(1, "ready", review=review)

    def test_a_review_with_no_verdict_is_never_an_acceptance(self):
        lin = self.hire()
        for _ in range(MAX_TRIES):
            self.progress(self.job(REVIEW), State.DONE, lin)
            self.network.advance(REASON_SECONDS + 60)
        self.assertTask(1, "failed", review=None)
        self.assertEqual(len(self.lines_with_jobs()), 1 + MAX_TRIES)

    def test_a_row_fits_in_a_line_whatever_was_reported(self):
        lin = self.hire()
        self.outcome(self.job(REVIEW), 1, TaskState.QUEUED, "changes_asked", lin, detail=";" * 1800)
        evidence = Evidence(check=Check(CheckOutcome.FAILED, output="x" * 3000 + "end"))
        self.outcome(self.job(), 1, TaskState.FAILED, detail="y" * 400, evidence=evidence)
        self.assertLess(len(self.ori.ask("TASKS")[0].encode()), 8191)
        self.assertTrue(self.task()["evidence"]["check"]["output"].endswith("end"))


class DependencyTests(TasksCase):
    def test_a_failed_dependency_blocks_until_it_is_retried(self):
        self.hire()
        self.add()
        self.add(after=[1])
        self.add(after=[2])
        self.assertTask(2, "queued", cause="after")
        self.act("stop", 1)
        self.assertTask(3, "blocked", cause="dependency")
        self.assertIn("Retry that one", self.act("retry", 2))
        self.act("retry", 1)
        self.assertTask(3, "queued", cause="after")
        self.land(1)
        self.job(WORK, 2, after=(1,))

    def test_a_cycle_or_an_unknown_number_is_refused(self):
        for after, why in ((1, "cycle"), (7, "no task 7")):
            self.assertIn(why, self.ask("ADD", text="x", to="ada", after=[after]))
        self.assertEqual(self.add(), 1)


class BranchTests(TasksCase):
    def setUp(self):
        super().setUp()
        for after in ([], [1], []):
            self.land(self.add(after=after))

    def test_drop_takes_those_that_come_after_it(self):
        self.add(after=[2], to="ada")
        running = self.job(WORK, 4)
        self.assertEqual([row["number"] for row in self.act("drop", 1)], [1, 2, 4])
        self.assertEqual(self.claim(running, "LAND"), "WITHDRAWN")
        msgid = self.job(WITHDRAW, 1, 2, 4, drop=True)
        self.outcome(msgid, 3, TaskState.READY, evidence=Evidence("new"))
        for number in (1, 2, 4):
            self.outcome(msgid, number, TaskState.DROPPED)
        self.assertTask(2, "dropped")
        self.assertEqual(self.task(3)["evidence"]["commit"], "new")
        self.act("retry", 2)
        self.assertTask(2, "blocked", cause="dependency")

    def test_a_note_takes_it_off_the_branch_and_its_dependents_land_again(self):
        self.say(self.ori, CHANNEL, "[thread:task-1] Use cents")
        msgid = self.job(WITHDRAW, 1, 2, drop=False)
        for number in (1, 2):
            self.outcome(msgid, number, TaskState.QUEUED, Cause.REOPENED)
        self.progress(msgid, State.DONE)
        self.job(WORK, cause="reopened")
        self.land(1)
        self.land(2, LAND)

    def test_one_that_is_pushed_off_is_worked_on_again(self):
        self.act("drop", 2)
        self.outcome(self.job(WITHDRAW, 2), 3, TaskState.QUEUED, Cause.CONFLICT)
        self.job(WORK, 3, attempt=2, cause="conflict")

    def test_a_repository_has_one_branch_job_at_a_time(self):
        self.act("drop", 3)
        msgid = self.job(WITHDRAW, 3)
        self.hire()
        self.act("accept")
        self.outcome(self.job(WITHDRAW, 3), 3, TaskState.DROPPED)
        self.progress(msgid, State.DONE)
        self.job(ACCEPT, 1, 2)

    def test_an_accept_can_be_refused(self):
        self.assertIn("Accept both", self.act("accept", 2))
        self.act("accept", 3)
        self.assertIn("too late", self.act("drop", 3))
        self.outcome(self.job(ACCEPT, 3), 3, TaskState.READY, Cause.IN_THE_WAY, detail="cart.py")
        self.assertTask(3, "ready", pending=None, cause="in_the_way", detail="cart.py")

    def test_a_refusal_lasts_until_a_later_drop_ends(self):
        self.act("accept")
        msgid = self.job(ACCEPT, 1, 2, 3)
        for number in (1, 2, 3):
            self.outcome(msgid, number, TaskState.READY, Cause.IN_THE_WAY, detail="cart.py")
        self.progress(msgid, State.DONE)
        self.act("drop", 3)
        msgid = self.job(WITHDRAW, 3)
        self.assertTask(1, "ready", cause="in_the_way")
        self.outcome(msgid, 3, TaskState.DROPPED)
        self.progress(msgid, State.DONE)
        self.assertTask(1, "ready", cause="", detail="")

    def test_a_task_that_never_landed_is_dropped_even_if_the_repository_is_gone(self):
        self.act("drop", self.add())
        self.outcome(self.job(WITHDRAW, 4), 4, TaskState.BLOCKED, Cause.REPOSITORY)
        self.assertTask(4, "dropped")

    def test_a_drop_that_keeps_failing_is_given_up_and_says_so(self):
        self.act("drop", 3)
        for _ in range(MAX_TRIES):
            self.progress(self.job(WITHDRAW, 3), State.FAILED, reason="error", detail="No room.")
            self.network.advance(60)
        self.assertTask(3, "blocked", detail="It could not be taken off the branch. No room.")
