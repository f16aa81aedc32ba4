"""
Checks how a view of the console looks: light and dark, on a desktop or on a phone.

Set CULTURE_TEST_SCREENSHOTS to a folder, and a picture of each is left there.
"""

import os
from pathlib import Path

DESKTOP = {"viewport": {"width": 1280, "height": 860}}

_AXE = """async (options) => {
    const {violations} = await axe.run({resultTypes: ["violations"], ...options});
    return violations.flatMap(({id, nodes}) =>
        nodes.map((node) => `${id}: ${node.target}: ${node.failureSummary}`));
}"""
# The two schemes differ only in colour, so the other rules are run once.
SCHEMES = {"light": {}, "dark": {"runOnly": ["color-contrast", "link-in-text-block"]}}

# What a finger cannot hit or an eye cannot see. Links within text are as high as their line.
_MISFITS = """() => {
    const scrolls = (each) => each && (each.matches("pre, .patch, .scrolls, table")
        || getComputedStyle(each).textOverflow === "ellipsis" || scrolls(each.parentElement));
    const faults = [];
    for (const each of document.body.querySelectorAll("*")) {
        if (!each.checkVisibility()) continue;
        const {width, height, left, right} = each.getBoundingClientRect();
        const name = `${each.localName}.${each.classList} ${each.textContent.slice(0, 30)}`;
        const isControl = each.matches("button, summary, select, textarea, [role=option]");
        if (isControl && Math.min(width, height) < 43.9) faults.push(`too small: ${name}`);
        if ((left < -1 || right > screen.width + 1) && !scrolls(each.parentElement))
            faults.push(`off the edge: ${name}`);
    }
    return faults;
}"""


def faults_of(page, axe, view, device):
    """Each fault of what is shown now, with where it was seen. ``axe`` is that tool's source."""
    faults = {}
    if not page.evaluate("'axe' in window"):
        page.evaluate(axe)
    for scheme, rules in SCHEMES.items():
        page.emulate_media(color_scheme=scheme, reduced_motion="reduce")
        name = f"{view}-{device}-{scheme}"
        if folder := os.environ.get("CULTURE_TEST_SCREENSHOTS"):
            page.screenshot(path=Path(folder) / f"{name}.png")
        for fault in page.evaluate(_AXE, rules):
            faults.setdefault(fault, name)
    for fault in page.evaluate(_MISFITS) if device == "phone" else ():
        faults.setdefault(fault, view)
    return faults
