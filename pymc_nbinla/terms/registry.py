"""The latent models by name."""

from pymc_nbinla.terms.autoregressive import AR, AR1
from pymc_nbinla.terms.besag import Besag, BesagProper
from pymc_nbinla.terms.bym import BYM, BYM2
from pymc_nbinla.terms.generic import Generic0, Z
from pymc_nbinla.terms.independent import IID, IID2D, Exchangeable, ExchangeablePositive
from pymc_nbinla.terms.kind import Kind
from pymc_nbinla.terms.walks import RW1, RW2, Seasonal

MODELS: dict[str, type[Kind]] = {
    "iid": IID,
    "iid2d": IID2D,
    "rw1": RW1,
    "rw2": RW2,
    "ar1": AR1,
    "ar": AR,
    "seasonal": Seasonal,
    "besag": Besag,
    "besagproper": BesagProper,
    "bym": BYM,
    "bym2": BYM2,
    "generic0": Generic0,
    "z": Z,
}

GROUP_MODELS: dict[str, type[Kind]] = {
    "exchangeable": Exchangeable,
    "exchangeablepos": ExchangeablePositive,
} | {name: MODELS[name] for name in ("iid", "ar1", "ar", "rw1", "rw2", "besag")}
"""Each has its log precision first, which a group holds at 0."""
