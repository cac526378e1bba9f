import pytest

from engine.config import RunConfig
from engine.models.find import find_model
from engine.models.specs import EVENT_MODELS, MODELS


@pytest.mark.parametrize("name", EVENT_MODELS)
def test_a_subclass_of_a_built_in_model_is_planned_as_its_entry_says(name):
    subclass = type("Mine", (find_model(name)[0],), {})
    _, spec = find_model(RunConfig(model=subclass).model)
    assert (spec.family, spec.state, spec.samples_neighbours) == (
        MODELS[name].family,
        MODELS[name].state,
        MODELS[name].samples_neighbours,
    )


def test_every_option_that_a_spec_names_exists():
    assert {option for spec in MODELS.values() for option in spec.options} < set(RunConfig.names())
