"""A served model's OpenAPI 3.1 document, made from its columns and classes alone."""

from typing import Any

from tenfold._declaring import options_of
from tenfold.api.answering import needed_columns
from tenfold.api.model import Model
from tenfold.data.columns import Column
from tenfold.options import PredictedColumns
from tenfold.runtime.model import FittedModel
from tenfold.serving.bodies import MOST_BYTES, MOST_ROWS, MOST_ROWS_WITH_REASONS

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}
NUMBER: Schema = {"type": "number"}
CELL: Schema = {
    "type": ["string", "number", "boolean", "null"],
    "description": "null is a missing value. Text is read as a file's cell is. What does not fit the "
    "column is treated as unknown, with a warning.",
}
PARAMETERS: dict[str, Schema] = {
    "reasons": {"type": "integer", "minimum": 1, "maximum": 100},
    "coverage": {"type": "number", "exclusiveMinimum": 0, "exclusiveMaximum": 1},
}
REFUSALS = {
    "413": f"Over {MOST_BYTES:,} bytes or {MOST_ROWS:,} rows; with reasons, {MOST_ROWS_WITH_REASONS:,} rows.",
    "415": "The content type is not application/json.",
    "422": "Bad input. `row` counts from 0.",
    "503": "The log cannot be written.",
}


def document(model: Model, has_token: bool) -> Schema:
    fitted, helps = model._fitted, {each.name: each.help for each in options_of(PredictedColumns)}
    columns = {name: _cell(column) for name, column in needed_columns(fitted).items()}
    offered = [] if not fitted.memory else ["reasons"] if fitted.target.any_of else list(PARAMETERS)
    guarded = {"401": "The token is absent or wrong."} if has_token else {"403": "The host is not localhost."}

    def responses(about: str, schema: Schema, refusals: dict[str, str]) -> Schema:
        refused = {code: _content(text, _named("Error")) for code, text in (guarded | refusals).items()}
        return {"200": _content(about, schema)} | refused

    rows = {"oneOf": [_named("Row"), _list(_named("Row")) | {"maxItems": MOST_ROWS}]}
    answered = _object({"model_id": TEXT, "predictions": _list(_named("Prediction"))})
    predict = {
        "operationId": "predict",
        "parameters": [
            {"name": name, "in": "query", "description": helps[name], "schema": PARAMETERS[name]}
            for name in offered
        ],
        "requestBody": _content("One row, or a list of rows.", rows) | {"required": True},
        "responses": responses("A prediction for each row, in order.", answered, REFUSALS),
    }
    state = _object({"status": {"const": "ok"}, "model_id": TEXT, "warnings": _list(TEXT)})
    health = {
        "operationId": "health",
        "responses": responses("The model that answers. A warning says why its file was refused.", state, {}),
    }
    schemas = {
        "Cell": CELL,
        "Row": _object(columns) | {"additionalProperties": _named("Cell")},
        "Prediction": _prediction(fitted),
        "Error": _object(
            {"error": TEXT, "row": {"type": ["integer", "null"]}, "column": {"type": ["string", "null"]}}
        ),
    }
    schemes = {"token": {"type": "http", "scheme": "bearer"}} if has_token else {}
    return {
        "openapi": "3.1.0",
        "info": {"title": f"{', '.join(fitted.target.columns)}, by {model.name}", "version": model.id},
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}},
        "components": {"schemas": schemas, "securitySchemes": schemes},
        "security": [{name: []} for name in schemes],
    }


def _cell(column: Column) -> Schema:
    """What is expected, and then all else that is taken."""
    expected = {"continuous": NUMBER, "date": TEXT | {"format": "date"}}.get(column.kind, TEXT)
    if column.levels:
        expected = TEXT | {"enum": list(column.levels)}
    about = column.kind + (f", in {column.unit}" if column.unit else "")
    return {"description": about, "anyOf": [expected, _named("Cell")]}


def _prediction(model: FittedModel) -> Schema:
    target = model.target
    label = {"enum": list(target.classes)}
    always = {
        "prediction": _list(label) if target.any_of else label,
        "probabilities": _object(dict.fromkeys(target.names, NUMBER)),
        "reasons": _list(_object({"reason": TEXT, "contribution": NUMBER})),
        "warnings": _list(TEXT),
    }
    if target.paths:
        always["levels"] = _object({name: {"type": ["string", "null"]} for name in target.columns})
    if model.card:
        always["points"] = {"type": "integer"}
    asked = {"reasons_for": label} if target.any_of else {"set": _list(label)}
    return _object(always) | {"properties": always | asked}


def _object(properties: dict[str, Schema]) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _list(items: Schema) -> Schema:
    return {"type": "array", "items": items}


def _named(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _content(about: str, schema: Schema) -> Schema:
    return {"description": about, "content": {"application/json": {"schema": schema}}}
