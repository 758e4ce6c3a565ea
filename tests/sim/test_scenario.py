import pytest
from rig import small_city

from thinsense.base.errors import InputError
from thinsense.sim.scenario import load_scenario, packaged, parse_fault


def loaded(tmp_path, text, encoding="utf-8"):
    (tmp_path / "town.yaml").write_bytes(text.encode(encoding))
    return load_scenario(tmp_path / "town.yaml")


@pytest.mark.parametrize("name", packaged())
def test_a_scenario_survives_being_stored(tmp_path, name):
    assert loaded(tmp_path, load_scenario(name).to_yaml()) == load_scenario(name)


def test_values_that_yaml_would_turn_into_something_else_stay_text(tmp_path):
    scenario = loaded(
        tmp_path,
        "start: 2026-03-02\nkeep: [007, no]\nsensors: {gas: {quantities: [no], power: 2mW}}",
    )
    assert (scenario.start, scenario.keep) == ("2026-03-02", "007,no")
    assert (scenario.sensors["gas"].quantities, scenario.sensors["gas"].power) == (("no",), 0.002)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_notepad_reads_the_same(tmp_path, encoding):
    assert loaded(tmp_path, "seed: 3\r\nduration: 2d\r\n", encoding) == loaded(
        tmp_path, "seed: 3\nduration: 48h"
    )


def test_paths_are_relative_to_the_file(tmp_path):
    assert loaded(tmp_path, "data: {path: readings.csv}").data.path == tmp_path / "readings.csv"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sed: 3", "unknown key 'sed'; did you mean seed"),
        ("synthetic: {node: 3}", "unknown key 'synthetic.node'.*nodes"),
        ("faults: [{selector: all}]", "unknown key 'faults.0.selector'.*select"),
        ("duration: 7", "duration: .*a number and a unit"),
        ("synthetic: {nodes: 0}", "synthetic.nodes: .*1"),
        ("speed: fast", "speed: .*max"),
        ("seed: 1\nseed: 2", "line 2.*twice"),
        ("seed: [1", "line 1.*not valid YAML"),
        ("keep: *-1", "quotes"),
        ("format: 2", "upgrade"),
        ("", "keys and values"),
    ],
)
def test_a_mistake_is_named_in_one_line(tmp_path, text, words):
    with pytest.raises(InputError, match=words) as refusal:
        loaded(tmp_path, text)
    assert "\n" not in str(refusal.value)


def test_a_python_tag_runs_nothing(tmp_path):
    with pytest.raises(InputError):
        loaded(tmp_path, f"seed: !!python/object/apply:os.mkdir ['{tmp_path}/made']")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("kind=air", {"select": "kind=air"}),
        ("air-1@6h+90min", {"select": "air-1", "start": "6h", "duration": "90min"}),
        ("air-1@2026-03-02T08:00+01:00", {"select": "air-1", "start": "2026-03-02T08:00+01:00"}),
        (
            "air-1@2026-03-02T08:00+01:00+1d",
            {"select": "air-1", "start": "2026-03-02T08:00+01:00", "duration": "1d"},
        ),
    ],
)
def test_the_fail_option_splits_into_selector_start_and_duration(text, fault):
    assert parse_fault(text) == fault
    small_city(faults=[fault])


@pytest.mark.parametrize(
    ("key", "before", "after"),
    [
        ("link", {"type": "nbiot"}, {"type": "wifi"}),
        ("link", {"type": "nbiot", "loss": "5%"}, {"type": "wired", "loss": "5%"}),
        ("link", {"type": "wifi"}, {"type": "lorawan"}),
        ("supply", {"type": "battery", "charge": "50%"}, {"type": "solar", "charge": "50%"}),
        ("supply", {"type": "solar"}, {"type": "battery"}),
    ],
)
def test_setting_a_type_gives_what_editing_the_file_would(key, before, after):
    scenario = load_scenario(small_city(devices=[{key: before}]))
    changed = scenario.with_values({f"devices.0.{key}.type": after["type"]})
    assert changed.to_dict() == small_city(devices=[{key: after}]).to_dict()
