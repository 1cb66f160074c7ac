"""`RemoteModel` and `generate` with a URL, against the stand-in for llama-server."""

import sys

import maskwright as mw
import pydantic
import pytest
from maskwright import measure
from maskwright.decode import Decoder, RemoteModel
from support import ROOT

sys.path.append(str(ROOT / "crates/maskwright-server/tests"))
from stand_in import WISH, stand_in


class Person(pydantic.BaseModel):
    name: str
    age: int


def test_generate_takes_a_url():
    ada = Person(name="Ada Lovelace", age=36)
    with stand_in() as server:
        server.faults.append("drop")
        assert mw.generate(server.url, ["Who?", "And who?"], Person) == [ada, ada]
        assert list(mw.stream(server.url, "Who?", Person))[-1] == ada
        with pytest.raises(mw.ArgumentError, match="do_sample"):
            mw.generate(server.url, "Who?", Person, do_sample=True)
        server.faults += [401]
        with pytest.raises(mw.ModelError, match="MASKWRIGHT_UPSTREAM_API_KEY"):
            mw.generate(server.url, "Who?", Person)


def test_the_decoder_and_the_doctor_take_a_remote_model():
    with stand_in() as server:
        model = RemoteModel(server.url)
        prompt = model.encode_chat([{"role": "user", "content": "Who?"}])
        output = Decoder(model, mw.Grammar.json_schema(Person), prompt, temperature=0).sample()
        assert (model.name, output.text) == ("stand-in", WISH)
        narrow = mw.Grammar.json_schema({"properties": {"age": {"enum": [35, 37]}}})
        report = measure.doctor(model, narrow, [prompt], samples=2)
        assert report["places"][0]["place"] == "/age"
