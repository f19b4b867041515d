"""Results as Markdown."""
from collections.abc import Sequence

Figures = dict[str, float]  # by column
Results = dict[str, Figures]  # by row


def with_ratios(results: Results, column: str, reference: str) -> Results:
    """Adds each row's `column` as a multiple of that of the row `reference`, if it raced."""
    if reference not in results:
        return results
    unit = results[reference][column]
    return {
        name: {column: row[column], f"× {reference}": row[column] / unit, **row}
        for name, row in results.items()
    }


def format_figure(value: float) -> str:
    if value == 0 or value >= 100:
        return f"{value:,.0f}"
    return f"{value:#.3g}"


def print_table(title: str, caption: str, results: Results) -> None:
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |"

    columns = list(dict.fromkeys(column for row in results.values() for column in row))
    lines = [line(["", *columns]), line(["---", *["---:"] * len(columns)])]
    for name, row in results.items():
        lines.append(line([name, *(format_figure(row[c]) if c in row else "" for c in columns)]))
    print(f"\n### {title}\n\n{caption}\n", *lines, sep="\n", flush=True)
