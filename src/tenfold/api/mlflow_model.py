"""The program of an exported MLflow model. MLflow copies this file, and runs it to load the model."""

from typing import Any

import pandas
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel

import tenfold


class TenfoldModel(PythonModel):
    def load_context(self, context: Any) -> None:
        self.model = tenfold.load_model(context.artifacts["model"], trusted=context.model_config["trusted"])

    def predict(self, context: Any, model_input: pandas.DataFrame, params: Any = None) -> pandas.DataFrame:
        table = self.model.predict_table(model_input)
        return pandas.DataFrame(table.to_dict(as_series=False), index=model_input.index)


set_model(TenfoldModel())
