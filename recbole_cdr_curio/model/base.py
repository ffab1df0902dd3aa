"""The bases of our models. They supply RecBole's interface from `loss_terms` and a scorer."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import torch
from recbole.config import Config
from recbole.data.interaction import Interaction
from recbole.model.abstract_recommender import GeneralRecommender
from recbole.utils import EvaluatorType, InputType
from torch import Tensor

from recbole_cdr_curio.core.catalogue import Domain
from recbole_cdr_curio.core.packing import pack, unpack
from recbole_cdr_curio.core.query import Query
from recbole_cdr_curio.core.settings import Settings
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.model.parts.precision import trains_in_bfloat16
from recbole_cdr_curio.pipeline.fallback import popularity_scorer
from recbole_cdr_curio.pipeline.scorer import FoldIn, Scorer, VectorScorer
from recbole_cdr_curio.pipeline.scorers import STORED_CLASSES

# What RecBole's interface, which has no masks, gives an item with no training row.
UNTRAINED = -1e4

Vectors = Mapping[Domain, tuple[Tensor, Tensor]]


class SplitModel(GeneralRecommender):
    """A model that is built from `dataset.split`, with checked settings in `self.settings`.

    It has `loss_terms`, and either `freeze` or a `score` of its own.
    """

    input_type = InputType.PAIRWISE
    settings_class: ClassVar[type[Settings]] = Settings
    needs_two_domains: ClassVar[bool] = False  # or more
    takes_many_domains: ClassVar[bool] = True
    takes_steps: ClassVar[bool] = True  # of gradient descent
    reads_products: ClassVar[bool] = False  # whether `split.products` is loaded unasked
    serves_newcomers: ClassVar[bool] = False  # whether a `score` of its own takes user -1

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.split: Split = dataset.split
        self.settings: Any = self.read_settings(config)
        self.seed = config["seed"]
        self.ranks = config["eval_type"] != EvaluatorType.VALUE
        wants_amp = self.takes_steps and bool(config["enable_amp"])
        self.in_bfloat16 = trains_in_bfloat16(wants_amp, self.device)
        self.term_names: list[str] = []
        self._frozen: Scorer | None = None

    @classmethod
    def read_settings(cls, config: Config | dict[str, Any]) -> Settings:
        names = cls.settings_class.model_fields
        return cls.settings_class.parse({name: config[name] for name in names if name in config})

    def loss_terms(self, batch: Interaction) -> dict[str, Tensor]:
        """The weighted terms of the loss, by the names under which they are logged."""
        raise NotImplementedError

    def freeze(self) -> Scorer:
        """A scorer of copies of what the weights now give. It is called within `scoring`."""
        raise NotImplementedError

    def score(self, query: Query) -> Tensor:
        """A new tensor of `query.users` by the items of `query.domain`."""
        return self.frozen().score(query)

    def parameter_groups(self) -> list[dict[str, Any]]:
        """What the optimiser is given, for a model whose weights learn at different rates."""
        return [{"params": list(self.parameters())}]

    def choices(self) -> Any:
        """What training settled, apart from the epochs, as values that JSON can hold."""

    def inherit(self, choices: Any) -> None:
        """Before a refit, take over the `choices` of the model that was validated."""

    def scorer(self) -> Scorer:
        """What the pipeline scores with. It holds for as long as the weights do."""
        return self.frozen() if type(self).score is SplitModel.score else OwnScorer(self.eval())

    def frozen(self) -> Scorer:
        if self._frozen is None:
            with self.scoring():
                self._frozen = self.freeze()
        return self._frozen

    @contextmanager
    def scoring(self) -> Iterator[None]:
        """No dropout and no gradients, whatever mode the model is in."""
        was_training = self.training
        try:
            with torch.no_grad():
                self.eval()
                yield
        finally:
            super().train(was_training)

    def calculate_loss(self, interaction: Interaction) -> tuple[Tensor, ...]:
        # RecBole's own autocast would choose float16 on a GPU, where the divergences overflow.
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.in_bfloat16):
            terms = self.loss_terms(interaction)
        self.term_names, self._frozen = list(terms), None
        return tuple(term.float() for term in terms.values())

    def predict(self, interaction: Interaction) -> Tensor:
        users, items = interaction[self.USER_ID].cpu().numpy(), interaction[self.ITEM_ID]
        scores = torch.zeros(items.shape, device=items.device)
        for domain in self.split.domains:
            if (here := domain.holds(items)).any():
                query = self.split.query("train", domain, users[here.cpu().numpy()])
                scores[here] = (
                    self.scorer().score_candidates(query, items[here, None])[:, 0].to(scores)
                )
        return self._last_if_untrained(scores, items.cpu().numpy()) if self.ranks else scores

    def full_sort_predict(self, interaction: Interaction) -> Tensor:
        users = interaction[self.USER_ID].cpu().numpy()
        scores = [self.score(self.split.query("train", d, users)) for d in self.split.domains]
        joined = torch.cat([scores[0][:, :1], *scores], dim=1).to(self.device)
        return self._last_if_untrained(joined, np.arange(self.n_items)).view(-1)

    def train(self, mode: bool = True) -> Self:
        if mode:
            self._frozen = None
        return super().train(mode)

    def _load_from_state_dict(self, *args: Any, **kwargs: Any) -> None:
        self._frozen = None
        super()._load_from_state_dict(*args, **kwargs)

    def _last_if_untrained(self, scores: Tensor, items: np.ndarray) -> Tensor:
        is_untrained = torch.from_numpy(~self.split.is_ranked[items])
        return scores.masked_fill_(is_untrained.to(scores.device), UNTRAINED)


class VectorModel(SplitModel):
    """A model that scores by a dot product. Its `embed` runs once for each set of weights."""

    def embed(self) -> Vectors:
        """For each domain, a vector for every user and one for each of the domain's items."""
        raise NotImplementedError

    def fold_in(self) -> FoldIn | None:
        """How a user whom training never met gets a vector, if they can."""
        return None

    def freeze(self) -> Scorer:
        vectors = self.embed()
        # Domains that share a table of users share its copy.
        copies = {id(users): users.detach().clone() for users, _ in vectors.values()}
        users = tuple(copies[id(vectors[domain][0])] for domain in self.split.domains)
        items = tuple(vectors[domain][1].detach().clone() for domain in self.split.domains)
        return VectorScorer(users, items, self.fold_in())


class SolvedModel(SplitModel):
    """A model with no gradient steps: the trainer's first batch calls `solve`.

    RecBole runs the constructor again on loading, so `solve` keeps its results in buffers.
    """

    takes_steps = False

    def __init__(self, config: Config, dataset: Any) -> None:
        super().__init__(config, dataset)
        self.unused = torch.nn.Parameter(torch.zeros(()))  # the trainer calls backward
        self.register_buffer("solved", torch.tensor(False))

    def solve(self) -> None:
        raise NotImplementedError

    def loss_terms(self, batch: Interaction) -> dict[str, Tensor]:
        if not self.solved:
            with torch.no_grad():
                self.solve()
            self.solved.fill_(True)
        return {"loss": self.unused * 0}


class FittedModel(SolvedModel):
    """A model whose `solve` sets `fitted` to a scorer, which its checkpoint then holds."""

    serves_newcomers = True
    fitted: Scorer | None = None

    def freeze(self) -> Scorer:
        """RecBole asks for a score before it trains, to count operations."""
        return self.fitted or popularity_scorer(self.split, self.split.popularity)

    def get_extra_state(self) -> Any:
        return pack(self.fitted)

    def set_extra_state(self, state: Any) -> None:
        tree, tensors = state
        self.fitted = unpack(tree, tensors, STORED_CLASSES)


class OwnScorer(Scorer):
    """Calls a `score` that someone wrote. Whether that is safe across threads is up to them."""

    def __init__(self, model: SplitModel) -> None:
        self.model = model

    @property
    def serves_newcomers(self) -> bool:
        return self.model.serves_newcomers

    @torch.no_grad()
    def score(self, query: Query) -> Tensor:
        return self.model.score(query)
