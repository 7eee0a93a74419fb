"""The GitHub workflows that ship with lockstep, and their copies in a repository."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import yaml

from lockstep.errors import BadInput
from lockstep.host import paths

FOLDER = ".github/workflows"
BOT, NOTICE = "lockstep-bot.yml", "lockstep-notice.yml"
SCHEDULE, JOB = "lockstep-schedule.yml", "lockstep-job.yml"
PIPELINE = "lockstep-pipeline.yml"
ROLES = {
    "both": (BOT, NOTICE, SCHEDULE, JOB),
    "control": (SCHEDULE, JOB),
    "upstream": (BOT, NOTICE),
    "pipeline": (PIPELINE,),
}
SOURCE, CONTROL, ARGUMENTS = "LOCKSTEP_SOURCE", "LOCKSTEP_CONTROL", "LOCKSTEP_ARGUMENTS"


class Installed(NamedTuple):
    settings: dict[str, str]  # the blanks of the shipped one, as they were filled in
    is_as_shipped: bool  # but for those, comments and layout


def filled(name: str, settings: Mapping[str, str]) -> str:
    text = (paths.shipped("workflows") / name).read_text("utf-8")
    for key, value in settings.items():
        if "${{" in value:
            raise BadInput(f"GitHub would read {value!r} as an expression.", "Give plain text.")
        text = text.replace(f'\n  {key}: ""\n', f"\n  {key}: {json.dumps(value)}\n")
    return text


def read(name: str, text: str, origin: str) -> Installed:
    shipped = yaml.safe_load(filled(name, {}))
    try:
        found: Any = yaml.safe_load(text)
        env = dict(found.get("env") or {})
    except (yaml.YAMLError, AttributeError, TypeError, ValueError, RecursionError) as error:
        raise BadInput(f"{origin} is not a workflow.", renewal(name)) from error
    blanks = {key: "" for key, value in shipped.get("env", {}).items() if not value}
    settings = {key: value if isinstance(value := env.get(key), str) else "" for key in blanks}
    return Installed(settings, found | {"env": env | blanks} == {"env": {}} | shipped)


def renewal(name: str) -> str:
    role = next(role for role in reversed(ROLES) if name in ROLES[role])
    return f"Move it away, and `lockstep init --role {role}` writes it afresh."
