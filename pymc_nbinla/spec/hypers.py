"""A user's `hyper`, applied to a model's defaults."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from pymc_nbinla.errors import PyINLAError
from pymc_nbinla.hyper import Hyper
from pymc_nbinla.priors.base import Prior
from pymc_nbinla.priors.registry import canonical, make_prior
from pymc_nbinla.terms.kind import Default
from pymc_nbinla.terms.settings import Settings, choose, wrong

KEYS = ("id", "prior", "param", "initial", "fixed")
MAX_THETA = 100


def entries(options: Settings, defaults: Sequence[Default]) -> list[Settings]:
    """The user's entry for each default, from a dict by name or a list of dicts with an `id`."""
    given, where = options.get("hyper", {}), options.at("hyper")
    if not isinstance(given, Mapping | list | tuple):
        raise wrong(where, given, "a list of dicts, or a dict of them by name")
    if given and not defaults:
        raise PyINLAError(f"{where} is given, but this model has no hyperparameter: remove it.")
    places = {name: k for k, default in enumerate(defaults) for name in (*default.names, f"theta{k + 1}")}
    places |= {"theta": 0} if len(defaults) == 1 else {}
    found: dict[int, Settings] = {}
    for key, value in given.items() if isinstance(given, Mapping) else enumerate(given):
        name = choose(where, key, places) if isinstance(given, Mapping) else None
        entry = Settings(f"{where}[{key!r}]", value, KEYS)
        if not name and "id" not in entry and len(defaults) > 1:
            names = [default.names[0] for default in defaults]
            raise PyINLAError(f"{entry.where} has no 'id', and entries are not matched by position: use {names}.")
        place = places[entry.choice("id", places, name or "theta")]
        if place in found:
            raise PyINLAError(f"{where} has two entries for {defaults[place].names[0]!r}: merge them.")
        found[place] = entry
    return [found.get(k, Settings(f"{where}[{d.names[0]!r}]", {}, KEYS)) for k, d in enumerate(defaults)]


def build(given: Sequence[Settings], defaults: Sequence[Default], names: Sequence[str], label: str) -> list[Hyper]:
    """The hyperparameters, with `names` as their variables."""
    hypers = [
        Hyper(
            name,
            default.label.format(label),
            default.internal_label.format(label),
            default.scale,
            _prior(entry, default),
            entry.number("initial", default.initial, -MAX_THETA, MAX_THETA),
            entry.flag("fixed", default.fixed),
        )
        for entry, default, name in zip(given, defaults, names, strict=True)
    ]
    _check_cover(given, defaults, hypers)
    return hypers


def held(entry: Settings, default: Default, remedy: str) -> float:
    """The value of a hyperparameter that is supported only when fixed."""
    if not entry.flag("fixed", True):
        raise PyINLAError(f"{entry.at('fixed')} is False, but {default.names[0]!r} can only be fixed: {remedy}.")
    return entry.number("initial", default.initial)


def for_group(default: Default) -> Default:
    """The same hyperparameter, as it is labelled and started in a group model."""
    short = default.names[0]
    if short == "rho":
        return replace(default, label="GroupRho for {}", internal_label="Group rho_intern for {}")
    label, internal_label = f"Group {default.label}", f"Group {default.internal_label}"
    return replace(default, label=label, internal_label=internal_label, initial=2.0 * (short == "pacf1"))


def _prior(entry: Settings, default: Default) -> Prior | None:
    if default.prior is None and "prior" not in entry and "param" not in entry:
        return None
    name = entry.get("prior", default.prior)
    if not isinstance(name, str):
        raise wrong(entry.at("prior"), name, "the name of a prior")
    usual = default.param if canonical(name) == canonical(default.prior or "") else None
    return make_prior(name, entry.get("param") if "param" in entry else usual, entry.where, default.structure)


def _check_cover(given: Sequence[Settings], defaults: Sequence[Default], hypers: Sequence[Hyper]) -> None:
    """Each free hyperparameter has exactly one prior, and a joint prior is on all of its own or none."""
    covered = 0
    for k, (entry, hyper) in enumerate(zip(given, hypers, strict=True)):
        if hyper.prior and hyper.prior.count > 1:
            others = hypers[k + 1 : k + hyper.prior.count]
            if sum(default.prior is None for default in defaults[k + 1 :]) != hyper.prior.count - 1:
                raise PyINLAError(f"{entry.at('prior')} is a joint prior, which belongs on iid2d's 'prec1'.")
            if any(other.prior or other.fixed != hyper.fixed for other in others):
                raise PyINLAError(
                    f"{entry.where} has a joint prior, so the hyperparameters that it covers take no prior of their "
                    "own and are fixed together or not at all. Otherwise give each its own prior."
                )
            covered = k + hyper.prior.count
        elif hyper.prior is None and not hyper.fixed and k >= covered:
            raise PyINLAError(f"{entry.where} has no prior once the joint one is replaced: give it a 'prior'.")
