"""The payload formats, by the name that scenarios and topics use."""

from thinsense.broker.packed import PackedCodec
from thinsense.broker.senml import SenmlCodec
from thinsense.broker.textual import JsonCodec
from thinsense.broker.uplinks import Codec

CODECS: dict[str, type[Codec]] = {"packed": PackedCodec, "json": JsonCodec, "senml": SenmlCodec}
