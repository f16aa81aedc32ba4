import random
from datetime import UTC, datetime

from twisted.trial.unittest import SynchronousTestCase

from culture.backends.common.failures import (
    CREDIT_CURE,
    LOGIN_CURE,
    MAX_WAIT_SECONDS,
    classify_failure,
)
from culture.contracts.events import Outcome


def utc(*fields):
    return datetime(*fields, tzinfo=UTC).timestamp()


NOW = utc(2026, 12, 25, 18, 0)
RESETS = {
    f"Claude AI usage limit reached|{NOW + 60:.0f}": NOW + 60,
    f'{{"type":"usage_limit_reached","resets_at":{NOW + 90:.0f}}}': NOW + 90,
    "Rate limit reached for gpt-4.1. Please try again in 1.5s.": NOW + 1.5,
    "Rate limit reached. Please try again in 250ms.": NOW + 0.25,
    "Rate limit reached. Please try again in 6m10s.": NOW + 370,
    "You've hit your usage limit. Try again in 2 days 3 hours 1 minute.": NOW + 183660,
    "You have exhausted your capacity. Your quota will reset after 2h3m4s.": NOW + 7384,
    "You've hit your limit · resets 3pm (America/New_York)": utc(2026, 12, 25, 20, 0, 59),
    "5-hour limit reached ∙ resets 12:30am (UTC)": utc(2026, 12, 26, 0, 30, 59),
    "You've hit your weekly limit · resets Jan 2, 9am (UTC)": utc(2027, 1, 2, 9, 0, 59),
    "You've hit your usage limit. Try again at Dec 28th, 2026 3:45 PM.": (
        datetime(2026, 12, 28, 15, 45, 59).timestamp()
    ),
    "You've hit your limit · resets 3pm (Nowhere/Land)": None,
    "You've hit your limit · resets Feb 31, 3pm": None,
    "Usage limit reached. Try again in 900 days.": None,
    "You have reached your specified API usage limits. "
    "You will regain access on 2027-01-01 at 00:00 UTC.": utc(2027, 1, 1, 0, 0),
    "Usage limit reached. You will regain access on 2027-13-01 at 00:00 UTC.": None,
    "You exceeded your current quota, please check your plan and billing details. "
    "Please retry in 34s.": NOW + 34,
    "429 Too Many Requests": None,
}


class ClassificationTests(SynchronousTestCase):
    def test_a_usage_limit_gives_its_reset_time(self):
        for error, moment in RESETS.items():
            end = classify_failure(error, NOW)
            self.assertEqual(
                (end.outcome, end.retry_at, end.error), (Outcome.USAGE_LIMIT, moment, error)
            )

    def test_status_429_is_a_usage_limit_in_any_words(self):
        self.assertEqual(classify_failure("slow down", NOW, 429).outcome, Outcome.USAGE_LIMIT)

    def test_an_empty_account_or_the_wrong_plan_needs_a_person(self):
        for error, status in [
            ("insufficient_quota: You exceeded your current quota", 429),
            ("Quota exceeded. Check your plan and billing details.", 429),
            (
                "429 You exceeded your current quota, please check your plan and billing details",
                None,
            ),
            ("To use Codex with your ChatGPT plan, upgrade to Plus.", 429),
            ("API Error: Extra usage is required for long context requests", 429),
            ("Credit balance is too low", 400),
            ("Pay up.", 402),
        ]:
            end = classify_failure(error, NOW, status)
            self.assertEqual((end.outcome, end.cure), (Outcome.NEEDS_PERSON, CREDIT_CURE), error)

    def test_a_lost_login_needs_a_person(self):
        for error, status in [
            ("Go away.", 401),
            ("Go away.", 403),
            ("invalid x-api-key", None),
            ("API key not valid. Please pass a valid API key.", 400),
            ("unexpected status 401 Unauthorized: no", None),
            ("Your access token could not be refreshed. Please log out and sign in again.", None),
        ]:
            end = classify_failure(error, NOW, status)
            self.assertEqual((end.outcome, end.cure), (Outcome.NEEDS_PERSON, LOGIN_CURE), error)

    def test_an_overload_or_a_network_fault_should_pass(self):
        for error, status in [
            ("Oops.", 500),
            ("Oops.", 529),
            ("API Error: 503 no", None),
            ("Overloaded", None),
            ("Selected model is at capacity. Please try a different model.", None),
            ("stream disconnected before completion: error sending request for url", None),
            ("API Error: Unable to connect to API (ECONNREFUSED)", None),
        ]:
            self.assertEqual(
                classify_failure(error, NOW, status).outcome, Outcome.UNAVAILABLE, error
            )

    def test_status_413_is_a_full_context_in_any_words(self):
        self.assertEqual(classify_failure("no", NOW, 413).outcome, Outcome.CONTEXT_FULL)

    def test_refused_content_fails_only_its_own_request(self):
        end = classify_failure("Your input was flagged by moderation.", NOW, 403)
        self.assertEqual(end.outcome, Outcome.FAILED)

    def test_a_full_context_is_recognised(self):
        for error in [
            "prompt is too long: 210000 tokens > 200000 maximum",
            "This model's maximum context length is 128000 tokens.",
            "Your input exceeds the context window of this model.",
            "The input token count (1200000) exceeds the maximum number of tokens allowed",
            "Conversation history too large to compact - exceeds model context limit",
            "Request too large (max 32MB). Please compact the conversation.",
            "prompt token count of 130000 exceeds the limit of 128000",
        ]:
            self.assertEqual(classify_failure(error, NOW, 400).outcome, Outcome.CONTEXT_FULL, error)

    def test_anything_else_is_a_failure(self):
        for error in ["no such file: report429.txt", "line 500 is wrong", "API Error: 400 no", ""]:
            self.assertEqual(classify_failure(error, NOW).outcome, Outcome.FAILED, error)

    def test_mangled_errors_give_a_plausible_time_or_none(self):
        chance = random.Random(1)
        for _ in range(3000):
            letters = list(chance.choice(list(RESETS)))
            for _ in range(3):
                letters[chance.randrange(len(letters))] = chance.choice("0123456789/:. ms")
            moment = classify_failure("".join(letters), NOW, 429).retry_at
            self.assertTrue(moment is None or NOW <= moment <= NOW + MAX_WAIT_SECONDS, letters)
