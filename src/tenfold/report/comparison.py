"""The page of a comparison."""

from typing import Any

from tenfold.errors import counted
from tenfold.report import columns
from tenfold.report import performance as decisions
from tenfold.report.blocks import Block, Section, Text, Tile, Tiles
from tenfold.report.blocks import Report as Page
from tenfold.report.leaderboard import leaderboard_blocks, verdict_blocks
from tenfold.report.method import method_blocks
from tenfold.report.overfitting import overfitting_blocks
from tenfold.report.performance import curve_blocks
from tenfold.report.reasons import reason_blocks
from tenfold.report.sentences import Summary, data_sentence, scores_of
from tenfold.report.wording import joined, shown


def comparison_page(summary: Summary, data: dict[str, Any]) -> Page:
    task = summary["task"]
    any_of = task["kind"] == "any_of"
    noun, classes = "label" if any_of else "class", len(task["classes"])
    subject = " > ".join(task["target"])
    if any_of:
        subject = joined(list(task["classes"])) if classes <= 3 else f"{classes:,} labels"
    facts = [
        task["data"],
        counted(task["rows"], "row"),
        counted(len(task["features"]), "column"),
        f"{classes:,} {'labels' if any_of else 'classes'}",
        f"{counted(sum(row['splits'] > 0 for row in summary['leaderboard']), 'model')} compared",
    ]
    sections = [
        Section("verdict", "The verdict", verdict_blocks(summary)),
        Section("leaderboard", "How the models compare", leaderboard_blocks(summary, data["intervals"])),
        Section("decisions", "What it gets right and wrong", _decisions(summary, data)),
        Section("curves", "The trade-offs", curve_blocks(data["views"], noun)),
        Section("why", "Why it decides as it does", reason_blocks(summary, data)),
        Section("overfitting", "Learned, or only memorised?", overfitting_blocks(summary)),
        Section("data", "The data", _data(summary, data, noun)),
        Section("method", "How this was done", method_blocks(summary)),
    ]
    return Page("Model comparison", f"Predicting {subject}", " · ".join(facts), sections, summary["findings"])


def _decisions(summary: Summary, data: dict[str, Any]) -> list[Block]:
    model, views, learned = summary["verdict"]["delivered"], data["views"], summary["decision"]["learned"]
    opening = f"This is how {model} did on {data['predictions']:,} rows that it had not seen."
    opening += " A row counts each time that it was held out." * data["repeated"]
    opening += " Rows count by their weights." * data["weighted"]
    blocks: list[Block] = [Text(opening), *_levels(summary)]
    in_slider = data["slider"] and not learned and summary["decision"]["cutoff"] is not None
    blocks += decisions.confusion_blocks(views, drawn=not in_slider)
    if data["slider"]:
        blocks += decisions.slider_blocks(data["slider"], views[-1]["names"])
        if learned:
            differ = (
                "The matrix above used a threshold chosen without each row, so the slider can differ from it."
            )
            blocks.append(Text(differ, "note"))
    blocks += [block for view in views for block in decisions.class_blocks(view)]
    return [*blocks, decisions.measures_key(), *decisions.subgroup_blocks(summary["by"])]


def _levels(summary: Summary) -> list[Block]:
    scores = scores_of(summary, summary["verdict"]["delivered"])
    metrics = [name for name in scores if name.startswith("accuracy_level")]
    tiles = [
        Tile(level, shown(metric, scores[metric]), ["Rows that are right down to this level."])
        for level, metric in zip(summary["task"]["target"], metrics, strict=False)
    ]
    return [Tiles(tiles)] if tiles else []


def _data(summary: Summary, data: dict[str, Any], noun: str) -> list[Block]:
    task = summary["task"]
    return [
        Text(" ".join([data_sentence(summary), *task["notes"]])),
        *columns.share_blocks(task["classes"], task["rows"], noun),
        *columns.distribution_blocks(data["columns"], task["classes"], data["show_rows"]),
        *columns.column_table(data["columns"], task["rows"], task["excluded"]),
    ]
