"""The ways to train a model. Each module has `fit(data: TrainingSet, seed: int, workers: int) -> Model`."""
