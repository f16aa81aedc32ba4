"""What is committed from a checkout, and what becomes of the checkout."""

import shutil
import subprocess
import threading

from culture.harness.work.git import GitError
from culture.harness.work.tasks import clean_up, working_tree
from culture.harness.work.tasks.records import Obstacle
from tests.harness.work.repository import Repository, lines
from tests.harness.work.tasks.case import Clone, WorkshopCase

USUAL = [".gitignore", "a.txt", "b.txt"]


class CommittingTests(WorkshopCase):
    def finish(self, checkout):
        outcome = self.workshop.commit(1, "Task 1", "spark-a") or self.land(1)
        checkout.release()
        return outcome

    def test_the_models_commits_and_branches_become_one_commit(self):
        model = Clone((checkout := self.open(1)).root)
        self.assertEqual(model.git("remote") + model.git("status", "-s"), b"")
        model.commit({"c": "c"})
        model.git("switch", "-c", "other")
        model.commit({"d": "d"})
        model.write("e", "e")
        Repository(checkout.root / "made").write("f", "f")
        self.finish(checkout)
        self.assertEqual(self.subjects(), ["Task 1"])
        self.assertEqual(self.landed_files(), [*USUAL, "c", "d", "e", "made/f"])

    def test_branching_off_the_base_does_not_undo_landed_tasks(self):
        self.do(2, {"d": "d"})
        model = Clone((checkout := self.open(1)).root)
        model.git("switch", "-c", "feature", "main")
        model.commit({"c": "c"})
        self.finish(checkout)
        self.assertEqual(self.landed_files(), [*USUAL, "c", "d"])

    def test_the_persons_filters_and_line_endings_apply(self):
        for key in ("filter.turn.clean", "filter.turn.smudge"):
            self.git("config", key, "tr a-z n-za-m")
        self.person.commit({".gitattributes": "*.big filter=turn\n*.bat eol=crlf\n"})
        self.configure(check="grep abc x.big")
        self.do(1, {"x.big": "abc", "x.bat": "a\r\n"})
        self.assertEqual(self.git("show", "culture/ready:x.big", "culture/ready:x.bat"), "nopa")
        self.assertOutcomes(self.accept(1), "1 accepted")
        self.assertEqual(
            self.person.files()["x.big"][0] + self.person.files()["x.bat"][0], b"abca\r\n"
        )

    def test_a_merge_that_the_model_left_half_done_is_a_conflict(self):
        model = Clone((checkout := self.open(1)).root)
        model.commit({"a.txt": lines(at3="one")})
        model.git("switch", "-c", "other", "main")
        model.commit({"a.txt": lines(at3="two")})
        self.assertRaises(AssertionError, model.git, "merge", "task-1")
        self.assertOutcomes([self.finish(checkout)], "1 queued conflict")
        self.assertOutcomes([self.do(1, {"a.txt": lines(at3="both")})], "1 ready")

    def test_the_checkouts_own_git_settings_have_no_effect(self):
        model = Clone((checkout := self.open(1)).root)
        command = f"touch {self.folder}/ran"
        for key in ("filter.x.clean", "filter.x.smudge", "core.fsmonitor"):
            model.git("config", key, command)
        model.write(".git/info/attributes", "* filter=x\n")
        model.write(".git/info/exclude", "bad\n")
        model.write(".git/index.lock", "")
        model.write(".git/hooks/post-index-change", f"#!/bin/sh\n{command}\n").chmod(0o755)
        model.write("bad", "")
        self.assertOutcomes([self.finish(checkout)], "1 queued check_failed")
        self.do(2, {"c": "c"})
        self.open(1)
        self.assertFalse((self.folder / "ran").exists())

    def test_a_checkout_with_no_git_directory_is_committed(self):
        shutil.rmtree((checkout := self.open(1)).root / ".git")
        Clone(checkout.root).write("c", "c")
        self.assertOutcomes([self.finish(checkout)], "1 ready")

    def test_what_was_copied_or_set_up_is_there_and_is_never_committed(self):
        self.person.write(".env", "KEY=1")
        self.person.write("conf/.env", "KEY=2")
        self.person.write(".worktreeinclude", "\ufeff# Secrets\r\n.env\r\n")
        self.configure(
            setup="mkdir -p build; touch build/lib made; echo more >> b.txt",
            check='grep KEY .env conf/.env && test -e build/lib -a "$CULTURE_PORT" -gt 0',
        )
        self.write(1, {".gitignore": "", "conf/app": "x"})
        self.do(2, {"c": "c"})
        self.assertOutcomes([self.do(1, {".env": "KEY=3"})], "1 ready")
        self.assertEqual(self.landed_files(), [*USUAL, "c", "conf/app"])
        self.assertEqual(self.git("show", "culture/ready:b.txt"), "b")

    def test_a_file_of_an_earlier_turn_can_be_ignored(self):
        self.write(1, {"junk": ""})
        self.do(2, {"c": "c"})
        self.do(1, {".gitignore": "junk\n"})
        self.assertEqual(self.landed_files(), [*USUAL, "c"])

    def test_submodules_are_set_up_and_stay_at_their_commits(self):
        Repository(self.folder / "library").commit({"code": "x"})
        allow = ("-c", "protocol.file.allow=always")
        self.git(*allow, "submodule", "add", "../library", "lib")
        self.person.commit()
        self.configure(setup=f"git {' '.join(allow)} submodule update --init", check="cat lib/code")
        self.write(1, {"c": "c", "lib/code": "changed"})
        self.do(2, {"d": "d"})
        self.assertEqual(self.do(1, {}).evidence.changes.files, 1)
        self.assertOutcomes(self.accept(1, 2), "1 accepted", "2 accepted")

    def test_a_shallow_repository_works(self):
        self.person.commit({"c": "c"})
        self.git("clone", "--depth=1", self.person.root.as_uri(), str(self.folder / "shallow"))
        self.person = Clone(self.folder / "shallow")
        self.workshop = self.new_workshop()
        self.configure(check="git diff --quiet HEAD")
        self.assertOutcomes([self.do(1, {"d": "d"})], "1 ready")

    def test_the_persons_gc_breaks_nothing(self):
        self.write(1, {"c": "c"})
        self.do(2, {"d": "d"})
        checkout = self.open(1)
        self.drop(2)
        self.git("reflog", "expire", "--expire=now", "--all")
        self.git("gc", "-q", "--prune=now")
        Clone(checkout.root).git("fsck")
        self.finish(checkout)
        self.assertEqual(self.landed_files(), [*USUAL, "c"])

    def test_too_much_in_new_files_goes_back_and_is_not_removed(self):
        self.patch(working_tree, "MAX_NEW_BYTES", 10)
        self.assertOutcomes([self.do(1, {"large": "x" * 11})], "1 queued error")
        self.drop(1)
        self.workshop.clean_up()
        self.assertOutcomes([self.do(1, {"large": None, "c": "c"})], "1 ready")

    def test_a_second_agent_waits_for_the_checkout_until_it_is_stopped(self):
        self.open(1)
        stopped = threading.Event()
        threading.Timer(0.3, stopped.set).start()
        self.assertRaises(GitError, self.new_workshop(stopped).open_checkout, 1, self.recipe)

    def test_moving_a_checkout_and_landing_may_be_killed_at_any_point(self):
        self.configure(setup="touch made")
        self.write(1, {"c": "c", "a.txt": lines(at1="one")})
        self.do(2, {"a.txt": lines(at15="two")})
        outcome = self.despite_kills(lambda: self.workshop.landed(1) or self.do(1, {}))
        self.assertOutcomes([outcome], "1 ready")
        self.assertEqual(
            (self.subjects(), self.landed_files()), (["Task 2", "Task 1"], [*USUAL, "c"])
        )
        self.assertEqual(
            self.git("show", "culture/ready:a.txt") + "\n", lines(at1="one", at15="two")
        )


class CleanUpTests(WorkshopCase):
    def leave(self, number):
        with self.open(number) as checkout:
            Clone(checkout.root).write("untracked", "work")
        return checkout.root

    def test_work_is_saved_before_its_checkout_goes_and_a_retry_starts_from_it(self):
        root = self.leave(1)
        self.workshop.clean_up()
        self.assertTrue(root.exists())
        self.drop(1)
        self.workshop.clean_up()
        self.assertFalse(root.exists())
        self.assertEqual(self.git("show", "refs/culture/tasks/word/1/work:untracked"), "work")
        self.assertEqual(self.open(1).work_so_far, "untracked +1 -0")
        self.assertEqual(Clone(root).read("untracked"), "work")

    def test_a_checkout_stays_while_it_is_held_or_a_process_is_in_it(self):
        with self.open(1) as checkout:
            self.drop(1)
            self.workshop.clean_up()
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE, cwd=checkout.root):
            self.workshop.clean_up()
            self.assertTrue(checkout.root.exists())
        self.workshop.clean_up()
        self.assertFalse(checkout.root.exists())

    def test_only_the_saved_work_of_finished_tasks_expires(self):
        self.patch(clean_up, "KEPT_SECONDS", 0)
        self.patch(clean_up, "IDLE_SECONDS", 0)
        self.leave(1)
        self.do(2, {"c": "c"})
        self.drop(1)
        self.workshop.clean_up()
        refs = self.git("for-each-ref", "--format=%(refname:lstrip=4)", "refs/culture")
        self.assertEqual(refs.split(), ["2/commit", "2/given", "2/work"])
        self.assertOutcomes(self.accept(2), "2 accepted")

    def test_at_the_limit_idle_checkouts_make_room_and_then_a_new_one_is_refused(self):
        self.patch(clean_up, "MAX_BYTES", 1)
        root = self.leave(1)
        second = self.open(2)
        self.assertFalse(root.exists())
        self.assertIn("no room", str(self.assertRaises(Obstacle, self.open, 1)))
        second.release()
        self.assertEqual(self.open(1).work_so_far, "untracked +1 -0")
