"""Generation of an installable plugin package from the template."""

import re
import shutil
from importlib.resources import files
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from string import Template

from dagscore.errors import InputError
from dagscore.priors.interface import Prior
from dagscore.priors.registry import get_registry

_VALID_NAME = re.compile(r"[a-z][a-z0-9]*([-_][a-z0-9]+)*")


def new_plugin(name: str, folder: str | PathLike[str] = ".", *, discrete: bool = False) -> Path:
    """Write a package with a working prior, its entry point and a test. Nothing is overwritten.

    Parameters
    ----------
    name
        The prior's name: lower-case words joined by hyphens or underscores.
    folder
        The directory in which `dagscore-NAME` is created.
    discrete
        Start from a prior for categorical variables instead of a linear Gaussian one.

    Returns
    -------
    Path
        The package directory, for `pip install`.
    """
    if not (isinstance(name, str) and _VALID_NAME.fullmatch(name)):
        raise InputError(
            f"{name!r} cannot name a prior. Start with a letter, and use lower-case letters, "
            "digits and single hyphens, as in 'my-prior'."
        )
    words = re.split("[-_]", name)
    package, module = "-".join(["dagscore", *words]), "_".join(["dagscore", *words])
    if name in get_registry().get_classes(Prior) or find_spec(module):
        raise InputError(
            f"The name {name!r} is taken by an installed prior or module. Choose another."
        )
    class_name = "".join(map(str.capitalize, [*words, "prior"]))
    substitutions = {"name": name, "package": package, "module": module, "class_name": class_name}
    substitutions["example"] = "the K2 prior" if discrete else "Zellner's g-prior"
    root = Path(folder).expanduser() / package
    templates = {
        "pyproject.toml": root / "pyproject.toml",
        "README.md": root / "README.md",
        "discrete_prior.py" if discrete else "prior.py": root / module / "__init__.py",
        "test.py": root / "tests" / f"test_{module}.py",
    }
    try:
        root.mkdir(parents=True)
    except FileExistsError as error:
        raise InputError(
            f"{error.filename!r} exists already. Choose another `name` or `folder`."
        ) from None
    except OSError as error:
        raise InputError(f"Cannot create {str(root)!r}: {error.strerror}.") from None
    try:
        for template, path in templates.items():
            text = (files("dagscore.authoring") / "template" / f"{template}.txt").read_text("utf-8")
            path.parent.mkdir(exist_ok=True)
            path.write_text(Template(text).substitute(substitutions), "utf-8")
    except OSError as error:
        shutil.rmtree(root)  # A partial package would block the next attempt.
        raise InputError(f"Cannot write into {str(root)!r}: {error.strerror}.") from None
    return root
