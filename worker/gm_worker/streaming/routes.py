"""`--route`: the results with a tag also go to a topic of their own."""

from collections.abc import Iterator, Sequence

import numpy as np

from gm_worker.kafka.contract import Batch, Client, Outgoing, TopicState
from gm_worker.settings.stream import Route
from gm_worker.streaming.topics import prepare_output
from gm_worker.tagging.tagger import ServedModel, Tagged
from gmcnn.errors import UserError


def check_routes(routes: Sequence[Route], models: Sequence[ServedModel]) -> None:
    for task, label, _ in routes:
        labels = [label for served in models if served.task == task for label in served.model.labels]
        if not labels:
            tasks = ", ".join(dict.fromkeys(model.task for model in models))
            raise UserError(f"--route names the task {task!r}, which no model has. The tasks are: {tasks}.")
        if label not in labels:
            choices = ", ".join(list(dict.fromkeys(labels))[:30])
            raise UserError(
                f"--route names the label {label!r}, which {task} lacks. Its labels are: {choices}."
            )


class Router:
    def __init__(self, routes: Sequence[Route], client: Client, source: TopicState) -> None:
        self._routes = routes
        names = dict.fromkeys(route.topic for route in routes)
        self.destinations = [prepare_output(client, name, source) for name in names]
        for destination in self.destinations:
            if destination.is_compacted:
                raise UserError(
                    f"The topic {destination.name} is compacted, which would drop routed results. "
                    "Set its cleanup.policy to delete, or give --route another topic."
                )

    def choose(self, tagged: Tagged) -> list[np.ndarray]:
        """For each destination, whether each result goes there. Two routes to one topic send it once."""
        return [
            np.any(
                [tagged.has_tag(task, label) for task, label, topic in self._routes if topic == name], axis=0
            )
            for name, *_ in self.destinations
        ]

    def copies(self, chosen: Sequence[np.ndarray], results: Batch) -> Iterator[Outgoing]:
        for destination, is_chosen in zip(self.destinations, chosen, strict=True):
            if routed := results.select(np.flatnonzero(is_chosen).tolist()):
                yield destination.outgoing(routed)
