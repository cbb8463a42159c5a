"""Recognising many recordings, with speakers, second passes and lattice files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from wfst_asr.api.recognizer import Recognizer
from wfst_asr.audio.read import find_audio, read_blocks
from wfst_asr.core.errors import AsrError, SourceError
from wfst_asr.core.files import PathArg
from wfst_asr.core.parallel import in_order, serial_blas
from wfst_asr.core.result import Result
from wfst_asr.corpus.utterance import Utterance, Voice, is_corpus_name, with_unique_ids
from wfst_asr.decode.decoder import Decoder, Heard
from wfst_asr.decode.recording import hear_recording, result_of

if TYPE_CHECKING:
    from wfst_asr.api.lattices import Rescorer

_TRANSCRIPTS = "txt", "srt", "vtt"
_LONGEST_STEM = 200  # bytes


class Recording(NamedTuple):
    """One input.

    Attributes:
        utterance: Its id is unique in the batch.
        source: The path as it was written, or "-".
        from_corpus: Whether a corpus gave the id.
    """

    utterance: Utterance
    source: str
    from_corpus: bool


def list_recordings(
    inputs: PathArg | Iterable[PathArg], *, same_speaker: bool = False
) -> list[Recording]:
    """List files, "-", the audio in folders, and the utterances of corpus files and Kaldi folders.

    Only corpora say who speaks, unless one person speaks in all.
    """
    found = []
    listed = [inputs] if isinstance(inputs, str | PathLike) else inputs
    for given in (fspath(path) for path in listed):
        if is_corpus_name(Path(given)) or _is_file(Path(given) / "wav.scp"):
            from wfst_asr.corpus.read import read_corpus

            found += [Recording(u, str(u.audio), True) for u in read_corpus(given, need_text=False)]
        else:
            for file in find_audio([given]):
                utterance = Utterance(Path(file).stem, Path(file), None, None)
                found.append(Recording(utterance, file, False))
    one_voice: dict[str, Any] = {"speaker": "same", "session": ""} if same_speaker else {}
    utterances = with_unique_ids([recording.utterance for recording in found])
    return [
        recording._replace(utterance=replace(own, **one_voice))
        for recording, own in zip(found, utterances, strict=True)
    ]


def files_for(recordings: Sequence[Recording], folder: PathArg, extension: str) -> list[Path]:
    """Return a file in the folder for each recording, distinct even where case is ignored.

    Raises AsrError if one would replace the transcript that lies beside a recording.
    """
    from wfst_asr.api.cut import file_stem

    if _is_file(Path(folder)):
        raise SourceError(folder, None, "this is a file", "name a folder to write into")
    paths: list[Path] = []
    taken = set()
    for recording in recordings:
        stem = "stdin" if recording.source == "-" else file_stem(recording.utterance.id)
        stem = name = stem.encode()[:_LONGEST_STEM].decode(errors="ignore")
        if name.casefold() in taken:
            name = f"{stem}~{len(paths) + 1}"
        while name.casefold() in taken:
            name += "~"
        taken.add(name.casefold())
        paths.append(path := Path(folder) / f"{name}.{extension}")
        beside = recording.utterance.audio.parent / path.name
        if extension in _TRANSCRIPTS and _is_file(path) and path.resolve() == beside.resolve():
            problem = "the result would replace this transcript"
            raise SourceError(path, None, problem, "name another folder, or delete the file")
    return paths


@dataclass(frozen=True)
class _Job:
    recognizer: Recognizer
    decoders: dict[Voice, Decoder]
    sample_rate: int | None
    mbr: bool
    rescore: "Rescorer | None"
    jobs: int | None  # for the pieces of one recording

    def __call__(self, task: tuple[Recording, Path | None]) -> Result:
        (utterance, source, _), lattice_file = task
        decoder = self.decoders.get(utterance.voice, self.recognizer.decoder)
        rate = decoder.model.frontend.sample_rate
        try:
            blocks = read_blocks(source, rate, sample_rate=self.sample_rate, span=utterance.span)
            with serial_blas():
                pieces = hear_recording(decoder, blocks, jobs=self.jobs)
                if lattice_file or self.mbr or self.rescore:
                    result = self._through_lattices(decoder, pieces, lattice_file)
                else:
                    result = result_of(decoder, pieces)
        except AsrError as error:
            result = Result("error", reason=str(error))
        return replace(result, audio=source)

    def _through_lattices(
        self, decoder: Decoder, pieces: Iterable[Heard], file: Path | None
    ) -> Result:
        from wfst_asr.api.lattices import save_lattice
        from wfst_asr.decode.dictation import dictation_result, lattice_of
        from wfst_asr.lattice.words import WordLattice

        kept: list[WordLattice] = []

        def lattices(heard: Heard) -> WordLattice:
            lattice = self.rescore(lattice_of(heard)) if self.rescore else lattice_of(heard)
            kept.extend([lattice] if file else [])
            return lattice

        if decoder.compiled.grammar is None:
            result = dictation_result(pieces, lattices=lattices, mbr=self.mbr)
        else:
            (heard,) = pieces
            result, kept = result_of(decoder, [heard]), [lattice_of(heard)]
        if file:
            save_lattice(WordLattice.joined(kept), file)
        return result


def transcribe_batch(
    recognizer: Recognizer,
    recordings: Sequence[Recording],
    *,
    sample_rate: int | None = None,
    jobs: int | None = None,
    adapt: bool = True,
    mbr: bool = False,
    rescore: "Rescorer | None" = None,
    lattice_folder: PathArg | None = None,
    lattice_format: str = "slf",
) -> Iterator[Result]:
    """Yield a result for each of `list_recordings`, in order; unreadable audio gives an `error`.

    Args:
        sample_rate: That of raw 16-bit audio.
        adapt: Whether to fit each known speaker's voice, or that of each clip of free text.
        mbr: Whether to choose the words of least risk in place of the best path.
        rescore: To apply to each lattice before words are chosen.
        lattice_folder, lattice_format: Where to save each recording's lattice, and its extension.
    """
    if (mbr or rescore) and recognizer.graph.grammar is not None:
        raise AsrError("--mbr and --rescore are for n-grams, not grammars", "leave them out")
    files: Sequence[Path | None] = [None] * len(recordings)
    if mbr or rescore or lattice_folder is not None:
        from wfst_asr.api.lattices import require_lattices

        require_lattices(recognizer)
    if lattice_folder is not None:
        files = files_for(recordings, lattice_folder, lattice_format)
    recognizer = recognizer if adapt else recognizer.with_options(adapt=False)
    decoders = _adapted(recognizer, recordings, sample_rate, jobs) if adapt else {}
    across, within = (jobs, 1) if len(recordings) > 1 else (1, jobs)
    job = _Job(recognizer, decoders, sample_rate, mbr, rescore, within)
    return in_order(job, zip(recordings, files, strict=True), across)


def _adapted(
    recognizer: Recognizer, recordings: Sequence[Recording], rate: int | None, jobs: int | None
) -> dict[Voice, Decoder]:
    """Return the decoders of known speakers. A pipe cannot be read twice, so it tells nothing."""
    known = [u for u, source, _ in recordings if u.speaker and source != "-" and _is_file(u.audio)]
    if not known:
        return {}
    if rate is not None:
        raise AsrError("speakers cannot be adapted to on raw audio", "use WAV, or --no-adapt")
    from wfst_asr.api.speakers import speaker_decoders

    return speaker_decoders(recognizer, known, jobs=jobs)


def _is_file(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # whoever reads it will say why
        return False
