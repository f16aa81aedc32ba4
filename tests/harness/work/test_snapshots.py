"""Snapshots, diffs and taking back, on real repositories."""

import os
import random
import shutil
import subprocess
import threading
from pathlib import Path

from culture.harness.work import diffs, scanner
from culture.harness.work.diffs import diff_of
from culture.harness.work.git import Git, GitError, TooMuchOutput
from culture.harness.work.merging import Clash
from culture.harness.work.reversal import take_back
from culture.harness.work.scanner import MAX_FILE_BYTES, Scanner
from culture.harness.work.snapshots import NoCheckpoint, SnapshotStore, Span
from culture.protocol.steps import Changes, unpacked
from tests.config.files import FilesCase
from tests.harness.work.repository import Repository, contents, lines

LARGE = b"x" * (MAX_FILE_BYTES + 1)


class SnapshotCase(FilesCase):
    def setUp(self):
        super().setUp()
        self.repository = Repository(self.project)
        self.write = self.repository.write
        self.watch(self.project)

    def watch(self, directory, *private):
        git = Git(directory)
        self.store = SnapshotStore(git, self.home / "checkpoints")
        self.scanner = Scanner(git, self.store, private)

    def snapshot(self):
        return self.store.save(self.scanner.take())

    def turn(self, script):
        before = self.snapshot()
        subprocess.run(["sh", "-ec", script], cwd=self.project, check=True, capture_output=True)
        return Span(before, self.snapshot())

    def diff(self, *spans, secrets=()):
        return diff_of(self.store, self.scanner, spans, secrets)

    def undo(self, *spans):
        return take_back(self.store, self.scanner, spans)

    def paths(self, span):
        return [edit.path for edit in self.store.edits(span)]

    def assertRefused(self, span, *paths):
        files = self.repository.files()
        self.assertEqual(sorted(self.assertRaises(Clash, self.undo, span).paths), list(paths))
        self.assertEqual(self.repository.files(), files)

    def assertRoundTrip(self, script):
        """The patch makes the same files, an undo restores them, and so does its own undo."""
        before, copy = self.repository.files(), Repository(self.root / "copy")
        ignore = shutil.ignore_patterns(".git")
        shutil.copytree(self.project, copy.root, symlinks=True, ignore=ignore, dirs_exist_ok=True)
        span = self.turn(script)
        after = self.repository.files()
        self.assertNotEqual(after, before)
        copy.write(".git/info/attributes", "* -text -ident -filter !eol\n")
        copy.git("apply", given=unpacked(self.diff(span).parts))
        self.assertEqual(*({k: v for k, v in each.items() if v} for each in (copy.files(), after)))
        undone = self.undo(span)
        self.assertEqual(self.repository.files(), before)
        redone = self.undo(undone)
        self.assertEqual(self.repository.files(), after)
        self.undo(redone)
        self.assertEqual(self.repository.files(), before)
        return span


class ExactnessTests(SnapshotCase):
    def test_edits_renames_deletions_binaries_links_and_modes(self):
        (self.project / "link").symlink_to("a")
        self.repository.commit({"a": lines(), "b": "b\n" * 9, "bin": b"\0\1", "c/d": "d", "e": "e"})
        span = self.assertRoundTrip(
            r"echo x >> a; mv b moved; printf '\0\2' > bin; rm -r c link; ln -s /etc link;"
            "chmod +x e; mkdir -p new/deep new/empty; echo n > new/deep/n"
        )
        for line in ("a +1 -0", "b => moved +0 -0", "bin binary"):
            self.assertIn(line, self.diff(span).text.splitlines())

    def test_files_folders_and_links_take_each_others_places(self):
        self.repository.commit({"file": "1", "folder/x": "2", "linked/x": "3", "other/x": "4"})
        self.assertRoundTrip(
            "rm -r file folder linked; mkdir file; echo a > file/a; echo b > folder;"
            "ln -s other linked"
        )

    def test_odd_names_in_a_repository_with_no_commit(self):
        for name in (":(top)x", "-n", "*", "a\nb", 'q"\t', "é", os.fsdecode(b"\xff")):
            self.write(name, name.encode(errors="surrogateescape") + b"\n")
        span = self.assertRoundTrip('for f in ./*; do echo more >> "$f"; done; echo > ":!y"')
        self.assertEqual(len(self.diff(span).text.encode().splitlines()), 8)

    def test_no_attribute_or_setting_converts_anything(self):
        self.repository.git("config", "core.autocrlf", "true")
        self.repository.git("config", "filter.loud.clean", "touch ran; tr a-z A-Z")
        self.write(".gitattributes", "* text eol=lf ident filter=loud\n")
        self.write("a", b"one\r\n$Id: x $\r\n")
        self.assertRoundTrip("echo two > a")

    def test_an_edit_of_equal_size_in_the_same_second(self):
        self.write("a", "0\n")
        for digit in range(1, 6):
            self.assertEqual(self.paths(self.turn(f"echo {digit} > a")), ["a"])

    def test_a_private_file_stays_private(self):
        self.write("key", "1").chmod(0o600)
        self.undo(self.turn("echo 2 > key"))
        self.assertEqual((self.project / "key").stat().st_mode & 0o777, 0o600)

    def test_a_folder_that_was_there_empty_stays(self):
        (self.project / "empty").mkdir()
        self.assertRoundTrip("echo x > empty/x")

    def test_sha256(self):
        shutil.rmtree(self.project)
        Repository(self.project, "--object-format=sha256").commit({"a": "1"})
        self.undo(self.turn("rm a"))
        self.assertEqual(self.repository.read("a"), "1")

    def test_many_files_at_once(self):
        self.assertRoundTrip("for n in $(seq 600); do echo $n > f$n; done; touch empty")

    def test_commits_that_a_checkout_brings_are_not_counted(self):
        self.repository.commit()
        self.repository.git("checkout", "-qb", "old")
        os.environ["GIT_COMMITTER_DATE"] = "2020-01-01T00:00:00Z"
        self.repository.commit({"a": "1\n"})
        del os.environ["GIT_COMMITTER_DATE"]
        self.repository.git("checkout", "-q", "-")
        commit = "git -c user.name=a -c user.email=a@b commit --allow-empty -m x"
        self.assertEqual(
            self.diff(self.turn(f"git checkout old; {commit}")).changes, Changes(1, 1, 0, 1)
        )


class LeftOutTests(SnapshotCase):
    def test_each_source_of_ignore_rules_holds_but_not_for_a_tracked_file(self):
        self.repository.commit({"build/kept": "1", "kept.log": "1"})
        self.write(".gitignore", "build/\n*.log\n")
        self.write(".git/info/exclude", "two\n")
        self.repository.git("config", "core.excludesFile", str(self.write("../rules", "three\n")))
        script = "for f in a.log two three build/x build/kept kept.log; do echo {} > $f; done"
        for text in ("first", "second"):
            self.assertEqual(self.paths(self.turn(script.format(text))), ["build/kept", "kept.log"])
        self.assertEqual(self.paths(self.turn("rm -r build")), ["build/kept"])
        self.assertEqual(self.paths(self.turn("git checkout build")), ["build/kept"])

    def test_what_a_turn_stops_ignoring_is_not_added(self):
        self.repository.commit({".gitignore": ".env\nprivate/\n", ".env": "k", "private/k": "k"})
        self.assertEqual(self.paths(self.assertRoundTrip("rm .gitignore")), [".gitignore"])
        self.assertEqual(self.paths(self.turn("echo new > .env; rm -r private")), [])

    def test_what_a_turn_begins_to_ignore_is_not_deleted(self):
        self.write("sub/.env", "k")
        for rules in (".gitignore", "sub/.gitignore"):
            span = self.turn(f"echo .env > {rules}")
            self.assertEqual(self.paths(span), [rules])
            self.undo(span)

    def test_what_the_person_begins_to_ignore_is_no_longer_seen(self):
        self.write(".env", "k")
        self.snapshot()
        self.write(".git/info/exclude", ".env\n")
        self.assertEqual(self.paths(self.turn("echo secret > .env")), [])

    def test_a_file_that_crosses_the_size_limit_is_only_named(self):
        self.write("shrinks", LARGE)
        self.write("grows", "small")
        span = self.turn("cp shrinks grows; echo small > shrinks")
        self.assertEqual(self.paths(span), [])
        self.assertEqual(self.diff(span).text, "Left out, as larger than 10 MiB: grows, shrinks.")

    def test_submodules_and_nested_repositories_are_only_named(self):
        for name in ("module", "nested"):
            Repository(self.project / name).commit({"x": "1"})
        self.repository.git("add", "module")
        span = self.turn("echo 2 > module/x; rm -rf nested/.git")
        self.assertEqual(self.paths(span), [])
        self.assertIn("repositories of their own: module, nested", self.diff(span).text)

    def test_an_unreadable_file_is_named(self):
        self.write("a", "1")
        self.snapshot()
        # Root can read every file, so the answer is the one that anyone else would get.
        self.patch(os, "access", lambda path, mode: bool(os.stat(path).st_mode & 0o444))
        span = self.turn("echo 2 > a; chmod 0 a; echo > b")
        self.assertEqual(self.diff(span).text, "b +1 -0\nLeft out, as unreadable: a.")

    def test_a_pipe_holds_nothing_up(self):
        self.assertEqual(self.paths(self.turn("mkdir d; mkfifo d/pipe; echo > d/a")), ["d/a"])

    def test_only_the_agents_directory_counts(self):
        self.repository.commit({"a/b*/x": "1", "a/bc/x": "1", "y": "1"})
        self.watch(self.project / "a/b*")
        self.assertEqual(self.paths(self.turn("rm a/*/x y")), ["a/b*/x"])
        self.assertEqual(self.paths(self.turn("touch a/z 'a/b*/z'")), ["a/b*/z"])

    def test_an_ignored_directory_is_not_taken_for_an_unchanged_one(self):
        self.write(".gitignore", "out/\n")
        self.watch(self.write("out/agent/x", "1").parent)
        self.assertIn("ignores", str(self.assertRaises(NoCheckpoint, self.snapshot)))

    def test_the_culture_home_inside_the_repository(self):
        self.home = self.project / "deep" / "home"
        self.watch(self.project, self.home)
        self.write("deep/a", "1")
        self.assertEqual(self.paths(self.turn("touch deep/home/log deep/b")), ["deep/b"])

    def test_a_linked_worktree(self):
        self.repository.commit({"a": "1"})
        self.write(".git/info/exclude", "hidden\n")
        self.repository.git("worktree", "add", "../linked")
        self.watch(self.root / "linked")
        span = self.turn("cd ../linked; rm a; touch hidden")
        self.assertEqual(self.paths(span), ["a"])
        self.undo(span)
        self.assertEqual((self.root / "linked/a").read_text(), "1")

    def test_too_much_that_is_new_is_refused(self):
        self.patch(scanner, "MAX_NEW_BYTES", 10)
        self.write("a", "x" * 11)
        self.assertRaises(NoCheckpoint, self.snapshot)

    def test_secrets_are_masked_in_text_and_withheld_in_binaries(self):
        for script in ("echo hunter2hunter2 > a", r"printf '\0hunter2hunter2' > b"):
            diff = self.diff(self.turn(script), secrets=["hunter2hunter2"])
            self.assertTrue(diff.masked)
            self.assertNotIn(b"hunter2", unpacked(diff.parts))
            self.assertNotIn(b"GIT binary patch", unpacked(diff.parts))


class TakingBackTests(SnapshotCase):
    def test_later_edits_to_other_lines_stay(self):
        self.write("a", lines())
        span = self.turn("sed -i s/^3$/turn/ a")
        self.write("a", lines(at3="turn", at15="person"))
        self.undo(span)
        self.assertEqual(self.repository.read("a"), lines(at15="person"))

    def test_one_clash_keeps_everything_as_it_is(self):
        self.repository.commit({"a": lines(), "b": "1"})
        span = self.turn("sed -i s/^3$/turn/ a; rm b; echo 1 > c")
        self.write("a", lines(at3="person"))
        self.write("c", "2")
        self.assertRefused(span, "a", "c")

    def test_nothing_is_written_through_a_link_or_over_an_ignored_file(self):
        self.repository.commit({"d/x": "1", "y": "1", "z": "1"})
        span = self.turn("rm -r d y z")
        (self.project / "d").symlink_to(self.root)
        self.write(".git/info/exclude", "d\ny\nz/x\n")
        self.write("y", "mine")
        self.write("z/x", "mine")
        self.assertRefused(span, "d/x", "y", "z")

    def test_an_undo_that_was_killed_half_way_is_finished_and_can_be_undone(self):
        self.write("a", lines())
        span = self.turn("sed -i s/^3$/turn/ a; echo > b")
        self.write("a", lines(at15="person"))
        undone = take_back(self.store, self.scanner, [span], resumed=True)
        self.assertEqual(list(self.repository.files()), ["a"])
        self.undo(undone)
        self.assertEqual(self.repository.read("a"), lines(at3="turn", at15="person"))
        self.assertEqual(self.repository.read("b"), "\n")

    def test_a_write_that_fails_is_rolled_back(self):
        self.repository.commit({"a": "1", "b/c": "1", "d": "1"})
        span = self.turn("echo 2 > a; rm -r b; echo 2 > d; echo > e")
        files, replace = self.repository.files(), Path.replace

        def fail_at_d(path, target):
            if target.name == "d":
                raise OSError("no space left")
            return replace(path, target)

        self.patch(Path, "replace", fail_at_d)
        self.assertRaises(OSError, self.undo, span)
        self.assertEqual(self.repository.files(), files)

    def test_what_others_did_between_two_spans_is_not_the_requests(self):
        self.write("a", lines())
        first = self.turn("sed -i s/^3$/one/ a")
        self.turn("sed -i s/^10$/other/ a; echo > b")
        second = self.turn("sed -i s/^17$/two/ a")
        self.assertEqual(self.diff(first, second).changes, Changes(1, 2, 2))
        self.undo(first, second)
        self.assertEqual(self.repository.read("a"), lines(at10="other"))

    def test_random_edits_are_taken_back_exactly_or_refused(self):
        outcomes = set()
        for seed in range(25):
            chance = random.Random(seed)
            for _ in range(3):
                edit_at_random(chance, self.project)
            first, before = self.repository.files(), self.snapshot()
            for _ in range(3):
                edit_at_random(chance, self.project)
            second, span = self.repository.files(), Span(before, self.snapshot())
            for _ in range(chance.randrange(3)):
                edit_at_random(chance, self.project)
            third = self.repository.files()
            by_turn, by_person = differing(first, second), differing(second, third)
            try:
                undone = self.undo(span)
            except Clash:
                outcomes.add("refused")
                self.assertEqual(self.repository.files(), third, seed)
                self.assertTrue({p[0] for p in by_turn} & {p[0] for p in by_person}, seed)
                continue
            outcomes.add("undone")
            now = self.repository.files()
            for path in {*first, *second, *third, *now} - (by_turn & by_person):
                expected = first if path in by_turn else third
                self.assertEqual(now.get(path), expected.get(path), (seed, path))
            if second == third:
                self.assertEqual(now, first, seed)
            self.undo(undone)
            again = self.repository.files()
            self.assertEqual(
                [p for p in differing(again, third) if again.get(p) or third.get(p)], []
            )
        self.assertEqual(outcomes, {"refused", "undone"})


def differing(one, other):
    return {path for path in {*one, *other} if one.get(path) != other.get(path)}


def edit_at_random(chance, root):
    path = root.joinpath(*chance.choices("abc", k=chance.randint(1, 3)))
    for parent in reversed(path.relative_to(root).parents):
        if (root / parent).is_symlink() or (root / parent).is_file():
            (root / parent).unlink()
        (root / parent).mkdir(exist_ok=True)
    kind = chance.choice(["text", "text", "binary", "link", "mode", "delete", "folder"])
    if kind == "mode" and path.is_file() and not path.is_symlink():
        path.chmod(path.stat().st_mode ^ 0o111)
        return
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    path.unlink(missing_ok=True)
    if kind == "text":
        path.write_text(lines(**{f"at{chance.randrange(20)}": "x"}))
    elif kind == "binary":
        path.write_bytes(b"\0" + chance.randbytes(4))
    elif kind == "link":
        path.symlink_to(chance.choice(["a", "../b", "nowhere"]))
    elif kind == "folder":
        path.mkdir()


class StoreTests(SnapshotCase):
    def test_the_persons_repository_is_only_read(self):
        self.repository.commit({"a": "1"})
        self.write(".git/hooks/post-index-change", "#!/bin/sh\ntouch .git/ran\n").chmod(0o755)
        internals = self.repository.internals()
        os.environ["GIT_INDEX_FILE"] = str(self.project / ".git/index")
        self.undo(self.turn("echo 2 > a; echo > b"))
        self.store.prune([])
        self.assertEqual(self.repository.internals(), internals)

    def test_a_stale_lock_or_a_damaged_index_does_not_last(self):
        self.turn("echo > a")
        (self.store.path / "index.lock").touch()
        self.assertEqual(self.paths(self.turn("echo > b")), ["b"])
        (self.store.path / "index").write_text("damaged")
        self.assertRaises(GitError, self.snapshot)
        self.assertEqual(self.paths(self.turn("echo > c")), ["c"])

    def test_the_oldest_checkpoints_go_when_it_is_full(self):
        spans = [self.turn("head -c 200000 /dev/urandom > a") for _ in range(6)]
        self.store.max_bytes = 700_000
        self.store.prune(spans)
        size = sum(len(each[0]) for each in contents(self.store.path).values() if each)
        self.assertLess(size, 700_000)
        self.assertRaises(NoCheckpoint, self.undo, spans[0])
        self.undo(spans[-1])

    def test_a_diff_too_large_to_send_has_a_command_that_prints_it(self):
        self.patch(diffs, "MAX_PATCH_BYTES", 100)
        self.write("other", "1")
        span = self.turn("seq 1000 > a")
        diff = self.diff(span)
        self.snapshot()
        self.store.prune([span])
        self.assertEqual(diff.parts, ())
        self.assertIn(b"+1000\n", subprocess.check_output(diff.text.split("run: ")[1], shell=True))


class GitTests(FilesCase):
    SLOW = ("-c", "alias.slow=!sleep 60", "slow")

    def test_time_and_output_are_bounded(self):
        git = Git(self.project)
        self.assertIn("took", str(self.assertRaises(GitError, git.run, *self.SLOW, seconds=0.1)))
        self.assertRaises(TooMuchOutput, git.run, "version", limit=3)

    def test_a_stop_ends_the_running_command(self):
        git = Git(self.project)
        threading.Timer(0.1, git.stopped.set).start()
        self.assertIn("stopped", str(self.assertRaises(GitError, git.run, *self.SLOW)))

    def test_a_failure_says_why(self):
        error = self.assertRaises(GitError, Git(self.project).run, "status")
        self.assertIn("not a git repository", str(error))
        os.environ["PATH"] = str(self.root)
        self.assertIn("cannot run", str(self.assertRaises(GitError, Git(self.root).run, "version")))
