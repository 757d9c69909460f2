"""A typed polars frame as the inputs of an exported ONNX file, going by that file's metadata alone."""

import json

import numpy as np
import polars as pl


def onnx_inputs(session, frame):
    metadata = {key: json.loads(text) for key, text in session.get_modelmeta().custom_metadata_map.items()}
    inputs = {}
    for each in metadata["inputs"]:
        cells = frame[each["column"]]
        if each["kind"] == "text":
            inputs[each["name"]] = _terms(cells, metadata["tokenizer"])
        elif each["kind"] == "vectors":
            inputs[each["name"]] = frame[each["name"]].to_numpy()
        elif "levels" in each:
            inputs[each["name"]] = cells.cast(pl.String).fill_null("").to_numpy()[:, None]
        else:
            numbers = cells.dt.epoch("us") / 1e6 if each["kind"] == "date" else cells
            inputs[each["name"]] = numbers.cast(pl.Float64).to_numpy()[:, None]
    return inputs


def _terms(cells, tokenizer):
    texts = cells.fill_null("").str.normalize("NFC").str.to_lowercase()
    texts = texts.str.replace_all(tokenizer["long_number"], tokenizer["replacement"])
    rows = texts.str.extract_all(tokenizer["term"]).to_list()
    longest = max(1, *map(len, rows))
    return np.array([terms + [""] * (longest - len(terms)) for terms in rows], dtype=object)
