"""The file: ArviZ's groups as they are, and one more that holds the call."""

import json
import os
import warnings
import zlib
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import xarray as xr

from pymc_nbinla.errors import PyINLAError, PyINLAWarning
from pymc_nbinla.model import Model
from pymc_nbinla.prediction.fitted import Fitted
from pymc_nbinla.results.result import Result
from pymc_nbinla.saving.packing import pack, unpack
from pymc_nbinla.spec.call import recall
from pymc_nbinla.spec.spec import Spec
from pymc_nbinla.terms.settings import wrong

FORMAT_VERSION = 1
GROUP = "pymc_nbinla"

type File = str | os.PathLike[str]


def save(path: File, model: Model | Result, idata: xr.DataTree | Result | None = None) -> None:
    """Write a model, the data that it read and its fit to one netCDF file, which `az.from_netcdf` also opens.

    Parameters
    ----------
    path : str or path
        A file that is already there is replaced only once the new one is whole.
    model : Model, or the result of `pyinla` or `Model.fit`
    idata : ArviZ data
        From either engine. A result brings its own.

    Examples
    --------
    >>> import pymc_nbinla as nb
    >>> nb.save("fit.nc", nb.pyinla({"response": "y"}, data={"y": [2, 0, 5]}))
    >>> model, idata = nb.load("fit.nc")
    """
    target = _path(path)
    if not isinstance(model, Model | Result):
        raise wrong("model", model, "a Model or a result, as in save(path, model, idata) or save(path, result)")
    fitted = model if idata is None else idata
    if not isinstance(fitted, Result | xr.DataTree):
        raise wrong("idata", idata, "the ArviZ data from model.laplace() or model.nuts()")
    tree = Fitted.checked(model.spec, fitted).idata.copy()
    tree[GROUP] = _call_group(model.spec)
    try:
        _write(tree, target)
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else error
        raise PyINLAError(
            f"{str(target)!r} cannot be written ({reason}): check its folder, or save elsewhere."
        ) from error
    except (TypeError, ValueError) as error:
        raise PyINLAError(f"idata holds something that netCDF cannot: remove or convert it. {error}") from error


def load(path: File) -> tuple[Model, xr.DataTree]:
    """Read a file that `save` wrote. Nothing in it is unpickled or evaluated.

    Returns
    -------
    model : Model
        Parsed again from the saved call, and ready to predict and to refit.
    idata : ArviZ data
        In memory, so the file is closed.
    """
    source = _path(path)
    if not source.is_file():
        raise PyINLAError(f"{str(source)!r} does not exist, or is not a file: check the path.")
    damaged = f"{str(source)!r} is damaged, or was not written by nb.save: restore it from a copy, or save it again."
    try:
        tree = xr.load_datatree(source, engine="h5netcdf")
        arguments = _read_call(tree, source)
    except (PyINLAError, MemoryError):
        raise
    except Exception as error:  # HDF5 reports broken bytes as any of half a dozen exceptions
        raise PyINLAError(f"{damaged} ({type(error).__name__}: {error})") from error
    del tree[GROUP]
    try:
        with warnings.catch_warnings(action="ignore", category=PyINLAWarning):  # given when the model was first built
            model = Model(**arguments)
        Fitted.checked(model.spec, tree)
    except PyINLAError as error:
        raise PyINLAError(f"{damaged} ({error})") from error
    return model, tree


def _path(path: File) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise wrong("path", path, "the file's name first, such as 'fit.nc'")
    return Path(path).expanduser().resolve()


def _call_group(spec: Spec) -> xr.Dataset:
    arrays: dict[str, np.ndarray] = {}
    text = json.dumps({name: pack(value, name, arrays) for name, value in recall(spec).items()})
    variables = {name: (f"length_{len(array)}", array) for name, array in arrays.items()}
    attrs = {"format_version": FORMAT_VERSION, "call": text, "call_crc32": zlib.crc32(text.encode())}
    return xr.Dataset(variables, attrs=attrs)


def _read_call(tree: xr.DataTree, source: Path) -> dict[str, Any]:
    if GROUP not in tree.children:
        raise PyINLAError(f"{str(source)!r} holds no model, so nb.save did not write it: open it with az.from_netcdf.")
    group = tree.children[GROUP]
    if (version := group.attrs["format_version"]) > FORMAT_VERSION:
        raise PyINLAError(
            f"{str(source)!r} has format version {version}, and this release reads up to {FORMAT_VERSION}: "
            "upgrade pymc_nbinla, or open the draws alone with az.from_netcdf."
        )
    if zlib.crc32(group.attrs["call"].encode()) != group.attrs["call_crc32"]:
        raise ValueError("the call fails its checksum")
    arrays = {str(name): variable.values for name, variable in group.variables.items()}
    return {name: unpack(packed, arrays) for name, packed in json.loads(group.attrs["call"]).items()}


def _write(tree: xr.DataTree, target: Path) -> None:
    encoding = {
        node.path: {name: {"fletcher32": True} for name, own in node.data_vars.items() if _has_checksum(own)}
        for node in tree.subtree
    }
    # Beside the target, because a rename is atomic only within one file system.
    with TemporaryDirectory(prefix=".saving-", dir=target.parent) as folder:
        draft = Path(folder, "draft.nc")
        tree.to_netcdf(draft, engine="h5netcdf", encoding=encoding)
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)


def _has_checksum(variable: xr.DataArray) -> bool:
    """HDF5 has none for scalars, empty arrays or text."""
    return bool(variable.ndim and variable.size) and variable.dtype.kind in "biuf"
