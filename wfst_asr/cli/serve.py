"""`wfst-asr serve`."""

from dataclasses import asdict
from typing import Annotated

from typer import Option

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.cli import options
from wfst_asr.core.errors import AsrError, suggest
from wfst_asr.interop.models import DEFAULT_MODEL
from wfst_asr.server.limits import Limits
from wfst_asr.server.serve import DEFAULT_PORT, serve

_LIMITS = asdict(Limits())
_DEFAULTS = ", ".join(f"{name}={value}" for name, value in _LIMITS.items())


def command(
    grammar: options.Grammar = None,
    lm: options.Lm = None,
    graph: options.Graph = None,
    model: options.ModelName = DEFAULT_MODEL,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    lists: options.ListFiles = None,
    language: options.Language = None,
    http: Annotated[
        str | None,
        Option(
            metavar="[HOST:]PORT",
            help=f"Serve the page, files and Vosk's protocol. The default is port {DEFAULT_PORT}.",
        ),
    ] = None,
    wyoming: Annotated[
        str | None, Option(metavar="tcp://HOST:PORT", help="Serve Home Assistant's protocol.")
    ] = None,
    home_assistant: Annotated[
        str | None,
        Option(metavar="URL", help="Take names and areas from it. Set HASS_TOKEN to its token."),
    ] = None,
    wake: options.Wake = None,
    sample_rate: Annotated[
        int | None, Option(metavar="HZ", help="Of WebSocket clients that name none; else 16000.")
    ] = None,
    token: Annotated[
        str | None,
        Option(envvar="WFST_ASR_TOKEN", help="What HTTP clients must send; needed off loopback."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None, Option(metavar="URL", help="A site whose pages may connect. Repeatable.")
    ] = None,
    limit: Annotated[
        list[str] | None, Option(metavar="NAME=NUMBER", help=f"Repeatable. Defaults: {_DEFAULTS}.")
    ] = None,
    fast: options.Fast = False,
    pretrained: options.Pretrained = None,
    reject: options.Reject = None,
    threshold: options.Threshold = None,
    beam: options.Beam = None,
    max_active: options.MaxActive = None,
    acoustic_scale: options.AcousticScale = None,
) -> None:
    """Serve a recogniser until SIGTERM or Ctrl-C, on 127.0.0.1 unless a host is given."""
    limits = dict(map(_limit, limit or ()))
    if home_assistant and not (grammar or lm or graph):
        grammar = "home-assistant"
    serve(
        Recognizer(**options.recognizer_arguments(locals())), http=http, wyoming=wyoming,
        token=token, allow_origins=allow_origin or (), sample_rate=sample_rate, wake=wake or (),
        home_assistant=home_assistant, **limits,
    )  # fmt: skip


def _limit(pair: str) -> tuple[str, float]:
    name, _, number = pair.partition("=")
    if (name := name.replace("-", "_")) not in _LIMITS:
        remedy = suggest(name, _LIMITS, f"choose from {', '.join(_LIMITS)}")
        raise AsrError(f"there is no limit {name!r}", remedy)
    try:
        return name, float(number)
    except ValueError:
        raise AsrError(f"--limit {pair} needs a number", f"write --limit {name}=NUMBER") from None
