"""A weekly series: fit a trend and a season, check it, compare it with no trend, forecast, save and load.

usage: surveillance.py [CSV]

The CSV needs the columns week (a date such as 2024-01-29) and cases. The default file is simulated, by
data/simulate.py. Results go to the current folder.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import pymc_nbinla as nb


def with_season(table):
    angle = 2 * np.pi * table["week"].dt.day_of_year / 365.25
    return table.assign(cos=np.cos(angle), sin=np.sin(angle))


def model_with(*terms):
    model = {"response": "cases", "fixed": ["1", "cos", "sin"], "random": list(terms)}
    return nb.Model(model, data=data, control={"compute": {"cpo": True}})


data = pd.read_csv(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent / "data" / "weekly.csv")
data = with_season(data.assign(week=pd.to_datetime(data["week"], format="ISO8601")))

# Fit. The prior says that the trend's sd is unlikely to be above 1. Weeks with no report are predicted.
trend = {"id": "week", "model": "rw1", "scale.model": True, "hyper": {"prec": {"prior": "pc.prec", "param": [1, 0.01]}}}
model = model_with(trend)
fit = model.fit(random_seed=1)
print(fit)

# Check.
if not fit.verdict:
    sys.exit(str(fit.verdict))
nb.plot_pit(fit, random_seed=1).savefig("surveillance_pit.png")

# Compare: higher is better, for the marginal likelihood and for the leave-one-out log score.
fits = {"trend and season": fit, "season alone": model_with().fit()}
scores = {name: {"mlik": one.mlik.iloc[0, 0], "loo": np.nansum(np.log(one.cpo["cpo"]))} for name, one in fits.items()}
print("", pd.DataFrame(scores).T.round(1), sep="\n")

# Forecast half a year, and save it with the model and its fit.
weeks = pd.date_range(data["week"].max(), periods=27, freq="7D")[1:]
future = with_season(pd.DataFrame({"week": weeks}, index=weeks))
forecast = model.predict(fit, future, random_seed=1)
nb.plot_forecast(fit, forecast, future, "week", random_seed=1).savefig("surveillance_forecast.png")
nb.save("surveillance.nc", model, forecast)

# Later, or in another process.
model, idata = nb.load("surveillance.nc")
bands = idata.predictions["cases"].quantile([0.05, 0.5, 0.95], ["chain", "draw"]).T.to_pandas()
print("\nThe next weeks", bands.assign(p_above_60=nb.exceedance(idata, "cases", 60)).head(6).round(2), sep="\n")
