"""The README and the pages under docs/, parsed into prose, code blocks, links and anchors."""

import re
import textwrap
from collections import Counter
from dataclasses import dataclass, replace

from harness import ROOT

FENCED = re.compile(r"^((?: *<!--.*-->\n)*) *```(\S*)\n((?:.*\n)*?) *```$", re.M)
MARK = re.compile(r"<!-- (\w+):? ?(.*?) ?-->")


@dataclass
class Block:
    page: str
    line: int
    language: str
    marks: dict
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    def commands(self):
        """The shell commands of the block. Those of a YAML block are its `run:` steps."""
        text = self.text.replace("\\\n", "")
        pattern = {"sh": r"^[^#\n].*", "console": r"^\$ (.*)", "yaml": r"run: (.*)"}
        lines = re.findall(pattern.get(self.language, "(?!)"), text, re.M)
        return [command for line in lines for command in line.split(" && ")]

    def examples(self):
        """The parts that comments head, each as a block."""
        for found in re.finditer(r"^#.*\n(?:[^#].*\n)*", self.text, re.M):
            line = self.line + 1 + self.text.count("\n", 0, found.start())
            yield replace(self, line=line, text=found[0])

    def shown_output(self):
        if self.language == "console":
            return [line for line in self.text.splitlines() if not line.startswith("$ ")]
        return self.text.splitlines() if "printed" in self.marks else []


class Page:
    def __init__(self, path):
        self.path, self.name, self.text = path, str(path.relative_to(ROOT)), path.read_text()
        self.blocks = [self.block_of(match) for match in FENCED.finditer(self.text)]
        self.prose = FENCED.sub(lambda match: "\n" * match[0].count("\n"), self.text)

    def __str__(self):
        return self.name

    def block_of(self, match):
        line = self.text.count("\n", 0, match.start(3))
        marks = dict(MARK.findall(match[1]))
        return Block(self.name, line, match[2], marks, textwrap.dedent(match[3]))

    def code_spans(self):
        return [" ".join(span.split()) for _, span in re.findall(r"(`+)(.+?)\1", self.prose, re.S)]

    def links(self):
        """The path and the anchor of each relative link."""
        for target in re.findall(r"\]\((?!\w+://)([^)\s]+)\)", self.prose):
            path, _, anchor = target.partition("#")
            yield (self.path.parent / path).resolve() if path else self.path, anchor

    def anchors(self):
        """Those that GitHub gives the headings."""
        seen = Counter()
        for heading in re.findall(r"^#+ (.*)", self.prose, re.M):
            slug = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


README = ROOT / "README.md"
PAGES = {path: Page(path) for path in [README, *sorted((ROOT / "docs").rglob("*.md"))]}
BLOCKS = [block for page in PAGES.values() for block in page.blocks]
