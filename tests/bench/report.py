"""The results as Markdown, JSON and a chart."""

import json
from dataclasses import asdict, astuple, dataclass
from html import escape
from pathlib import Path

from contest import Result

CHARTED = ("full", "upsert", "parquet", "csv")
CHART_WIDTH, LABEL_WIDTH, BAR_WIDTH, LINE_HEIGHT = 720, 130, 420, 22


@dataclass(frozen=True)
class CaseResults:
    name: str
    title: str
    # The baseline is first.
    results: list[Result]

    def timed(self) -> list[Result]:
        return [result for result in self.results if result.samples]

    def ratios(self, result: Result) -> list[float | None]:
        """Wall time, CPU and peak memory over the baseline's. None where that is too small to measure."""
        pairs = zip(astuple(result.median()), astuple(self.timed()[0].median()), strict=True)
        return [value / base if base else None for value, base in pairs]


def verdict(result: Result) -> str:
    if result.error:
        return "failed"
    moved = "" if result.bytes_moved is None else f", {result.bytes_moved / 1e6:.2f} MB moved"
    return (f"differs in {', '.join(result.differs)}" if result.differs else "equal") + moved


def table(case: CaseResults) -> str:
    lines = [
        f"### {case.title}",
        "",
        "| Tool | Wall s | CPU s | Peak MiB | Result |",
        "|---|---|---|---|---|",
    ]
    for result in case.results:
        cells = [""] * 3
        if result.samples:
            figures = zip(astuple(result.median()), (2, 2, 0), case.ratios(result), strict=True)
            cells = [
                f"{value:.{digits}f}" + (f" ({ratio:.2f}x)" if ratio else "")
                for value, digits, ratio in figures
            ]
        lines.append(f"| {' | '.join([result.name, *cells, verdict(result)])} |")
    return "\n".join(lines) + "\n"


def document(setting: dict[str, object], cases: list[CaseResults]) -> str:
    def described(case: CaseResults, result: Result) -> dict[str, object]:
        if not result.samples:
            return asdict(result)
        median = asdict(result.median())
        return {
            **asdict(result),
            "median": median,
            "ratio": dict(zip(median, case.ratios(result), strict=True)),
        }

    results = {case.name: [described(case, result) for result in case.results] for case in cases}
    return json.dumps({**setting, "cases": results}, indent=2) + "\n"


def chart(rows: int, cases: list[CaseResults]) -> str:
    """One group of bars for each case, on a scale of its own."""
    shapes, y = [], 28
    for case in cases:
        shapes.append(f'<text x="16" y="{y}" font-weight="bold">{escape(case.title)}</text>')
        results = sorted(case.timed(), key=lambda result: result.median().wall_seconds)
        for result in results:
            y += LINE_HEIGHT
            median = result.median()
            width = max(1, round(BAR_WIDTH * median.wall_seconds / results[-1].median().wall_seconds))
            colour = "#0b6e99" if result.name == "strandline" else "#b6bec7"
            figures = f"{median.wall_seconds:.2f} s, {median.peak_mib:.0f} MiB"
            shapes += [
                f'<text x="{LABEL_WIDTH - 8}" y="{y}" text-anchor="end">{escape(result.name)}</text>',
                f'<rect x="{LABEL_WIDTH}" y="{y - 13}" width="{width}" height="17" fill="{colour}"/>',
                f'<text x="{LABEL_WIDTH + width + 8}" y="{y}">{figures}</text>',
            ]
        y += 2 * LINE_HEIGHT - 8
    caption = f"Median wall time and peak memory, {rows:,} rows. Shorter is better."
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{CHART_WIDTH}" height="{y + 16}"'
        ' font-family="sans-serif" font-size="13" fill="#1f2328">'
    )
    frame = [opening, f"<title>{caption}</title>", '<rect width="100%" height="100%" fill="#fff"/>']
    return "\n".join([*frame, *shapes, f'<text x="16" y="{y}" fill="#59636e">{caption}</text>', "</svg>\n"])


def save(folder: Path, rows: int, setting: dict[str, object], cases: list[CaseResults]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(document(setting, cases))
    (folder / "results.md").write_text("\n".join(map(table, cases)))
    (folder / "chart.svg").write_text(chart(rows, [case for case in cases if case.name in CHARTED] or cases))
