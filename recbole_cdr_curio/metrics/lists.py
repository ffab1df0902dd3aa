"""The diversity metrics under RecBole's interface. `diversity.py` has the formulas."""

from typing import Any, ClassVar

from recbole.config import Config
from recbole.evaluator.base_metric import AbstractMetric
from recbole.evaluator.collector import DataStruct
from recbole.utils import EvaluatorType

from recbole_cdr_curio.core.rows import Floats, Ints
from recbole_cdr_curio.metrics import diversity


class ListMetric(AbstractMetric):
    """A figure for each `topk`, from the lists of one domain."""

    metric_type = EvaluatorType.RANKING
    metric_need: ClassVar[tuple[str, ...]] = ("rec.items",)

    def __init__(self, config: Config) -> None:
        super().__init__(config)
        self.topk = config["topk"]

    def measure(self, lists: Ints, data: DataStruct) -> Any:
        raise NotImplementedError

    def at_each_k(self, data: DataStruct) -> dict[str, Any]:
        name, lists = type(self).__name__.lower(), data["rec.items"].numpy()
        return {f"{name}@{k}": self.measure(lists[:, :k], data) for k in self.topk}

    def calculate_metric(self, dataobject: DataStruct) -> dict[str, float]:
        figures = self.at_each_k(dataobject).items()
        return {key: round(value, self.decimal_place) for key, value in figures}


class MeanOverLists(ListMetric):
    def per_list(self, data: DataStruct) -> dict[str, Floats]:
        return self.at_each_k(data)

    def calculate_metric(self, dataobject: DataStruct) -> dict[str, float]:
        figures = self.per_list(dataobject).items()
        return {key: round(diversity.mean_of(each), self.decimal_place) for key, each in figures}


class ILS(MeanOverLists):
    smaller = True
    metric_need = ("rec.items", "data.item_vectors")

    def measure(self, lists: Ints, data: DataStruct) -> Floats:
        return diversity.ils(lists, data["data.item_vectors"])


class InterListSimilarity(ListMetric):
    smaller = True

    def measure(self, lists: Ints, data: DataStruct) -> float:
        return diversity.inter_list_similarity(lists)


class Newness(MeanOverLists):
    metric_need = ("rec.items", "data.owners")

    def measure(self, lists: Ints, data: DataStruct) -> Floats:
        return diversity.newness(lists, *data["data.owners"])


class AD(ListMetric):
    def measure(self, lists: Ints, data: DataStruct) -> int:
        return diversity.aggregate_diversity(lists)


class CategoryCoverage(MeanOverLists):
    metric_need = ("rec.items", "data.item_categories")

    def measure(self, lists: Ints, data: DataStruct) -> Floats:
        return diversity.category_coverage(lists, data["data.item_categories"])


class Serendipity(MeanOverLists):
    metric_need = ("rec.items", "rec.topk", "data.popular_lists")

    def measure(self, lists: Ints, data: DataStruct) -> Floats:
        k = lists.shape[1]
        hits = data["rec.topk"].numpy()[:, :k]
        return diversity.serendipity(lists, hits, data["data.popular_lists"][:, :k])
