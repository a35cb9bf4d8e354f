"""The manual's links, and that none of its examples goes untested."""
import re
import unittest

import test_manual_guides  # noqa: F401
import test_manual_reference  # noqa: F401
from manual_harness import FENCE, PAGES, PageTest, blocks_of


def prose_of(path):
    return FENCE.sub("", path.read_text())


def links_in(path):
    text = re.sub(r"`[^`\n]*`", "code", prose_of(path))
    return re.findall(r"\]\((?!https?:)([^)]*)\)", text)


def anchors_in(path):
    """As GitHub makes them, but for the numbers that it gives to repeated headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


class Manual(unittest.TestCase):
    def test_each_page_with_an_example_has_a_test(self):
        tested = [test.PAGE for test in PageTest.__subclasses__()]
        self.assertCountEqual(filter(blocks_of, PAGES), tested)
        for page, path in PAGES.items():
            self.assertNotRegex(prose_of(path), "```|~~~", f"{page} has a fence that is not closed")

    def test_each_link_leads_to_one_place(self):
        for page, path in PAGES.items():
            for link in links_in(path):
                with self.subTest(page=page, link=link):
                    name, _, anchor = link.partition("#")
                    target = path.parent / name if name else path
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertEqual(anchors_in(target).count(anchor), 1)

    def test_the_readme_leads_to_each_page(self):
        linked = {PAGES["README"].parent / link for link in links_in(PAGES["README"])}
        self.assertEqual(set(PAGES.values()) - linked, {PAGES["README"]})
