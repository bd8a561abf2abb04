"""Your own PyMC model around `linear_predictor()`: clinic counts with excess zeros and a saturating dose effect."""

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm

import pymc_nbinla as nb


def simulate(clinics: int = 20, each: int = 25) -> pd.DataFrame:
    rng, rows = np.random.default_rng(1), clinics * each
    data = pd.DataFrame({"clinic": np.repeat(np.arange(clinics), each), "age": rng.normal(size=rows)})
    data["dose"] = rng.exponential(2, rows)
    eta = 2 + 0.3 * data["age"] + rng.normal(0, 0.5, clinics)[data["clinic"]] - data["dose"] / (1 + data["dose"])
    reported = rng.random(rows) < 0.8
    return data.assign(visits=reported * rng.negative_binomial(5, 5 / (5 + np.exp(eta))))


def main() -> None:
    data = simulate()
    clinic = {"id": "clinic", "model": "iid", "hyper": {"prec": {"prior": "pc.prec", "param": [1, 0.05]}}}
    terms = nb.Model({"response": "visits", "fixed": ["1", "age"], "random": [clinic]}, data=data)

    with pm.Model():
        # The dict gives the intercept, the slope and the clinics; the rest is plain PyMC.
        dose = data["dose"].to_numpy()
        eta = terms.linear_predictor() - pm.Normal("relief", 0, 2) * dose / (1 + dose)
        counts = nb.NBinomial.dist(eta=eta, theta=nb.PCMGamma("theta", lam=7))
        reported = pm.Beta("reported", 2, 2)
        pm.Mixture("visits", [1 - reported, reported], [pm.DiracDelta.dist(0), counts], observed=data["visits"])
        idata = pm.sample(500, chains=2, random_seed=1)

    print("Simulated with fixed = (2, 0.3), relief = 1, reported = 0.8, theta = log 5 and clinic_prec = 4.")
    print(az.summary(idata, var_names=["fixed", "relief", "reported", "theta", "clinic_prec"]))


if __name__ == "__main__":
    main()
