"""CPU time to read a grammar, parse an order, swap in long lists and refuse a huge grammar."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from time import process_time

from benchmarks.tasks import COFFEE
from wfst_asr.core.errors import AsrError
from wfst_asr.grammar.automaton import build_automaton
from wfst_asr.grammar.load import grammar_from_text, load_grammar
from wfst_asr.grammar.parse import Parser

ORDER = "can i get a dark roast twelve ounce single shot iced mocha with soy milk and some sugar"


def report(what: str, job: Callable[[], object], times: int = 1) -> None:
    began = process_time()
    for _ in range(times):
        job()
    print(f"{what}: {1000 * (process_time() - began) / times:.2f} ms")


def main() -> None:
    report("coffee grammar to G, first use", lambda: build_automaton(load_grammar(COFFEE), {}))
    report("the same again", lambda: build_automaton(load_grammar(COFFEE), {}), 20)
    report("parse an order", partial(Parser(load_grammar(COFFEE), {}).parse, ORDER.split()), 2000)

    calls = grammar_from_text("public <call> = call <contact> {contact};", lists={"contact": []})
    for count in 5000, 50_000:
        lists = {"contact": [f"given{n % 997} family{n}" for n in range(count)]}
        report(f"{count} names to G", lambda x=lists: build_automaton(calls.with_lists(x), {}), 3)
        parser = Parser(calls.with_lists(lists), {})
        parse = partial(parser.parse, ["call", "given5", "family5"])
        report("  first parse", parse)
        report("  later parses", parse, 2000)

    doubling = "".join(f"<r{n + 1}> = <r{n}> <r{n}>;" for n in range(60))

    def refuse() -> None:
        with suppress(AsrError):
            build_automaton(grammar_from_text(f"<r0> = x; {doubling} public <a> = <r60>;"), {})

    report("refuse sixty rules that each double the last", refuse)


if __name__ == "__main__":
    main()
