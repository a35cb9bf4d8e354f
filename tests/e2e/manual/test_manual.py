"""The manual's links, and that none of its examples goes untested."""
import re
import unittest

import test_manual_guides  # noqa: F401
import test_manual_reference  # noqa: F401
from manual_harness import FENCE, PAGES, ROOT, PageTest, blocks_of

INDEX = ROOT / "docs/README.md"
OUR_FOLDERS = "docs/(guide|reference|internals|examples)/"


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

    def assert_leads_to_one_place(self, link, source):
        name, _, anchor = link.partition("#")
        target = source.parent / name if name else source
        self.assertTrue(target.exists())
        if anchor:
            self.assertEqual(anchors_in(target).count(anchor), 1)

    def test_each_link_leads_to_one_place(self):
        for path in *PAGES.values(), INDEX, ROOT / "CHANGELOG.md":
            for link in links_in(path):
                with self.subTest(page=path.name, link=link):
                    self.assert_leads_to_one_place(link, path)

    def test_each_page_that_the_source_names_exists(self):
        for line in (ROOT / "mentions.txt").read_text().splitlines():
            file, _, mention = line.partition(":")
            # Tests also name files in the docs/ of the repositories that they make.
            if not file.startswith("./tests/") or re.match(OUR_FOLDERS, mention):
                with self.subTest(line):
                    self.assert_leads_to_one_place(mention, PAGES["README"])

    def test_the_index_leads_to_each_page(self):
        linked = {INDEX.parent / link for link in links_in(INDEX)}
        self.assertEqual(set(PAGES.values()) - linked, {PAGES["README"]})
