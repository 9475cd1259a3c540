"""Draws a replayed history: each commit's compiles and wall time, beside ninja's."""

from pathlib import Path

_COLOURS = {"ninja ": "#b8bec6", "config ": "#1565c0"}
_NAMES = {"ninja ": "ninja with depfiles", "config ": "shaderlink"}


def draw(rows: list[dict], file: Path) -> None:
    import matplotlib  # Only now, since a child's peak memory starts at its parent's.
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "history"})
    figure, commits = Figure(figsize=(9, 5), layout="constrained"), range(1, len(rows) + 1)
    panels = figure.subplots(2, sharex=True)
    for panel, column, title in zip(panels, ("compiles", "wall s"), ("Compiles", "Seconds"), strict=True):
        for shift, (tool, name) in zip((-0.2, 0.2), _NAMES.items(), strict=True):
            values = [row[tool + column] for row in rows]
            label = f"{name}: {sum(values):,.0f}"
            panel.bar([each + shift for each in commits], values, 0.4, color=_COLOURS[tool], label=label)
        if column == "compiles":
            limits = [row["limit"] for row in rows]
            panel.plot([each + 0.2 for each in commits], limits, "k_", label=f"outputs that change: {sum(limits):,}")
        panel.set_ylabel(title)
        panel.spines[["top", "right"]].set_visible(False)
        panel.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
    panels[-1].set_xlabel("Commits, oldest first")
    figure.savefig(file, metadata={"Date": None, "Creator": None} if file.suffix == ".svg" else None)
