// The server's names for states, as types: tsc refuses a comparison with any other word.
// tests/console/test_names.py holds them equal to those in culture/protocol.

/**
 * @typedef {"mention" | "dm" | "poll" | "task"} RequestKind
 * @typedef {"queued" | "working" | "waiting" | "done" | "failed" | "cancelled" | "interrupted"
 *   | "refused"} RequestState
 * @typedef {"behind" | "asleep" | "backend" | "compacting" | "directory" | "attached" | "storage"
 *   | "provider_down" | "usage_limit" | "needs_person" | "approval" | "answer" | "not_allowed"
 *   | "queue_full" | "budget" | "loop" | "deadlock" | "stopped" | "withdrawn" | "timed_out"
 *   | "error" | "crashed" | "agent_stopped" | "nothing_to_say" | "merged" | "undelivered"} Reason
 * @typedef {"open" | "approved" | "denied" | "expired" | "withdrawn"} Verdict
 * @typedef {"working" | "waiting" | "broken" | "sleeping" | "starting" | "idle"
 *   | "resting"} Activity
 * @typedef {"remark" | "plan" | "tool" | "approval" | "whisper" | "steering" | "spending"
 *   | "changes" | "undo" | "omitted"} StepKind
 * @typedef {"running" | "done" | "failed" | "denied" | "cut_off"} StepState
 * @typedef {"pending" | "in_progress" | "completed"} Progress
 * @typedef {"queued" | "working" | "checking" | "in_review" | "ready" | "accepted" | "dropped"
 *   | "blocked" | "failed"} TaskState
 * @typedef {"after" | "no_agent" | "check_failed" | "conflict" | "changes_asked" | "crashed"
 *   | "timed_out" | "error" | "handed_over" | "reopened" | "question" | "approval" | "needs_person"
 *   | "dependency" | "base_fails" | "setup_fails" | "repository" | "stopped" | "no_change"
 *   | "in_the_way"} Cause
 * @typedef {"passed" | "failed" | "timed_out" | "unchecked"} CheckOutcome
 */

export {};
