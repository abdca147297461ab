import pytest

from mednet.store.encoders import encoder_of, fetch_encoder
from mednet.store.settings import Settings


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    settings = Settings(text_encoder=None, home=tmp_path_factory.mktemp("vectors"))
    fetch_encoder(settings)
    encoder = encoder_of(settings)
    assert encoder, "the default encoder could not be fetched"
    return encoder
