"""The re-rankers. To add one, subclass `Method` or `Borda` here and name it in `METHODS`."""

from recbole_cdr_curio.rerank.methods import adaptive, controls, greedy, secm, social
from recbole_cdr_curio.rerank.methods.base import Method

METHODS: dict[str, type[Method]] = {
    "none": Method,
    "secm": secm.SeCM,
    "adaptive": adaptive.Adaptive,
    "cbrs": secm.CBRS,
    "sc": social.SC,
    "uc": social.UC,
    "mmr": greedy.MMR,
    "dpp": greedy.DPP,
    "random": controls.Random,
    "unpopular": controls.Unpopular,
    "recency": controls.Recency,
}
