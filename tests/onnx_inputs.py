"""A typed polars frame as the inputs of an exported ONNX file, going by that file's metadata alone."""

import json
import re
import unicodedata

import numpy as np
import polars as pl


def metadata_of(session):
    return {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}


def onnx_inputs(session, frame):
    metadata, inputs = metadata_of(session), {}
    for each in metadata["inputs"]:
        cells = frame[each["column"]]
        if each["kind"] == "text":
            rows = [terms_of(text, metadata["tokenizer"] | each) for text in cells.fill_null("")]
            longest = max(1, *map(len, rows))
            inputs[each["name"]] = np.array([row + [""] * (longest - len(row)) for row in rows], dtype=object)
        elif each["kind"] == "vectors":
            inputs[each["name"]] = frame[each["name"]].to_numpy()
        elif "levels" in each:
            inputs[each["name"]] = cells.cast(pl.String).fill_null("").to_numpy()[:, None]
        else:
            numbers = cells.dt.epoch("us") / 1e6 if each["kind"] == "date" else cells
            inputs[each["name"]] = numbers.cast(pl.Float64).to_numpy()[:, None]
    return inputs


def terms_of(text, patterns):
    text = unicodedata.normalize("NFC", text)
    if re.match(patterns["gap"], text):
        return []
    return re.findall(
        patterns["term"], re.sub(patterns["long_number"], patterns["replacement"], text.lower())
    )
