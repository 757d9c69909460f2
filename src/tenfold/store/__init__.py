"""The run folder and the model file, with their format versions."""
