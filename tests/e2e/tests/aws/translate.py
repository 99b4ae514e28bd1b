"""Prints a SAM template as the plain CloudFormation that AWS makes of it."""

import json
import sys
from pathlib import Path

from samtranslator.translator.transform import transform
from samtranslator.yaml_helper import yaml_parse

template = yaml_parse(Path(sys.argv[1]).read_text(encoding="utf-8"))
template["Globals"]["Function"]["CodeUri"] = "s3://code/code.zip"
print(json.dumps(transform(template, {}, None), indent=1))
