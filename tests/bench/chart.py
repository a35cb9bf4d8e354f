"""Draws docs/internals/performance.svg from the rows of performance.md that name a peer."""
import html
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs/internals"
FIGURE = r"([\d,.]+)( ms|/s)"
PEER = rf"(bubblewrap|Codex|sandbox-runtime|empty handler|OPA|Vault) {FIGURE}"
LEFT, WIDTH, ROW = 130, 470, 20


def panels():
    for line in (DOCS / "performance.md").read_text().splitlines():
        cells = line.split(" | ")
        if len(cells) > 2 and (peers := re.findall(PEER, cells[2])):
            ours = ("Writ", *re.search(FIGURE, cells[1]).groups())
            yield cells[0].strip("| ").replace("`", ""), [ours, *peers]


def text(x, y, words, style=""):
    return f'<text x="{x:.0f}" y="{y}" {style}>{html.escape(words)}</text>'


def main():
    parts, y = [], 0
    for title, bars in panels():
        y += ROW + 8
        better = "shorter" if bars[0][2] == " ms" else "longer"
        parts.append(text(10, y, f"{title} ({better} is better)", 'font-weight="bold"'))
        values = [float(number.replace(",", "")) for _, number, _ in bars]
        for (name, number, unit), value in zip(bars, values):
            y += ROW
            width, fill = WIDTH * value / max(values), "#5046e5" if name == "Writ" else "#aab"
            parts += [
                text(LEFT - 8, y, name, 'text-anchor="end"'),
                f'<rect x="{LEFT}" y="{y - 12}" width="{width:.0f}" height="15" fill="{fill}"/>',
                text(LEFT + width + 6, y, number + unit),
            ]
    (DOCS / "performance.svg").write_text(
        f'<svg xmlns="http://www.w3.org/2000/svg" width="690" height="{y + ROW}" font-size="13" '
        'font-family="sans-serif">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


if __name__ == "__main__":
    main()
