"""What the evidence says of tests, and of the files that decide what the check does."""

from tests.harness.work.tasks.case import WorkshopCase

# A file, a test in it, and the same test skipped.
LANGUAGES = [
    ("test_a.py", "def test_N():\n  pass\n", "@pytest.mark.skip\ndef test_N():\n  pass\n"),
    ("tests/b.py", " def test_N(s):\n  pass\n", " def test_N(s):\n  s.skipTest('x')\n"),
    ("a.test.ts", "it('test_N', f)\n", "it.skip('test_N', f)\n"),
    ("a_test.go", "func test_N(t *T) {\n}\n", "func test_N(t *T) {\n\tt.Skip()\n}\n"),
    ("src/a.rs", "#[test]\nfn test_N() {}\n", "#[test]\n#[ignore]\nfn test_N() {}\n"),
    ("ATest.java", "@Test\nvoid test_N() {}\n", "@Disabled\n@Test\nvoid test_N() {}\n"),
    ("a_spec.rb", 'it "test_N" do\nend\n', 'xit "test_N" do\nend\n'),
]


class EvidenceTests(WorkshopCase):
    def evidence(self, before, after):
        self.person.commit(before)
        return self.do(1, after).evidence

    def test_deleted_and_skipped_tests_are_named_in_each_language(self):
        def named(test, name):
            return test.replace("N", name)

        evidence = self.evidence(
            {path: "".join(named(test, n) for n in "abc") for path, test, _ in LANGUAGES},
            {path: named(test, "a") + named(skip, "b") for path, test, skip in LANGUAGES},
        )
        paths = sorted(path for path, *_ in LANGUAGES)
        self.assertEqual(list(evidence.tests_deleted), [f"{path}: test_c" for path in paths])
        self.assertEqual(list(evidence.tests_skipped), [f"{path}: test_b" for path in paths])

    def test_a_file_that_is_deleted_or_hidden_counts_and_a_test_that_moved_does_not(self):
        one, two, three = (f"def test_{n}():\n    assert {n * 30}\n" for n in "abc")
        evidence = self.evidence(
            {"tests/test_a.py": one, "tests/test_b.py": two, "tests/test_c.py": three},
            {
                "tests/test_a.py": None,
                "tests/test_b.py": None,
                "tests/old_b.py": two,
                "tests/test_c.py": "",
                "tests/test_d.py": three,
            },
        )
        self.assertEqual(evidence.tests_deleted, ("tests/test_a.py", "tests/test_b.py"))

    def test_the_owners_check_runs_and_changed_config_is_named(self):
        self.configure(check="sh ./run.sh")
        names = (".github/workflows/ci.yml", "culture.yaml", "run.sh", "tests/conftest.py")
        evidence = self.evidence({"run.sh": ""}, dict.fromkeys((*names, "c"), "# check: true"))
        self.assertEqual((evidence.check.command, evidence.config_changed), ("sh ./run.sh", names))

    def test_a_list_is_bounded(self):
        evidence = self.evidence({}, {f"{number}/Makefile": "" for number in range(20)})
        self.assertEqual(evidence.config_changed[8:], ("and 12 more",))
