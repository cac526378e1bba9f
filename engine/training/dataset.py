"""A graph made ready for training. The runs of a comparison share one."""

from engine.graphs.events import EventGraph
from engine.graphs.split import split_points
from engine.plan.history import build_history
from engine.state.features import Features
from engine.state.placement import Placement


class Dataset:
    def __init__(self, graph: EventGraph) -> None:
        self.graph = graph
        self.history = build_history(graph)
        train_end, validation_end = split_points(graph.times)
        self.train = range(train_end)
        self.validation = range(train_end, validation_end)
        self.test = range(validation_end, graph.events)
        self._features: dict[Placement, Features] = {}

    def features(self, placement: Placement) -> Features:
        if placement not in self._features:
            self._features[placement] = Features(self.graph, placement)
        return self._features[placement]
