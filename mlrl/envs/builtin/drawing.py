"""Shapes for the tasks that are drawn on a grid."""

from dataclasses import dataclass

from PIL import ImageDraw, ImageFont

AGENT, FLOOR, WALL, GOOD, BAD = "#2563eb", "#ffffff", "#4b5563", "#16a34a", "#dc2626"


@dataclass(frozen=True)
class Cells:
    """Draws in square cells of `side` pixels. A shape's `size` is a fraction of a cell."""

    pen: ImageDraw.ImageDraw
    side: float

    def square(self, row: float, column: float, colour: str, size: float = 0.94) -> None:
        self.pen.rectangle(self._box(row, column, size), colour)

    def disc(self, row: float, column: float, colour: str, size: float = 0.7) -> None:
        self.pen.ellipse(self._box(row, column, size), colour)

    def text(self, row: float, column: float, text: str, colour: str, size: float = 0.7) -> None:
        font = ImageFont.load_default(size * self.side)
        self.pen.text(self._box(row, column, 0)[:2], text, colour, font, anchor="mm")

    def _box(self, row: float, column: float, size: float) -> tuple[float, float, float, float]:
        x, y, half = (column + 0.5) * self.side, (row + 0.5) * self.side, size * self.side / 2
        return x - half, y - half, x + half, y + half
