"""Files in the console: pasted, dropped and picked; shown and downloaded."""

import os
import tempfile
from pathlib import Path

from playwright.sync_api import expect

from culture.console.resources import PAGE
from culture.protocol.files import linked_ids
from culture.testing.requirements import require_axe
from tests.programs.browser import PHONE, in_browser, link_to
from tests.programs.console_case import ConsoleCase
from tests.programs.looks import DESKTOP, faults_of

PICTURE = (PAGE / "icon.png").read_bytes()
DRAWING = b'<svg xmlns="http://www.w3.org/2000/svg"><script>document.title = "ran"</script></svg>'

COPY = """async (bytes) => {
    const picture = new Blob([new Uint8Array(bytes)], {type: "image/png"});
    await navigator.clipboard.write([new ClipboardItem({"image/png": picture})]);
}"""
_DRAGGED = """([name, text]) => {
    const dragged = new DataTransfer();
    dragged.items.add(new File([text], name));
    return dragged;
}"""


def pick(tab, **files):
    with tab.page.expect_file_chooser() as choosing:
        tab.press("Add files")
    choosing.value.set_files(
        [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in files.items()]
    )


def downloaded(tab, control):
    with tab.page.expect_download() as downloading:
        control.click()
    return downloading.value.suggested_filename, Path(downloading.value.path()).read_bytes()


def hold(page, address):
    """Requests for ``address`` wait in the list that is returned."""
    held = []
    page.route(address, lambda route: held.append(route))
    return held


class FileTests(ConsoleCase):
    @in_browser
    def test_a_pasted_picture_is_shown_in_place_and_moves_nothing(self, browser):
        tab = browser.tab().open(self.link())
        tab.page.evaluate(COPY, list(PICTURE))
        tab.field.press("Control+v")
        tab.say("why **this**?")
        [said] = self.from_ori(1)
        self.assertRegex(said, r"^why \*\*this\*\*\? http://\S+/files/\w{32}/image\.png$")
        self.says("below")

        bob = browser.tab()
        held = hold(bob.page, "**/files/*")
        with bob.page.expect_request("**/files/*"):
            bob.open(link_to(self.spark, "bob"))
        message = bob.message("why")
        expect(message.locator(".rich")).to_have_text("why this?")
        before = message.bounding_box()["height"]
        held[0].continue_()
        expect(message.get_by_alt_text("image.png")).to_have_js_property("naturalWidth", 512)
        self.assertEqual(message.bounding_box()["height"], before)
        self.assertEqual(held[0].request.url, f"{self.address}files/{linked_ids(said)[0]}")

        self.says("\n".join(["later"] * 90))
        expect(message.locator("img")).to_have_count(0)

    @in_browser
    def test_a_file_stays_with_its_draft_and_downloads_from_a_dm(self, browser):
        self.says("hello", to="spark-ori")
        tab = browser.tab().open(self.link())
        page, name = tab.page, "Größe (it's 100%).svg"
        waiting = page.get_by_role("list", name="Files to send").get_by_role("listitem")
        tab.place("spark-bob").click()
        expect(tab.title).to_have_text("spark-bob")
        dragged = page.evaluate_handle(_DRAGGED, [name, DRAWING.decode()])
        page.locator(".feed").dispatch_event("drop", {"dataTransfer": dragged})
        expect(waiting).to_contain_text(name)
        with page.expect_file_chooser() as choosing:
            tab.press("Add files")
        tab.place("general").click()
        expect(tab.title).to_have_text("#general")
        choosing.value.set_files({"name": "late.txt", "mimeType": "text/plain", "buffer": b"late"})
        tab.say("in public")
        self.assertEqual(self.from_ori(1), ["in public"])
        expect(waiting).to_have_count(0)
        tab.place("spark-bob").click()
        expect(waiting).to_have_count(2)
        tab.press("Send")
        late = self.from_ori(2)[1].split()[1]
        tab.say(f"see {late} first")

        bob = browser.tab().open(link_to(self.spark, "bob"))
        bob.place("spark-ori").click()
        chip = bob.page.get_by_role("button", name=name)
        self.assertEqual(downloaded(bob, chip), (name, DRAWING))
        expect(bob.texts.last).to_have_text("see late.txt first")
        self.assertEqual(downloaded(bob, bob.texts.last.locator("a")), ("late.txt", b"late"))
        expect(bob.page.locator(".message img")).to_have_count(0)

    @in_browser
    def test_a_refusal_gives_the_reason_and_an_upload_can_be_stopped(self, browser):
        large = Path(self.enterContext(tempfile.TemporaryDirectory())) / "large.log"
        large.touch()
        os.truncate(large, 51 * 2**20)
        tab = browser.tab().open(self.link())
        page = tab.page
        page.locator(".composer input").set_input_files(large)
        expect(page.locator(".uploads").get_by_role("alert")).to_contain_text("52,428,800 bytes")
        tab.say("the log")
        expect(page.locator(".composer > .problem")).to_contain_text("Remove large.log")
        tab.press("Remove large.log")

        hold(page, "**/files")
        with page.expect_request("**/files"):
            pick(tab, slow=b"slow")
        expect(page.get_by_role("progressbar", name="Uploading slow")).to_be_visible()
        with page.expect_event("requestfailed"):
            tab.press("Remove slow")
        tab.press("Send")
        self.assertEqual(self.from_ori(1), ["the log"])

    @in_browser
    def test_files_pass_axe_and_fit_a_phone(self, browser):
        axe, faults = require_axe().read_text(), {}
        long = "a-report-with-a-name-that-is-longer-than-any-phone-is-wide.txt"
        for device, options in {"desktop": DESKTOP, "phone": PHONE}.items():
            tab = browser.tab(**options).open(self.link())
            page = tab.page
            pick(tab, **{"shot.png": PICTURE, long: b"text\n" * 900})
            tab.say(f"from the {device}")
            expect(tab.message(f"from the {device}").locator("img")).to_be_visible()
            pick(tab, **{"next.png": PICTURE})
            expect(page.locator(".uploads img")).to_be_visible()
            held = hold(page, "**/files")
            with page.expect_request("**/files"):
                pick(tab, **{"refused.log": b"1"})
            pick(tab, **{long: b"2"})
            held[0].abort()
            expect(page.locator(".uploads .problem")).to_be_visible()
            faults |= faults_of(page, axe, "files", device)
            tab.press("Show shot.png", tab.message(f"from the {device}"))
            expect(page.get_by_role("dialog").get_by_alt_text("shot.png")).to_be_visible()
            faults |= faults_of(page, axe, "picture", device)
            page.close()
        self.assertEqual(faults, {})
