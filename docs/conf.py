"""The manual. It builds offline, and runs the tutorials: an error in one fails the build."""

import os
from importlib.metadata import version as installed_version

project = "bayescnet"
author = "the bayescnet developers"
project_copyright = f"2027, {author}"
release = installed_version(project)

extensions = ["myst_nb", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
exclude_patterns = ["_build", "**/.ipynb_checkpoints"]
templates_path = ["_templates"]
nitpicky = True
html_theme = "furo"
html_static_path = ["_static"]
html_css_files = ["outputs.css"]
html_title = project

autosummary_imported_members = True  # the reference lists whatever a module exports
autodoc_typehints = "none"
napoleon_google_docstring = False
napoleon_use_param = False  # keeps parameters that share a description together
napoleon_use_rtype = False

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

nb_execution_mode = "force"
nb_execution_in_temp = True
nb_execution_raise_on_error = True
nb_execution_show_tb = True
nb_execution_timeout = 600  # a first call compiles its kernels
nb_output_stderr = "remove"
os.environ["TQDM_DISABLE"] = "1"
