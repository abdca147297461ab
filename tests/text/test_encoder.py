import os
import subprocess
import sys

import numpy as np
import pytest

from mednet.store.encoders import encoder_lack, encoder_of
from mednet.store.settings import Settings
from mednet.text.default_encoder import FILES
from mednet.text.encoder import Encoder, named_encoder
from mednet.text.errors import TextError
from mednet.text.vector_cache import cache_of


def counting(folder, encoded):
    def encode(texts):
        encoded.extend(texts)
        return np.array([[len(text), 1] for text in texts], np.float32)

    return Encoder("any", encode, cache_of(folder, "any"))


def test_a_text_is_encoded_once_by_any_process_until_it_is_dropped(tmp_path):
    encoded = []
    first = counting(tmp_path, encoded).vectors(["a", "bb", "a"])
    second = counting(tmp_path, encoded).vectors(["bb", "ccc"])
    assert encoded == ["a", "bb", "ccc"] and (first[1] == second[0]).all()

    cache_of(tmp_path, "any").keep_only(["bb"])

    assert list(counting(tmp_path, encoded).kept(encoded)) == ["bb"]


def test_a_cache_that_is_damaged_or_cannot_be_written_costs_only_time(tmp_path):
    vectors = counting(tmp_path, []).vectors(["a"])
    [file] = tmp_path.iterdir()
    file.write_text("damaged" * 100)

    assert (counting(tmp_path, []).vectors(["a"]) == vectors).all()
    assert list(counting(tmp_path, []).kept(["a"])) == ["a"]
    assert (counting(file / "no folder", []).vectors(["a"]) == vectors).all()


def test_a_vector_does_not_depend_on_the_texts_beside_it(encoder):
    texts = ["heart attack", "myocardial infarction", "a rash on the elbow"]
    vectors = encoder.encode(texts)
    assert (encoder.encode(texts[:1]) == vectors[0]).all()
    assert vectors[0] @ vectors[1] > 0.5 > 0.3 > vectors[0] @ vectors[2]
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_without_a_network_or_with_damaged_files_a_site_goes_by_words_and_is_told(tmp_path, caplog):
    settings = Settings(text_encoder=None, encoder_folder=tmp_path)
    script = "from mednet.store import encoders, settings; encoders.fetch_encoder(settings.Settings())"
    offline = {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub"), "MEDNET_TEXT_ENCODER": ""}
    variables = os.environ | offline | {"MEDNET_ENCODER_FOLDER": str(tmp_path)}

    done = subprocess.run([sys.executable, "-c", script], env=variables, capture_output=True, text=True)

    assert done.returncode == 0 and "Cannot fetch" in done.stderr
    assert encoder_of(settings) is None and "words alone" in encoder_lack(settings)
    (tmp_path / "onnx").mkdir(exist_ok=True)
    for name in FILES:
        (tmp_path / name).write_text("damaged")
    assert encoder_of(settings) is None and "damaged" in caplog.text


def test_an_encoder_that_cannot_be_had_is_named(tmp_path):
    with pytest.raises(TextError, match=r"text encoder .*no-model"):
        named_encoder(str(tmp_path / "no-model")).vectors(["gout"])
