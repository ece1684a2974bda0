"""The three models of the `rapidocr` package, and the work before and after each."""

import os
from importlib.metadata import distribution
from typing import Any

import lateframe
import numpy
from numpy.typing import NDArray
from PIL.Image import Image

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime

LINE_SIZE = (192, 48)
# The detector marks only the middle of a line of text.
MARGIN = 9


def open_model(file: str, name: str) -> Any:  # noqa: ANN401
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    path = distribution("rapidocr").locate_file(f"rapidocr/models/{file}.onnx")
    return lateframe.wrap_onnxruntime(onnxruntime.InferenceSession(str(path), options), name)


@lateframe.span
def to_tensor(pictures: list[Image]) -> dict[str, NDArray[Any]]:
    pixels = numpy.stack([numpy.asarray(it, numpy.float32) for it in pictures])
    return {"x": numpy.ascontiguousarray(pixels.transpose(0, 3, 1, 2)) / 127.5 - 1}


class Detector:
    def __init__(self) -> None:
        self.model = open_model("PP-OCRv6_det_small", "detect")

    def find_lines(self, picture: Image) -> list[Image]:
        """Takes the lines to be level, and one above the other."""
        is_text = self.model.run(None, to_tensor([picture]))[0][0, 0] > 0.3
        with lateframe.span("crop"):
            edges = numpy.diff(is_text.any(axis=1), prepend=False, append=False).nonzero()[0]
            lines = []
            for top, bottom in edges.reshape(-1, 2):
                left, right = is_text[top:bottom].any(axis=0).nonzero()[0][[0, -1]]
                box = (left - MARGIN, top - MARGIN, right + MARGIN, bottom + MARGIN)
                lines.append(
                    picture.crop((int(box[0]), int(box[1]), int(box[2]), int(box[3]))).resize(
                        LINE_SIZE
                    )
                )
            return lines


class Reader:
    def __init__(self) -> None:
        self.classifier = open_model("ch_ppocr_mobile_v2.0_cls_mobile", "orient")
        self.recogniser = open_model("PP-OCRv6_rec_small", "recognise")
        characters = self.recogniser.get_modelmeta().custom_metadata_map["character"]
        self.alphabet = ["", *characters.rstrip("\n").split("\n"), " "]

    def read(self, lines: list[Image]) -> list[str]:
        if not lines:
            return []
        turns = self.classifier.run(None, to_tensor(lines))[0].argmax(axis=1)
        upright = [line.rotate(180 * turn) for line, turn in zip(lines, turns, strict=True)]
        scores = self.recogniser.run(None, to_tensor(upright))[0]
        with lateframe.span("decode"):
            return [self.spell(it) for it in scores.argmax(axis=2)]

    def spell(self, best: NDArray[Any]) -> str:
        """A character that is best in several columns in a row is there once."""
        return "".join(self.alphabet[it] for it in best[numpy.diff(best, prepend=0) != 0]).strip()
