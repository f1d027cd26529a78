import inspect
import json
import subprocess
import sys

import pytest
from click.shell_completion import BashComplete
from helpers import cli, rows

import periroi
from periroi import choices
from periroi.cli import main
from periroi.datasets import layouts


def modules_after(*arguments):
    script = "import sys; from periroi.cli import main; main(standalone_mode=False); print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script, *arguments], text=True).splitlines()[-1].split())


def test_help_and_warm_cropping_import_nothing_heavy(photos):
    assert modules_after("crop", "--help").isdisjoint({"numpy", "cv2", "rich"})
    periroi.crop(photos, name="warm")
    loaded = modules_after("crop", photos)
    assert "onnxruntime" in loaded
    assert loaded.isdisjoint({"torch", "onnx", "polars"})


def test_the_summary_names_the_output_and_the_next_command(photos):
    assert (
        "Next: periroi inspect 'my study' --manifests out"
        in cli("crop", photos, "--name", "my study", "--manifests", "out").stdout
    )
    summary = json.loads(cli("crop", photos, "--json").stdout)
    assert (summary["eyes"], len(rows(summary["manifest"])), summary["rejected"]) == (4, 4, {})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["crop", "nowhere"], "does not exist"),
        (["crop", "."], "holds no photos"),
        (["crop", ".", "--extent", "wide"], "WIDTHxHEIGHT"),
        (["protocol", "nothing"], "periroi crop PHOTOS --name nothing"),
        (["inspect", "nothing"], "no data set"),
        (["review", "nothing"], "no data set"),
        (["check"], "holds no data set"),
    ],
)
def test_mistakes_get_one_message(arguments, message):
    result = cli(*arguments)
    assert (result.exit_code > 0, result.stdout, message in result.stderr) == (True, "", True)


@pytest.mark.parametrize("name", main.commands)
def test_commands_and_functions_have_the_same_options_and_defaults(name):
    parameters = dict(inspect.signature(getattr(periroi, name)).parameters)
    if parameters.pop("options", None):  # ablate hands these on.
        handed_on = inspect.signature(periroi.train).parameters
        parameters = {key: value for key, value in handed_on.items() if key not in ("others", "from_run")} | parameters
    if parameters.pop("others", None):  # One argument of the command takes them all.
        parameters["protocols"] = parameters.pop("protocol")
    options = {option.name: option.default for option in main.commands[name].params if option.name != "as_json"}
    assert set(options) == set(parameters) - {"progress", "ready"}
    assert all(
        parameters[key].default == value for key, value in options.items() if isinstance(value, str | int | float)
    )


def test_every_layout_is_offered():
    assert tuple(layouts.LAYOUTS) == choices.LAYOUTS


def test_the_shell_completes_commands_data_sets_and_files(photos):
    def completed(*words):
        return [
            (item.type, item.value) for item in BashComplete(main, {}, "", "").get_completions([*words[:-1]], words[-1])
        ]

    periroi.crop(photos)
    assert completed("tr") == [("plain", "train")]
    assert completed("protocol", "ph") == [("plain", "photos")]
    assert completed("train", "photos", "--config", "my") == [("file", "my")]
