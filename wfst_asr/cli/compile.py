"""`wfst-asr compile`."""

import logging
from pathlib import Path
from typing import Annotated

from typer import Option

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.api.transducers import Stage, Transducers, require_one_source
from wfst_asr.cli import options
from wfst_asr.core.errors import AsrError
from wfst_asr.interop.models import DEFAULT_MODEL, load_model

_log = logging.getLogger(__name__)


def command(
    grammar: options.Grammar = None,
    lm: options.Lm = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="The graph, for --graph.")
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Write H, C, L, G, LG and HCLG for OpenFst.")
    ] = None,
    draw: Annotated[
        Path | None, Option(metavar="FILE", help="Picture a small graph: .svg, .png, .pdf, .dot.")
    ] = None,
    stage: Annotated[Stage, Option(case_sensitive=False, help="What to draw.")] = "HCLG",
    model: options.ModelName = DEFAULT_MODEL,
    lexicon: options.Lexicons = None,
    rules: options.Rules = None,
    g2p: options.G2p = None,
    lists: options.ListFiles = None,
) -> None:
    """Build the decoding graph of a grammar or an n-gram."""
    arguments = options.recognizer_arguments(locals())
    require_one_source(grammar, lm)
    if not (output or export or draw):
        raise AsrError("say where the graph goes", "give -o FILE, --export DIR or --draw FILE")
    arguments["model"] = load_model(model)
    if output:
        compiled = Recognizer(**arguments).graph
        compiled.save(output)
        sizes = compiled.graph.num_states, len(compiled.graph.arcs), len(compiled.words) - 1
        _log.info("Wrote %s: %s states, %s arcs, %s words", output, *map("{:,}".format, sizes))
    if export or draw:
        transducers = Transducers(**arguments)
        if export:
            transducers.export(export)
        if draw:
            transducers.draw(draw, stage)
