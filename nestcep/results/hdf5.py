"""Trees of plain data in HDF5, with no pickles: arrays are datasets, and all else is one JSON document."""

import io
import json
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from nestcep.errors import InputError

FORMAT_VERSION = 4


def encode(kind: str, tree: Any) -> bytes:
    """A file's bytes. In the JSON, each array is replaced by {"$dataset": its path in the file}."""
    buffer = io.BytesIO()
    with h5py.File(buffer, "w") as file:

        def store(node: Any, path: str) -> Any:
            if isinstance(node, np.ndarray):
                file.create_dataset(path, data=node, fletcher32=node.size > 0, track_times=False)
                return {"$dataset": path}
            if isinstance(node, dict):
                return {key: store(value, f"{path}/{key}") for key, value in node.items()}
            if isinstance(node, list | tuple):
                return [store(value, f"{path}/{index}") for index, value in enumerate(node)]
            return node.item() if isinstance(node, np.generic) else node

        document = json.dumps(store(tree, "")).encode()
        file.create_dataset("document", data=np.frombuffer(document, np.uint8), fletcher32=True, track_times=False)
        file.attrs.update(format=kind, version=FORMAT_VERSION)
    return buffer.getvalue()


def decode(kind: str, path: Path) -> Any:
    try:
        with h5py.File(io.BytesIO(path.read_bytes())) as file:
            if file.attrs.get("format") != kind:
                raise InputError(f"{path} is not a {kind}.")
            if file.attrs["version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer nestcep. Upgrade to read it.")
            document = file["document"][()].tobytes()
            return json.loads(document, object_hook=lambda x: file[x["$dataset"]][()] if "$dataset" in x else x)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Give the folder that a command or save() wrote.") from None
    except (OSError, KeyError, RuntimeError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is damaged or cut short ({error}).") from None
