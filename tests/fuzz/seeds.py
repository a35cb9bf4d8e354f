"""Makes a target's first inputs and its dictionary from seeds/TARGET.txt, whose lines are:

LETTER TEXT                      one input, with backslash escapes; indented lines continue it
@literals LETTERS FILES          each string in these C or Python files, for each parser
@blocks LETTERS LANGUAGE FILES   each fenced block in these pages, for each parser
@words FILES                     the words of the strings in these files, for the dictionary
"""
import codecs
import re
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
WORD_MAX_BYTES = 32

STRING = rb'"((?:[^"\\\n]|\\.)*)"'
NOT_STRING = rb"#include.*|'\\?.'"


def texts_of(patterns):
    for pattern in patterns:
        paths = sorted(ROOT.glob(pattern))
        if not paths:
            raise SystemExit(f"no file matches {pattern}")
        yield from (path.read_bytes() for path in paths)


def unescape(text):
    return codecs.escape_decode(re.sub(rb"\\(?=[^\\'\"abfnrtvx0-7])", b"", text), "ignore")[0]


def literals_in(patterns):
    for text in texts_of(patterns):
        joined = re.sub(rb'"\n\s+"', b"", text)
        yield from map(unescape, filter(None, re.findall(NOT_STRING + b"|" + STRING, joined)))


def blocks_in(language, patterns):
    for text in texts_of(patterns):
        yield from re.findall(rb"```%s\n(.*?)\n```" % language.encode(), text, re.DOTALL)


def read(target):
    """Gives the inputs and the words."""
    inputs, words = set(), set()
    for line in (HERE / "seeds" / f"{target}.txt").read_text().replace("\n  ", "").splitlines():
        kind, _, rest = line.partition(" ")
        if kind == "@words":
            for literal in literals_in(rest.split()):
                few = literal.count(b" ") < 3 or literal.startswith(b" ")
                words.update([literal, *literal.split()] if few else [])
        elif kind in ("@literals", "@blocks"):
            letters, *more = rest.split()
            samples = literals_in(more) if kind == "@literals" else blocks_in(more[0], more[1:])
            inputs.update(letter.encode() + sample for sample in samples for letter in letters)
        elif kind not in ("", "#"):
            inputs.add(kind.encode() + codecs.escape_decode(rest.encode())[0])
    return sorted(inputs), sorted(word for word in words if 0 < len(word) <= WORD_MAX_BYTES)


def write(target, folder, dictionary):
    inputs, words = read(target)
    for number, contents in enumerate(inputs):
        (folder / str(number)).write_bytes(contents)
    escaped = ("".join(f"\\x{byte:02x}" for byte in word) for word in words)
    dictionary.write_text("".join(f'"{word}"\n' for word in escaped))
